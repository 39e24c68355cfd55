"""The pre-trained network's kernel: counting which slots and which short paths go with a slot."""

from ._slots import Counted, Sample, SlotCounts, count_slot
