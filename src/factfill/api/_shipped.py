"""The network that ships with factfill."""

from functools import cache
from typing import Any

from ..models import read_model
from ..models.pretrained import PRETRAINED_FILE


@cache
def shipped() -> tuple[Any, dict[str, Any]]:
    """Its predictor, and the summary of its pre-training."""
    return read_model(PRETRAINED_FILE)
