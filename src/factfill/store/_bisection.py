"""Compiled binary search. It stands apart so that reading facts does not import Numba."""

import numpy as np

from ..compiling import inline, kernel


@inline
def last_up_to(values: np.ndarray, low: int, stop: int, value: int) -> int:
    """The last index in the ascending `values[low:stop]` with no more than `value`, or `low`."""
    size = stop - low
    while size > 1:
        half = size // 2
        low += half if values[low + half] <= value else 0
        size -= half
    return low


@inline
def locate_one(values: np.ndarray, low: int, stop: int, value: int) -> int:
    """The index of `value` in the ascending `values[low:stop]`, or -1."""
    at = last_up_to(values, low, stop, value)
    return at if at < stop and values[at] == value else -1


@kernel
def locate_in_lists(
    values: np.ndarray, pointers: np.ndarray, which: np.ndarray, wanted: np.ndarray
) -> None:
    """As `locate_all`, in the lists `which` of CSR `pointers`. List -1 has nothing."""
    for i in range(len(wanted)):
        wanted[i] = (
            -1
            if which[i] < 0
            else locate_one(values, pointers[which[i]], pointers[which[i] + 1], wanted[i])
        )


@kernel
def locate_all(values: np.ndarray, start: np.ndarray, stop: np.ndarray, wanted: np.ndarray) -> None:
    """Replace each wanted value with its index."""
    for i in range(len(wanted)):
        wanted[i] = locate_one(values, start[i], stop[i], wanted[i])
