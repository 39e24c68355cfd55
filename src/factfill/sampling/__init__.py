"""What a training query sees, and what its answer competes with."""

from ._negatives import Negatives
from ._queries import Dropout, make_batch

__all__ = ["Dropout", "Negatives", "make_batch"]
