"""Generated benchmarks."""

from ._family import TARGETS, Family, family
