"""`factfill.cross_validate`"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from ..errors import InputError, suggest
from ..io import ReadOptions, Source, read_facts
from ..models import CELL_MODELS, cell_folds, choose_learner
from ..options import option
from ..progress import Progress
from ._runtime import runtime

_FEWEST_FACTS = 5
_MOST_ENTITIES = 3000


def cross_validate(
    facts: Source,
    *,
    model: Literal["additive", "rescal"] = "additive",
    target: str | Sequence[str] | None = None,
    folds: int = 5,
    unknown: Source = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
    threads: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> pl.DataFrame:
    """Cross-validate over the cells of one relation at a time, as the additive paper does.

    Every pair of entities is a cell, true if it is a fact and false otherwise. A fold's cells are
    out of the loss and zero in all features, and settings are chosen within the other folds.

    Args:
        target: By default, each relation of two arguments that has at least five facts.
        unknown: Cells that are neither true nor false, written as facts. They count nowhere.
        settings: As for `fit`.

    Returns `relation`, `fold`, `cells`, `true` and `average_precision`, for each fold that has a
    true cell.
    """

    if model not in CELL_MODELS:
        raise InputError(f"{option('model')} is {model!r}; it must be {' or '.join(CELL_MODELS)}.")
    if folds < 2 or seed < 0:
        raise InputError(f"folds is {folds} and seed is {seed}; the least are 2 and 0.")
    settings, facts = choose_learner(model, False, settings).settings, read_facts(facts, reading)
    schema, size = facts.schema, len(facts.entities)
    if size > _MOST_ENTITIES:
        raise InputError(
            f"This protocol lists every pair of entities, so it takes at most {_MOST_ENTITIES:,}, "
            f"not {size:,}. Use `fit` and `evaluate`."
        )
    counts = facts.sizes
    pairs = [name for name, r in schema.ids.items() if schema.arities[r] == 2 and counts[r]]
    frequent = [name for name in pairs if counts[schema.ids[name]] >= _FEWEST_FACTS]
    names = [target] if isinstance(target, str) else frequent if target is None else target
    for name in set(names) - set(pairs):
        raise InputError(f"target: {name!r} is no relation of two arguments.{suggest(name, pairs)}")
    blanks = None if unknown is None else read_facts(unknown, reading).within(facts)

    rows = []
    with (
        runtime(threads, quiet),
        Progress("Folds", len(names)) as bar,
    ):
        for name in names:
            relation = schema.ids[name]
            rng = np.random.default_rng([seed, relation])
            rows += [
                (name, *row)
                for row in cell_folds(facts, relation, folds, blanks, model, settings, rng)
            ]
            bar.update()
    return pl.DataFrame(
        rows, ["relation", "fold", "cells", "true", "average_precision"], orient="row"
    )
