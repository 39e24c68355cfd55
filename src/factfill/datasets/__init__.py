"""Generated benchmarks."""

from ._family import TARGETS, Family, family
from ._shop import shop
