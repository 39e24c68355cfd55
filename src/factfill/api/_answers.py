"""The table that `predict` returns."""

import numpy as np
import polars as pl

from ..facts import Questions
from ..models import Ranker, answer


def list_answers(
    ranker: Ranker, questions: Questions, top: int, allowed: np.ndarray | None, keep_known: bool
) -> pl.DataFrame:
    """Each query's `top` answers among the entities that the mask allows, in input order.

    With `keep_known`, the answers that are among the facts come first, as certain.
    """
    top, parts = min(top, len(ranker.facts.entities)), []
    if keep_known:
        index, entity = ranker.facts.answers(questions).pairs()
        keep = slice(None) if allowed is None else allowed[entity]
        parts.append(_part(index[keep], entity[keep], np.zeros(len(index))[keep], known=True))
    for batch, logits in answer(ranker, questions):
        entities, values = zip(*logits.best(top, allowed), strict=True)
        query = np.repeat(np.arange(len(batch)), list(map(len, entities)))
        score = np.minimum(np.concatenate(values) - logits.log_normaliser()[query], 0)
        parts.append(_part(batch[query], np.concatenate(entities), score, known=False))
    ranked = pl.concat(parts).sort("index", maintain_order=True)
    ranked = ranked.with_columns(rank=pl.int_range(1, pl.len() + 1).over("index"))
    ranked = ranked.filter(pl.col("rank") <= top)
    return ranked.select(
        "rank",
        ranker.facts.entities.gather(ranked["entity"]),
        "score",
        pl.col("score").exp().alias("probability"),
        "known",
        "index",
    )


def _part(index: np.ndarray, entity: np.ndarray, score: np.ndarray, *, known: bool) -> pl.DataFrame:
    columns = {"index": index.astype(np.int64), "entity": entity.astype(np.int32), "score": score}
    return pl.DataFrame({**columns, "known": np.full(len(index), known)})
