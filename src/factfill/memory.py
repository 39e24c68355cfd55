"""Refusing work that cannot fit in memory, before it starts."""

from functools import cache

import psutil

from .errors import InputError


@cache
def _installed() -> int:
    return psutil.virtual_memory().total


def check_fits(needed: float, what: str, remedy: str) -> None:
    """`needed` is in bytes. One step of the work may take up to half of the machine's memory."""
    if needed > (limit := _installed() / 2):
        raise InputError(
            f"{what} would need about {needed / 1e9:,.0f} GB of memory, "
            f"and {limit / 1e9:,.0f} GB can be spared here. {remedy}"
        )
