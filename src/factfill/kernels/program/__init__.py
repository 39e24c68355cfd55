"""The kernels of the search for a program: which atoms hold in which rows, and what they cover."""

from ._coverage import count_covered, pack
from ._patterns import EQUAL, FIRST_CONSTANT, MOST_COLUMNS, Language, Patterns, find_patterns
