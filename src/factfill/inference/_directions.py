"""A claim as queries, one for each of its arguments, and the features of their answers.

`father(ann, bob)` has the two *directions* `father(ann, ?)` and `father(?, bob)`.
"""

import math
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..compiling import Array
from ..kernels import number_rows
from ..store import ABSENT, Claims, EncodedQueries, Lists, Schema, offsets
from ._logits import Logits
from ._ranker import Ranker, rank_in_batches

SOFTNESS = 4.0
"""The directions of a claim are joined by a soft minimum, so that any one of them can veto it.
At this softness, two directions whose log-odds differ by 4 give about 1.5 above the lower."""
_LEAST_SHARE = -80.0  # the lowest log-softmax, which keeps -inf out of the regressions
_INPUTS = 7  # the columns of `QueryFeatures.inputs`


class QueryFeatures(NamedTuple):
    """What its logits and the graph say about whether a query lacks an answer."""

    normaliser: np.ndarray
    features: np.ndarray  # [queries, 6]; see `of`
    answers: np.ndarray  # how many it has

    @staticmethod
    def of(
        ranker: Ranker, queries: EncodedQueries, logits: Logits, hidden: Any = 0
    ) -> "QueryFeatures":
        """`hidden` counts each query's answers that are facts, and have been hidden from it."""
        facts = ranker.facts
        normaliser = logits.log_normaliser()
        anyone = np.isfinite(normaliser)  # else every entity is an answer already
        normaliser = np.where(anyone, normaliser, 0)
        # How far the logits rise above the usual one, and the log of how many entities compete.
        lift = np.maximum(normaliser - logits.usual - math.log(len(facts.entities)), 0)
        entropy = np.where(anyone, 2 * normaliser - logits.log_normaliser(2), 0)
        answers = facts.answers(queries).sizes - hidden
        good_turing = np.log(facts.good_turing.rates(queries.slot, answers, np.equal(hidden, 1)))
        features = np.log1p(lift), entropy, np.log1p(answers), *good_turing, np.ones(len(answers))
        return QueryFeatures(normaliser, np.array(features).T, answers)

    def inputs(self, query: np.ndarray, logit: np.ndarray) -> np.ndarray:
        """For answers to these queries: the log-softmax, and then their query's features."""
        share = (logit - self.normaliser[query]).clip(_LEAST_SHARE, 0)
        return np.concatenate([share[:, None], self.features[query]], axis=1)


class Directions(NamedTuple):
    """A row for each argument of each claim."""

    claim: np.ndarray
    queries: EncodedQueries
    inputs: np.ndarray  # from `QueryFeatures.inputs`
    answers: np.ndarray  # how many others the query has


def directions(ranker: Ranker, claims: Claims, removed: Lists | None = None) -> Directions:
    """A claim that is among the facts is hidden from itself, and so are its `removed` facts."""
    facts = ranker.facts
    claim, queries = claims.queries(facts.schema)
    hidden, entities = Lists.at_most_one(facts.find(claims)[claim]), queries.answers(facts.schema)
    inputs = np.empty((len(claim), _INPUTS))
    answers = np.empty(len(claim), int)
    freed = None
    if removed is not None:  # a removed fact may be another answer to the same query
        query, fact = (hidden := hidden.joined(removed.take(claim))).pairs()
        asked, other = queries.take(query), facts.claims(fact)
        entity = asked._replace(arguments=other.arguments).answers(facts.schema)
        same = np.column_stack(asked.answered(facts.schema, entity)) == np.column_stack(other)
        own_query = np.flatnonzero(same.all(axis=1))
        own_query = own_query[np.argsort(entity[own_query])]
        freed = Lists.grouped(len(claim), query[own_query], entity[own_query])
    asked, first, sharers = _merged(facts.schema, queries, hidden.sizes > 0)
    hidden, freed = hidden.take(first), freed and freed.take(first)
    lost = (freed or hidden).sizes
    for batch, logits in rank_in_batches(
        ranker, asked, hidden=hidden, freed=freed, label="Scoring"
    ):
        described = QueryFeatures.of(ranker, asked.take(batch), logits, lost[batch])
        query, direction = sharers.take(batch).pairs()
        logit = logits.at(query, np.maximum(entities[direction], 0))
        inputs[direction] = described.inputs(
            query, np.where(entities[direction] == ABSENT, -np.inf, logit)
        )
        answers[direction] = described.answers[query]
    return Directions(claim, queries, inputs, answers)


def _merged(
    schema: Schema, queries: EncodedQueries, apart: np.ndarray
) -> tuple[EncodedQueries, np.ndarray, Lists]:
    """The distinct queries, the first that each stands for, and all that it stands for.

    Those that are `apart` see a graph of their own, so they are not merged, and keep their answers.
    """
    index, arguments = np.arange(len(apart)), queries.arguments.copy()
    arguments[index[~apart], schema.slot_position[queries.slot[~apart]]] = ABSENT
    rows, number = number_rows(
        np.column_stack([queries.slot, np.where(apart, index, -1), arguments])
    )
    sharers = Lists.grouped(len(rows), number, index)
    first = sharers.values[sharers.start]
    return EncodedQueries(queries.slot[first], arguments[first]), first, sharers


def join_directions(log_odds: Array, claim: np.ndarray, xp: ModuleType = np) -> Array:
    """The soft minimum over each claim's directions. `xp` is NumPy, or PyTorch for a gradient."""
    sizes = np.bincount(claim)[:, None]
    position = np.arange(sizes.max(initial=1))
    padded = log_odds[offsets(sizes[:, 0])[:-1, None] + np.minimum(position, sizes - 1)]
    lowest = xp.amin(padded, 1)
    terms = xp.exp((lowest[:, None] - padded) / SOFTNESS) * xp.asarray((position < sizes) / sizes)
    return lowest - SOFTNESS * xp.log(terms.sum(1))
