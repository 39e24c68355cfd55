"""Counting the paths of two facts between given pairs of entities."""

from collections.abc import Iterator

import numpy as np

from ...compiling import inline, kernel

_ROOM = 1 << 21  # counts per run of pairs, which bounds its memory at 16 MB

Links = tuple[np.ndarray, np.ndarray, np.ndarray]  # CSR pointers by entity, targets and slots
Pairs = tuple[np.ndarray, np.ndarray]  # heads and tails
Run = tuple[np.ndarray, np.ndarray, np.ndarray]  # CSR counts, columns, and pointers by pair


def count_two_hops(
    links: Links, heads: np.ndarray, tails: np.ndarray, column: np.ndarray
) -> Iterator[Run]:
    """Yield the counts of consecutive runs of pairs.

    Each entity's links are sorted by target. A path from a head in slot a and a tail in slot b
    to a third entity counts towards `column[a, b]`, unless that is negative.
    """
    columns = int(column.max(initial=0)) + 1
    place, first = np.empty(columns, np.int64), 0
    heads, tails = np.array(heads, np.int64), np.array(tails, np.int64)
    while True:
        room = min(_ROOM, len(heads) * columns) + columns
        counts, indices = np.empty(room, np.float32), np.empty(room, np.int32)
        ends = np.zeros(len(heads) - first + 1, np.int64)
        place[:] = -1
        done = _count(links, (heads[first:], tails[first:]), column, place, (counts, indices, ends))
        yield counts[: ends[done]].copy(), indices[: ends[done]].copy(), ends[: done + 1]
        first += done
        if first == len(heads):
            return


@inline
def _gallop(values: np.ndarray, low: int, stop: int, value: int) -> int:
    """The first index from `low` whose value is at least `value`, in time log(distance)."""
    step = 1
    while step:
        if low + step <= stop and values[low + step - 1] < value:
            low += step
            step *= 2
        else:
            step //= 2
    return low


@kernel
def _count(links: Links, pairs: Pairs, column: np.ndarray, place: np.ndarray, out: Run) -> int:
    (pointers, target, slot), (heads, tails) = links, pairs
    (counts, indices, ends), used = out, 0
    for pair in range(len(heads)):
        if used + len(place) > len(counts):
            return pair
        head, tail = heads[pair], tails[pair]
        a, a_stop = pointers[head], pointers[head + 1]
        b, b_stop = pointers[tail], pointers[tail + 1]
        while a < a_stop and b < b_stop:
            middle = target[a]
            if middle < target[b]:
                a = _gallop(target, a + 1, a_stop, target[b])
            elif target[b] < middle:
                b = _gallop(target, b + 1, b_stop, middle)
            else:
                other = b
                while other < b_stop and target[other] == middle and head != middle != tail:
                    which = column[slot[a], slot[other]]
                    if which >= 0:
                        if place[which] < ends[pair]:
                            place[which], indices[used], counts[used] = used, which, 0
                            used += 1
                        counts[place[which]] += 1
                    other += 1
                a += 1
        ends[pair + 1] = used
    return len(heads)
