"""Counting the examples that a set of rows covers. Sets of rows are bits, 64 to a word.

An example has a run of rows, and is covered if any of them is in the set. Adding ones to all but
the last bit of each run carries into that last bit just if the run has a bit set. So one long
addition tests all the examples at once.
"""

from typing import Any

import numpy as np
from numba import int64
from numba.extending import intrinsic

from ...compiling import inline, kernel


def pack(mask: np.ndarray) -> np.ndarray:
    """Booleans along the last axis, as words."""
    padded = np.zeros((*mask.shape[:-1], -(-mask.shape[-1] // 64) * 64), bool)
    padded[..., : mask.shape[-1]] = mask
    return np.packbits(padded, axis=-1, bitorder="little").view(np.uint64)


def count_covered(
    sets: np.ndarray, tests: np.ndarray, ends: np.ndarray, positive: np.ndarray, least: int
) -> np.ndarray:
    """[2, sets, tests]: the positive and the negative examples that each intersection covers.

    `ends` has the last row of each example, and `positive` those of the positive ones, which come
    first. With fewer than `least` of these, the negative ones are not all counted.
    """
    counts = np.empty((2, len(sets), len(tests)), np.int32)
    _count(sets, tests, ends, positive, least, np.empty(len(ends), np.int64), counts)
    return counts


@intrinsic
def count_bits(context: Any, word: Any) -> Any:
    return int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@inline
def _covered(rows: np.uint64, ends: np.uint64, carry: bool) -> tuple[np.uint64, Any]:
    """The ends of the runs that have a row, and whether the run that goes on has one."""
    inner = rows & ~ends
    total = inner + ~ends
    carried = total + np.uint64(carry)
    return (carried | rows) & ends, (total < inner) | (carried < total)


@kernel
def _count(
    sets: np.ndarray,
    tests: np.ndarray,
    ends: np.ndarray,
    positive: np.ndarray,
    least: int,
    words: np.ndarray,
    counts: np.ndarray,
) -> None:
    for i in range(len(sets)):
        used, early, carry = 0, 0, False  # only the words that the set itself needs are read
        for word in range(len(ends)):
            words[used] = word
            used += (sets[i, word] != 0) | carry
            early = used if positive[word] else early
            carry = _covered(sets[i, word], ends[word], carry)[1]
        for test in range(len(tests)):
            every, true, carry = 0, 0, False
            for word in words[:early]:
                flags, carry = _covered(sets[i, word] & tests[test, word], ends[word], carry)
                every += count_bits(flags)
                true += count_bits(flags & positive[word])
            for word in words[early : used * (true >= least)]:
                flags, carry = _covered(sets[i, word] & tests[test, word], ends[word], carry)
                every += count_bits(flags)
            counts[0, i, test], counts[1, i, test] = true, every - true
