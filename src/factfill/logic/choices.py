"""The choices that settings offer. Listing them imports nothing heavy."""

from typing import Literal

Expansion = Literal["all", "linked"]

SparsityLoss = Literal["hoyer", "l1", "l2"]
