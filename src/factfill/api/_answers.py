"""The tables that `predict`, `score` and `infer` return."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..attributes import display_names, name_attribute
from ..engines import Answers, Engine, RunShards
from ..errors import InputError
from ..explain import Explanations
from ..inference import safe_log
from ..io import ReadOptions, read_names
from ..options import option
from ..progress import counted, log
from ..store import ABSENT, Claims, EncodedQueries, Facts, distinct, encode_names, places_in_runs
from ._queries import Queries, resolve_names, unknown_entity

_MOST_SUGGESTED, _DOUBTFUL = 200, 0.99  # so many facts get a suggestion, if they are less likely


def candidate_mask(candidates: Any, graph: Facts, reading: ReadOptions | None) -> np.ndarray | None:
    """A name that is not in the graph is left out, as nothing can be said for it."""
    if candidates is None:
        return None
    names = read_names(candidates, reading.encoding if reading else None)
    listed = resolve_names(pl.Series(names, dtype=pl.String), graph, lambda _: option("candidates"))
    ids = encode_names(listed, graph.entities)
    if (unknown := ids == ABSENT).any():
        first = unknown_entity(names[unknown.argmax()], graph)
        if unknown.all():
            raise InputError(f"{option('candidates')} has no name that is in the facts: {first}")
        log.warning(f"Left out {counted(unknown.sum(), 'candidate')}. For one, {first}")
    return np.bincount(ids[~unknown], minlength=len(graph.entities)) > 0


def claim_table(facts: Facts, claims: Claims, **figures: np.ndarray) -> pl.DataFrame:
    """`relation`, `arguments`, the figures, and then `head` and `tail`."""
    arguments = pl.col("arguments").list
    head, tail = (
        pl.when(arguments.len() == 2).then(arguments.get(i, null_on_oob=True)) for i in (0, 1)
    )
    table = facts.name(claims).with_columns(**figures, head=head, tail=tail)
    return with_display_names(table, facts, head_name="head", tail_name="tail")


def with_display_names(table: pl.DataFrame, facts: Facts, **columns: str) -> pl.DataFrame:
    """If the entities have any, with a new column for those of each column of ids."""
    if (attribute := name_attribute(facts)) is None:
        return table
    return table.with_columns(
        **{new: display_names(attribute, table[x]) for new, x in columns.items()}
    )


def suspicious_facts(engine: Engine, explain: Callable[[Claims], Explanations]) -> pl.DataFrame:
    """The likeliest errors first. They get a likelier entity, what it replaces, and a reason."""
    claims = engine.given.only(engine.targets).claims()
    if not len(claims.relation):
        raise InputError("The facts have none of the relations that the model predicts.")
    score, probability = engine.suspect(claims)
    order = score.argsort(kind="stable")
    figures = {"score": score[order], "probability": probability[order], "known": order >= 0}
    table = claim_table(engine.given, claims.take(order), **figures)
    if not engine.takes_facts_as_incomplete:
        return table
    first = claims.take(order[probability[order] < _DOUBTFUL][:_MOST_SUGGESTED])
    names, ids = engine.facts.all_names, np.full((2, len(table)), ABSENT)
    if rivals := engine.rivals(first):
        at = np.flatnonzero(rivals.clear), rivals.position[rivals.clear]
        ids[:, at[0]] = rivals.claims.arguments[at], first.arguments[at]
    why = explain(first).to_frame()["why"].extend_constant(None, len(table) - len(first.relation))
    return table.with_columns(suggestion=names[ids[0]], replaces=names[ids[1]], why=why)


def _pair_ends(facts: Facts, claims: Claims) -> np.ndarray:
    """A row of heads and one of tails. Both are ABSENT for a claim that is no pair."""
    first_two = claims.arguments.take([0, 1], axis=1, mode="clip").T
    return np.where(facts.schema.arity[claims.relation] == 2, first_two, ABSENT)


class Listed(NamedTuple):
    """Answers, each with the claim that it makes."""

    query: np.ndarray  # an index into the queries as they were given
    name: np.ndarray  # an index into `Facts.all_names`
    score: np.ndarray
    probability: np.ndarray
    probability_if_missing: np.ndarray
    known: np.ndarray
    relation: np.ndarray
    arguments: np.ndarray

    def take(self, which: np.ndarray) -> "Listed":
        return Listed._make(column[which] for column in self)

    def table(self, facts: Facts, texts: list[str]) -> pl.DataFrame:
        """For a few rows Polars is much quicker with lists than with arrays or a dictionary."""
        names, index = facts.all_names, self.query.tolist()
        head, tail = _pair_ends(facts, Claims(self.relation, self.arguments))

        def named(column: str, ids: np.ndarray) -> pl.Series:
            return pl.Series(column, [names[i] for i in ids.tolist()], pl.String)

        columns = [
            pl.Series("query", [texts[i] for i in index], pl.String),
            pl.Series("rank", (places_in_runs(self.query) + 1).tolist(), pl.Int64),
            named("entity", self.name),
            pl.Series("score", self.score.tolist(), pl.Float64),
            pl.Series("probability", self.probability.tolist(), pl.Float64),
            pl.Series("known", self.known.tolist(), pl.Boolean),
            pl.Series("index", index, pl.Int64),
            pl.Series("probability_if_missing", self.probability_if_missing.tolist(), pl.Float64),
            named("relation", len(facts.entities) + self.relation),
        ]
        table = pl.DataFrame([*columns, named("head", head), named("tail", tail)])
        return with_display_names(table, facts, name="entity")


def list_answers(
    engine: Engine,
    asked: Queries,
    targets: np.ndarray,
    top: int,
    allowed: np.ndarray | None,
    keep_known: bool,
    run_shards: RunShards,
) -> Listed:
    """The answers in the order of the queries. `targets` is as for `Queries.claims`.

    A query has up to `top` answers that are among the facts, if those are kept, and then up to
    `top` new ones. Entities must be among those that the mask allows.
    """
    index, parts = np.arange(len(asked.named.arity)), list[Listed]()
    if asked.named.relation.null_count():
        for_relation = asked.named.relation.is_null().to_numpy()
        parts.append(
            _relations(engine, index[for_relation], asked.take(index[for_relation]), targets)
        )
        index = index[~for_relation]
        asked = asked.take(index)
    if len(index):
        queries = asked.encoded(engine.facts, targets)
        parts += _entities(engine, index, queries, top, allowed, run_shards)
    found = Listed._make(map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
    group = 2 * found.query + ~found.known
    order = np.lexsort((-found.probability, group))
    wanted, known = places_in_runs(group[order]) < top, found.known[order]
    if keep_known and (cut := known & ~wanted).any():
        count = counted(len(distinct(found.query[order[cut]])), "query")
        log.info(f"Only {top:,} of the given answers are shown for {count}.")
    return found.take(order[wanted if keep_known else wanted & ~known])


def _entities(
    engine: Engine,
    index: np.ndarray,
    queries: EncodedQueries,
    top: int,
    allowed: np.ndarray | None,
    run_shards: RunShards,
) -> Iterator[Listed]:
    known, top = engine.given.answers(queries), min(top, len(engine.facts.entities))
    if allowed is None:  # a hub may have millions, and one too many shows that there are more
        query, entity = known._replace(stop=np.minimum(known.stop, known.start + top + 1)).pairs()
    else:
        query, entity = known.pairs()
        query, entity = query[allowed[entity]], entity[allowed[entity]]
    certain = np.ones(len(query))
    given = Answers(query, entity, certain - 1, certain, certain)
    new = engine.answers(queries, top, allowed, run_shards)
    for answers in chain([given] * bool(len(query)), new):
        claims = queries.take(answers.query).answered(engine.facts.schema, answers.entity)
        is_given = np.full(len(answers.query), answers is given)
        yield Listed(index[answers.query], *answers[1:], is_given, *claims)


def _relations(engine: Engine, index: np.ndarray, asked: Queries, targets: np.ndarray) -> Listed:
    """Each target of the right arity is scored as a claim."""
    query, claims = asked.with_each_relation(engine.facts, targets)
    known = engine.given.find(claims) != ABSENT
    probability = np.where(known, 1, engine.score(claims)[1])
    total = np.bincount(query, np.exp(safe_log(probability)) * ~known)[query]
    score = np.where(known, 0, safe_log(probability) - safe_log(total))
    if_missing = np.exp(score) + (1 - np.exp(score)) * probability
    name = len(engine.facts.entities) + claims.relation
    return Listed(index[query], name, score, probability, if_missing, known, *claims)
