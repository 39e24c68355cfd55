"""The choices that settings offer. Listing them imports nothing heavy."""

from typing import Literal

Sampler = Literal["neighbour", "walk", "node"]

Calibration = Literal["is", "smooth", "none"]
