"""The table that `predict` returns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ..errors import InputError
from ..io import ReadOptions, read_names
from ..progress import counted, log
from ..store import ABSENT, Claims, EncodedQueries, Facts, encode_names
from ._queries import Queries, unknown_entity
from ._sharding import RunShards

if TYPE_CHECKING:
    from ._model import Engine

_LEAST_LOGGED = 1e-300


def candidate_mask(candidates: Any, graph: Facts, reading: ReadOptions | None) -> np.ndarray | None:
    """A name that is not in the graph is left out, as nothing can be said for it."""
    if candidates is None:
        return None
    names = read_names(candidates, reading.encoding if reading else None)
    ids = encode_names(pl.Series(names, dtype=pl.String), graph.entities)
    if (unknown := ids == ABSENT).any():
        first = unknown_entity(names[unknown.argmax()], graph)
        if unknown.all():
            raise InputError(f"--candidates has no name that is in the facts: {first}")
        log.warning(f"Left out {counted(unknown.sum(), 'candidate')}. For one, {first}")
    return np.bincount(ids[~unknown], minlength=len(graph.entities)) > 0


def list_answers(
    engine: "Engine",
    asked: Queries,
    targets: Sequence[str],
    given: Facts,
    top: int,
    allowed: np.ndarray | None,
    keep_known: bool,
    run_shards: RunShards,
) -> tuple[pl.DataFrame, Claims]:
    """The answers in the order of the queries, and the claim that each makes.

    A query has up to `top` answers that are among the `given` facts, if those are kept, and then up
    to `top` new ones. Entities must be among those that the mask allows.
    """
    for_relation, parts = asked.rows["relation"].is_null().to_numpy(), []
    if len(index := np.flatnonzero(~for_relation)):
        queries = asked.take(index).queries(given, targets)
        parts += _entities(engine, index, queries, given, top, allowed, run_shards)
    if len(index := np.flatnonzero(for_relation)):
        parts.append(_relations(engine, index, asked.take(index), targets, given))
    frames, claims = zip(*parts, strict=True)
    found = pl.concat(frames).with_row_index("row").filter(pl.lit(keep_known) | ~pl.col("known"))
    found = found.sort("index", ~pl.col("known"), -pl.col("probability"), maintain_order=True)
    wanted = pl.int_range(pl.len()).over("index", "known") < top
    if cut := found.filter(~wanted, "known")["index"].n_unique():
        log.info(f"Only {top:,} of the given answers are shown for {counted(cut, 'query')}.")
    rank = pl.int_range(1, pl.len() + 1).over("index").alias("rank")
    ranked = found.filter(wanted).select(rank, pl.all())
    return ranked.drop("row"), Claims.joined(claims).take(ranked["row"].to_numpy())


def _entities(
    engine: "Engine",
    index: np.ndarray,
    queries: EncodedQueries,
    given: Facts,
    top: int,
    allowed: np.ndarray | None,
    run_shards: RunShards,
) -> list[tuple[pl.DataFrame, Claims]]:
    def part(query: np.ndarray, entity: np.ndarray, *figures: Any) -> tuple[pl.DataFrame, Claims]:
        frame = _frame(index[query], given.entities.gather(entity), *figures)
        return frame, queries.take(query).answered(given.schema, entity)

    known, top = given.answers(queries), min(top, len(given.entities))
    if allowed is None:  # a hub may have millions, and one too many shows that there are more
        query, entity = known._replace(stop=np.minimum(known.stop, known.start + top + 1)).pairs()
    else:
        query, entity = known.pairs()
        query, entity = query[allowed[entity]], entity[allowed[entity]]
    certain = np.ones(len(query))
    parts = [part(query, entity, certain - 1, certain, certain, certain > 0)]
    for query, entity, score, *chances in engine.answers(queries, top, allowed, run_shards):
        new = ~known.contains(query, entity)  # labelled relations are derived whether given or not
        figures = score[new], chances[0][new], chances[-1][new], ~new[new]
        parts.append(part(query[new], entity[new], *figures))
    return parts


def _relations(
    engine: "Engine", index: np.ndarray, asked: Queries, targets: Sequence[str], given: Facts
) -> tuple[pl.DataFrame, Claims]:
    """Each target of the right arity is scored as a claim."""
    query, claims = asked.with_each_relation(given, targets)
    known = given.find(claims) != ABSENT
    probability = np.where(known, 1, engine.score(claims)[1])
    weight = np.maximum(probability, _LEAST_LOGGED)
    share = np.where(
        known, 1, weight / np.maximum(np.bincount(query, weight * ~known), _LEAST_LOGGED)[query]
    )
    names = pl.Series(given.schema.names).gather(claims.relation)
    if_missing = share + (1 - share) * probability
    return _frame(index[query], names, np.log(share), probability, if_missing, known), claims


def _frame(
    index: np.ndarray,
    name: pl.Series,
    score: np.ndarray,
    probability: np.ndarray,
    if_missing: np.ndarray,
    known: np.ndarray,
) -> pl.DataFrame:
    columns = {"entity": name, "score": score, "probability": probability, "known": known}
    return pl.DataFrame({**columns, "index": index, "probability_if_missing": if_missing})
