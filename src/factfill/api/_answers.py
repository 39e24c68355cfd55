"""The table that `predict` returns."""

from typing import Any

import numpy as np
import polars as pl

from ..errors import InputError
from ..facts import ABSENT, Facts, Questions, ReadOptions, number, read_names
from ._completing import Completing
from ._deriving import Deriving
from ._queries import unknown_entity
from ._sharding import Spread


def candidate_mask(candidates: Any, graph: Facts, reading: ReadOptions | None) -> np.ndarray | None:
    if candidates is None:
        return None
    names = read_names(candidates, reading.encoding if reading else None)
    ids = number(pl.Series(names, dtype=pl.String), graph.entities)
    if (ids == ABSENT).any():
        raise InputError(f"--candidates: {unknown_entity(names[ids.argmin()], graph)}")
    return np.bincount(ids, minlength=len(graph.entities)) > 0


def list_answers(
    engine: Completing | Deriving,
    questions: Questions,
    top: int,
    allowed: np.ndarray | None,
    keep_known: bool,
    spread: Spread,
) -> pl.DataFrame:
    """Each query's `top` answers among the entities that the mask allows, in input order.

    With `keep_known`, the answers that are among the facts come first, as certain.
    """
    top, parts = min(top, len(engine.facts.entities)), []
    if keep_known:
        index, entity = engine.facts.answers(questions).pairs()
        keep = slice(None) if allowed is None else allowed[entity]
        certain = np.ones(len(index))[keep]
        parts.append(_part(index[keep], entity[keep], certain - 1, certain, known=True))
    parts += [
        _part(*batch, known=False) for batch in engine.answers(questions, top, allowed, spread)
    ]
    ranked = pl.concat(parts).sort("index", maintain_order=True)
    ranked = ranked.with_columns(rank=pl.int_range(1, pl.len() + 1).over("index"))
    ranked = ranked.filter(pl.col("rank") <= top)
    return ranked.select(
        "rank",
        engine.facts.entities.gather(ranked["entity"]),
        "score",
        "probability",
        "known",
        "index",
    )


def _part(
    index: np.ndarray,
    entity: np.ndarray,
    score: np.ndarray,
    probability: np.ndarray,
    *,
    known: bool,
) -> pl.DataFrame:
    columns = {"index": index.astype(np.int64), "entity": entity.astype(np.int32), "score": score}
    return pl.DataFrame(
        {**columns, "probability": probability, "known": np.full(len(index), known)}
    )
