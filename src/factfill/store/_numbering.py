"""From names to numbers, and sorting rows of numbers. Both go through NumPy's fast integer sort."""

import hashlib
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
import polars as pl

ABSENT = -1
"""Stands for an entity that is not in the graph, and pads rows of arguments."""

_CHECKED_AT_ONCE = 1 << 20  # names, so that comparing them copies only some megabytes
_FEW, _HASHES_PER_BISECTION = 8, 500
"""A few names are found by bisection, so that a query never hashes the whole graph. One bisection
takes about as long as hashing this many names."""


def stable_sort(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """These integers, which are not negative, in ascending order; and where each one stood."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 64:
        by_key = pl.DataFrame({"key": keys}).select(pl.arg_sort_by("key", maintain_order=True))
        order = by_key.to_series().to_numpy().astype(np.int64)
        return keys[order], order
    packed = keys.astype(np.uint64)
    packed <<= np.uint64(bits)
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    order = (packed & np.uint64((1 << bits) - 1)).view(np.int64)
    packed >>= np.uint64(bits)
    return packed.view(np.int64).astype(keys.dtype, copy=False), order


def run_starts(keys: np.ndarray) -> np.ndarray:
    """A mask of the sorted keys that differ from the one before."""
    starts = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def places_in_runs(keys: np.ndarray) -> np.ndarray:
    """The place of each sorted key among its equals."""
    index = np.arange(len(keys))
    return index - np.maximum.accumulate(index * run_starts(keys))


def runs(keys: np.ndarray) -> Iterator[tuple[int, slice]]:
    """Each of the sorted keys once, with the span of its copies."""
    starts = run_starts(keys).nonzero()[0].tolist()
    return zip(keys[starts].tolist(), map(slice, starts, [*starts[1:], len(keys)]), strict=True)


def indexes_by_key(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct key, ascending, with the indexes at which it stands."""
    order = keys.argsort(kind="stable")
    return ((key, order[span]) for key, span in runs(keys[order]))


def distinct(keys: np.ndarray) -> np.ndarray:
    """Ascending. On many different keys `np.unique`, which hashes, is dozens of times slower."""
    keys = np.sort(keys)
    return keys[run_starts(keys)]


def vocabulary_of(names: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct names, sorted, and the index of each name among them."""
    hashes, order = stable_sort(names.hash().to_numpy() >> np.uint64(len(names).bit_length()))
    first, ids = run_starts(hashes), np.empty(len(names), np.int32)
    del hashes
    ids[order] = np.cumsum(first, dtype=np.int32) - 1
    kept = names.gather(order[first])
    del order, first
    # The few names that share a hash with another are numbered apart.
    spans = (slice(i, i + _CHECKED_AT_ONCE) for i in range(0, len(names) + 1, _CHECKED_AT_ONCE))
    clashes = np.flatnonzero(np.concatenate([names[s] != kept.gather(ids[s]) for s in spans]))
    others = names.gather(clashes).unique()
    ids[clashes] = len(kept) + encode_names(names.gather(clashes), others)
    kept = pl.concat([kept, others], rechunk=True)
    order = kept.arg_sort().to_numpy()
    place = np.empty(len(order), np.int32)
    place[order] = np.arange(len(order))
    # Adding an empty text copies the names, so that the input's buffers can be freed.
    return (kept.gather(order) + "").set_sorted(), place[ids]


def encode_names(names: pl.Series, vocabulary: pl.Series) -> np.ndarray:
    """The index of each name in `vocabulary`, or ABSENT."""
    if (
        len(names) <= _FEW + len(vocabulary) // _HASHES_PER_BISECTION
        and vocabulary.flags["SORTED_ASC"]
    ):
        return np.array([encode_name(name, vocabulary) for name in names.to_list()], np.int32)
    ids = pl.int_range(len(vocabulary), dtype=pl.Int32, eager=True)
    numbered = names.replace_strict(vocabulary, ids, default=ABSENT, return_dtype=pl.Int32)
    return numbered.to_numpy(writable=True)


def encode_name(name: str | None, vocabulary: pl.Series) -> int:
    """As `encode_names`, in a sorted vocabulary."""
    at = len(vocabulary) if name is None else bisect_left(vocabulary, name)
    return at if at < len(vocabulary) and vocabulary[at] == name else ABSENT


def distinct_rows(columns: list[np.ndarray]) -> np.ndarray:
    """The distinct rows of these columns, sorted. If no order is needed, see `number_rows`."""
    bits = [int(column.max(initial=0)).bit_length() for column in columns]
    if sum(bits) > 63:
        return pl.DataFrame(columns).unique().sort(pl.all()).to_numpy()
    packed = np.zeros(len(columns[0]), np.int64)
    for column, width in zip(columns, bits, strict=True):
        packed <<= width
        packed |= column
    packed.sort()
    packed = packed[run_starts(packed)]
    rows = np.empty((len(packed), len(columns)), np.int32)
    for i in reversed(range(len(columns))):
        rows[:, i] = packed & ((1 << bits[i]) - 1)
        packed >>= bits[i]
    return rows


def name_hashes(names: pl.Series) -> np.ndarray:
    """Polars' own hash may change between its releases, and this one is saved."""
    digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<i8")
