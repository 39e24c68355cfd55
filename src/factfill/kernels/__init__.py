"""Hot loops, arrays in and arrays out. Each network has a folder."""

from ._rows import RowSet, find_rows, number_rows
from .threads import in_parallel, kernel_threads, thread_count
