"""Recognising a graph and its entities again, without keeping its facts or their names."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ._facts import Facts
from ._index import hash64
from ._numbering import name_hashes

_SAMPLE = 256  # facts, which tell the share that is left to within about 0.03
_BUCKET = 16
"""Facts for each checksum. With this many, guessing one of them confirms nothing."""


@dataclass(frozen=True)
class Fingerprint:
    """Hashes of facts, by name. Shared names alone do not make two graphs one."""

    sample: np.ndarray  # the lowest hashes
    checksums: np.ndarray  # all facts are dealt into buckets by hash; the sum of each bucket

    @staticmethod
    def of(facts: Facts) -> "Fingerprint":
        hashes = _hashes(facts)
        checksums = _checksums(hashes, len(hashes) // _BUCKET + 1)
        return Fingerprint(np.sort(hashes)[:_SAMPLE].view(np.int64), checksums)

    def share_in(self, facts: Facts) -> float:
        """About what share of the graph's facts are among these."""
        return float(self._sampled_among(_hashes(facts)).mean())

    def covers(self, facts: Facts, others: list[Facts]) -> bool:
        """Whether the graph is sure to have had one of these facts.

        The sample shows that if it had many of them. A checksum shows it even for one, if `others`
        have the rest of its bucket.
        """
        hashes, buckets = _hashes(facts), len(self.checksums)
        sampled = bool(self._sampled_among(hashes).any())
        if sampled or not buckets:
            return sampled
        whole = _checksums(np.unique(np.concatenate([hashes, *map(_hashes, others)])), buckets)
        return bool((whole == self.checksums)[hashes % np.uint64(buckets)].any())

    def _sampled_among(self, hashes: np.ndarray) -> np.ndarray:
        sample = self.sample.view(np.uint64)
        return np.isin(sample, hashes[hashes <= sample[-1]])


def _hashes(facts: Facts) -> np.ndarray:
    entity = np.append(facts.name_hashes, 0).view(np.uint64)
    relation, arguments = facts.claims()
    key = name_hashes(pl.Series(facts.schema.names)).view(np.uint64)[relation]
    for position, column in enumerate(arguments.T):
        key = np.where(position < facts.schema.arity[relation], hash64(key + entity[column]), key)
    return key


def _checksums(hashes: np.ndarray, buckets: int) -> np.ndarray:
    sums = np.zeros(buckets, np.uint64)
    np.add.at(sums, hashes % np.uint64(buckets), hashes)
    return sums.view(np.int64)
