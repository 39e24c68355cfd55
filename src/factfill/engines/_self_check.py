"""Measuring a ranker on a few held-out facts, and adapting its calibration to their graph."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..evaluation import HeldOut, RankedQueries, assess_ranks
from ..inference import (
    Constraints,
    QueryCalibration,
    QueryScorer,
    Ranker,
    baseline,
    share_odds,
    sigmoid,
)
from ..progress import silence
from ..store import (
    ABSENT,
    Claims,
    EncodedQueries,
    Facts,
    Lists,
    constant_mirrors,
    indexes_by_key,
    mirror_leaders,
)

_RELATIONS = 12  # drawn for the check; each has to be counted and encoded, which takes milliseconds
_FACTS = 150  # held out; they give the MRR to about 0.06, within the time that reading takes
_MOST_SHARE = 0.15  # of a small graph, so that what is checked is still much like it
_MOST_PRIORS = 1 << 21  # relations times entities, so that a huge graph is checked on a few
# How much a regression's slope, and its intercept, differ from one graph to another.
_OWN_SPREAD, _CLAIM_SPREAD = np.array([0.1, 0.25]), np.array([0.15, 0.7])
_BEST = 5  # answers of a query that calibrate claims; each takes a further query to score
_LEAST_LOG_ODDS = -3.5  # the far tail would bend the line where it matters, above about 3%
_NEWTON_STEPS = 6  # from so near, a few are exact


class _Candidates(NamedTuple):
    claims: Claims
    inputs: np.ndarray  # of the calibration, as an answer to its query
    answers: np.ndarray  # that the query has
    held_out: np.ndarray


def hold_out_by_structure(
    facts: Facts, targets: Collection[str], count: int = _FACTS, degree: np.ndarray | None = None
) -> np.ndarray:
    """A mask of about `count` facts of a few targets, and of their mirrors. Names play no part.

    Relations are drawn by their number of facts. Each relation keeps a fact, and each entity keeps
    one of those that `degree` counts.
    """
    wanted = np.array([name in targets for name in facts.schema.names])
    order = (
        facts.shuffled if wanted.all() else facts.shuffled[wanted[facts.relation[facts.shuffled]]]
    )
    draws = facts.relation[order[: np.clip(_MOST_PRIORS // len(facts.entities), 1, _RELATIONS)]]
    quota = np.bincount(draws, minlength=len(facts.sizes)) * count / len(draws)
    quota = np.minimum(np.ceil(quota), np.ceil(_MOST_SHARE * facts.sizes))
    chosen = order[quota[facts.relation[order]] > 0][: 100 * count]
    leader = mirror_leaders(facts, constant_mirrors(facts), np.sort(chosen))
    members = Lists.grouped(len(facts), leader, np.arange(len(facts)))
    held, sizes = np.zeros(len(facts), bool), facts.sizes.copy()
    left = (facts.degree if degree is None else degree).copy()
    for fact in chosen.tolist():
        if held[fact] or quota[facts.relation[fact]] < 1:
            continue
        ids = members.values[members.start[leader[fact]] : members.stop[leader[fact]]]
        entities = facts.arguments[facts.pointers[fact] : facts.pointers[fact + 1]]
        uses = len(ids) * (entities == entities[:, None]).sum(axis=1)
        if (left[entities] > uses).all() and (sizes[facts.relation[ids]] > len(ids)).all():
            held[ids], left[entities] = True, left[entities] - uses
            np.subtract.at(quota, facts.relation[ids], 1)
            np.subtract.at(sizes, facts.relation[ids], 1)
    return held


class SelfCheck:
    """The ranker is on the `facts` that are not `held`. The `usual` calibration is the prior.

    The check serves as a `QueryCalibration`. It fits each regression when that is first needed.
    """

    def __init__(
        self,
        ranker: Ranker,
        facts: Facts,
        held: np.ndarray,
        usual: QueryCalibration,
        missing_per_fact: float,
    ) -> None:
        graph = self._graph = ranker.facts
        self._usual, self.other, self.unlearned = usual, usual.other, usual.unlearned
        self._scorer = QueryScorer(ranker, usual, usual, Constraints(graph), missing_per_fact)
        self._held, self._given = facts.sizes - graph.sizes, _given_sample(facts, held)
        held_out = self._held_out = HeldOut.prepare(graph, facts.subset(held))
        ranked = self._ranked = RankedQueries.of(self._scorer.constrained, held_out)
        self._right = ranked.entity == held_out.queries.answers(graph.schema)[ranked.query]
        base_ranks = held_out.ranks(baseline(self._scorer.constraints))
        self.assessment = assess_ranks(ranked.rank, base_ranks, held_out.facts(graph.schema))

    @cached_property
    def own(self) -> list[float]:
        ranked, inputs = self._ranked, share_odds(self._ranked.inputs[:, 0])
        weight = 1 / ranked.place / self._held_out.expected_repeats(self._graph)[ranked.query]

        def terms(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            chance = sigmoid(inputs @ slopes)
            return weight * (chance - self._right), weight * chance * (1 - chance)

        return _most_probable(inputs, terms, np.array(self._usual.own), _OWN_SPREAD)

    @cached_property
    def further(self) -> list[float]:
        candidates = self._candidates
        return self._rescaled(self._usual.further, candidates.inputs @ self._usual.further)

    @cached_property
    def claim(self) -> list[float]:
        with silence():
            log_odds = self._scorer.uncapped_log_odds(self._candidates.claims)
        return self._rescaled(self._usual.claim, log_odds)

    @cached_property
    def _candidates(self) -> _Candidates:
        """The held-out facts that are among the best answers, and those to the given sample.

        Only queries that have answers count, since the sample has no others.
        """
        graph, schema = self._graph, self._graph.schema
        slot, arguments = self._given.queries(schema)[1]
        arguments[np.arange(len(slot)), schema.slot_position[slot]] = ABSENT
        asked, nothing = EncodedQueries(slot, arguments), Lists.shared(len(slot))
        with silence():
            best = RankedQueries.of(self._scorer.constrained, HeldOut(asked, nothing, nothing))
        parts, found = [], (self._held_out.queries, self._ranked, self._right)
        for queries, ranked, mask in (found, (asked, best, True)):
            queries = queries.take(ranked.query)
            claims, answers = queries.answered(schema, ranked.entity), graph.answers(queries).sizes
            kept = mask & (answers > 0) & (ranked.place <= _BEST)
            kept &= self._scorer.constraints.ceilings(claims).lowest >= 1
            columns = *claims, ranked.inputs, answers, np.full(len(kept), ranked is not best)
            parts.append([column[kept] for column in columns])
        relation, arguments, *others = map(np.concatenate, zip(*parts, strict=True))
        return _Candidates(Claims(relation, arguments), *others)

    def _rescaled(self, slopes: list[float], log_odds: np.ndarray) -> list[float]:
        """The regression that gave the candidates these log-odds, stretched and shifted to fit.

        The held-out facts are a sample of the missing ones. The other candidates show how many
        missing facts the regression expects at each level. The likelihood is a Poisson process's.
        """
        (relation, _), _, answers, held_out = self._candidates
        sizes, held = self._graph.sizes[relation], self._held[relation]
        sampled = np.bincount(self._given.relation, minlength=len(self._held))[relation]
        missing = held + self._scorer.missing_per_fact * sizes
        # A query is sampled once for each of its answers.
        expected = ~held_out * sizes / (sampled * answers) * held / missing
        inputs, shift = np.c_[log_odds, np.ones(len(log_odds))], np.log(missing / (missing - held))

        counts = log_odds > _LEAST_LOG_ODDS

        def terms(line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            chance = sigmoid(inputs @ line + shift)
            rate, rest = expected * chance, counts * (1 - chance)
            return (rate - held_out) * rest, (rate + held_out) / 2 * rest**2

        stretch, rise = _most_probable(inputs, terms, np.array([1.0, 0.0]), _CLAIM_SPREAD)
        return [*(stretch * slope for slope in slopes[:-1]), stretch * slopes[-1] + rise]


def _given_sample(facts: Facts, held: np.ndarray) -> Claims:
    """Facts that are not held out: of each relation, as many as are, or all."""
    quota = np.bincount(facts.relation[held], minlength=len(facts.sizes))
    order = facts.shuffled[~held[facts.shuffled] & (quota > 0)[facts.relation[facts.shuffled]]]
    by_relation = indexes_by_key(facts.relation[order])
    return facts.claims(np.concatenate([order[at[: quota[r]]] for r, at in by_relation]))


def _most_probable(
    inputs: np.ndarray,
    terms: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    prior: np.ndarray,
    spread: np.ndarray,
) -> list[float]:
    """Newton's method. `terms` gives each row's first and second derivative of the loss."""
    slopes, precision = prior.copy(), np.diag(spread**-2.0)
    for _ in range(_NEWTON_STEPS):
        first, second = terms(slopes)
        gradient = inputs.T @ first + precision @ (slopes - prior)
        slopes -= np.linalg.solve((inputs.T * second) @ inputs + precision, gradient)
    return slopes.clip(prior - 3 * spread, prior + 3 * spread).tolist()
