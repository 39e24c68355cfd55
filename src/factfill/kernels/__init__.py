"""Hot loops, arrays in and arrays out. Each network has a folder."""

from ._compile import Array, in_parallel
from ._rows import find_rows, number_rows
from .threads import kernel_threads, thread_count
