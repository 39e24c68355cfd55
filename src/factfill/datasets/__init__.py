"""Generated benchmarks."""

from ._family import TARGETS, Family, family

__all__ = ["TARGETS", "Family", "family"]
