"""Recognising a graph again, without keeping its facts."""

import hashlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from ._index import scramble
from ._store import Facts

_SAMPLE = 256
_LEAST_FOUND = 0.95


@dataclass(frozen=True)
class Fingerprint:
    """Hashes of a sample of the facts, by name. Shared names alone do not make two graphs one."""

    hashes: np.ndarray

    @staticmethod
    def of(facts: Facts) -> "Fingerprint":
        return Fingerprint(np.sort(_hashes(facts))[:_SAMPLE].view(np.int64))

    def matches(self, facts: Facts) -> bool:
        """Whether `facts` is that graph, perhaps grown, or with a few facts corrected."""
        sample, found = self.hashes.view(np.uint64), _hashes(facts)
        return bool(np.isin(sample, found[found <= sample[-1]]).mean() >= _LEAST_FOUND)


def _hashes(facts: Facts) -> np.ndarray:
    entity = np.append(_of_names(facts.entities), np.uint64(0))
    relation, arguments = facts.claims()
    key, arity = _of_names(pl.Series(facts.schema.names))[relation], facts.schema.arity[relation]
    for position, column in enumerate(arguments.T):
        key = np.where(position < arity, scramble(key + entity[column]), key)
    return key


def _of_names(names: pl.Series) -> np.ndarray:
    """Polars' own hash may change between its releases, and this one is saved."""
    digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")
