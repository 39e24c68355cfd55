"""The table of rules: clauses, counted on the graph."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..datalog import Clause, clause_text, count_clause
from ..inference import Scorer, sigmoid
from ..progress import Progress, counted, log, silence
from ..stopping import TooCostly
from ..store import Facts
from ._evidence import lift_rules

_MOST_COUNTED = 50_000  # first arguments to count rules on, which bounds the time on a large graph
_MOST_SAMPLED = 1500  # facts whose chains are traced, over all targets; the time grows with them
_SAMPLED_PER_TARGET = 20, 150  # with fewer, common rules are missed; more mostly repeat them
_MOST_RULES = 12  # listed for one target, so that they can be read at a glance
_MOST_CANDIDATES = 3 * _MOST_RULES  # counted for one target, as many prove weak or redundant
_LEAST_RECOVERED = 0.1  # probability of a hidden fact; below it, chains say little of the model
_LEAST_CONFIDENCE = 0.05  # a rule that is wrong 19 times in 20 tells a reader nothing
_PRIOR_MISSES = 3  # added to what a clause derives, so that 2 right of 2 ranks below 90 of 100

Row = tuple[Any, ...]
RULE_TYPES = {"relation": str, "rule": str, "support": int, "confidence": float, "coverage": float}


def counted_entities(facts: Facts) -> np.ndarray:
    """The first arguments that rules are counted on, shuffled."""
    return np.random.default_rng(0).permutation(len(facts.entities))[:_MOST_COUNTED]


def lifted_rules(scorer: Scorer, targets: Sequence[int]) -> pl.DataFrame:
    """For a model without labels: the chains by which it finds hidden facts, with variables."""
    facts, starts = scorer.facts, np.sort(counted_entities(scorer.facts))
    per_target = int(np.clip(_MOST_SAMPLED // len(targets), *_SAMPLED_PER_TARGET))

    def rows_of(target: int) -> tuple[Iterable[Row], int]:
        true = facts.subset(facts.relation == target)
        output, clauses = _recovered(scorer, true, per_target, starts)
        most = np.isin(true.claims().arguments[:, 0], starts).sum() / _LEAST_CONFIDENCE
        loops = _unwanted_loops(scorer, target, starts)
        counts, costly = count_clauses(facts, clauses, [true, output, loops], starts, most)
        return _lifted_rows(facts, counts, output), costly

    return rule_table(targets, rows_of, RULE_TYPES)


def rule_table(
    targets: Sequence[int],
    rows_of: Callable[[int], tuple[Iterable[Row], int]],
    columns: dict[str, Any],
) -> pl.DataFrame:
    """`rows_of` gives a target's rows, and how many of its rules were too costly to count."""
    rows, costly = list[Row](), 0
    with Progress("Lifting rules", len(targets)) as bar, silence():
        for new_rows, left_out in map(rows_of, targets):
            rows += new_rows
            costly += left_out
            bar.update()
    if costly:
        log.warning(f"Left out {counted(costly, 'rule')} that would take too long to count.")
    return pl.DataFrame(rows, columns, orient="row")


def _recovered(
    scorer: Scorer, true: Facts, count: int, starts: np.ndarray
) -> tuple[Facts, list[Clause]]:
    """A sample of the given facts that the model finds when they are hidden, and their clauses."""
    claims = true.claims(np.random.default_rng(0).permutation(len(true)))
    claims = claims.take(np.isin(claims.arguments[:, 0], starts)).take(slice(count))
    claims = claims.take(sigmoid(scorer.log_odds(claims)) >= _LEAST_RECOVERED)
    found = lift_rules(scorer.ranker, claims).most_common(_MOST_CANDIDATES)
    return Facts.from_claims(true.schema, true.entities, claims), [clause for clause, _ in found]


def _unwanted_loops(scorer: Scorer, target: int, starts: np.ndarray) -> Facts:
    """The self-loops of these entities, if the target is of pairs and never has any."""
    facts = scorer.facts
    unwanted = facts.schema.arities[target] == 2 and scorer.constraints.never_repeats(target)
    entities = starts.astype(np.int32) if unwanted else np.empty(0, np.int32)
    relation = np.full(len(entities), target, np.int32)
    return Facts(facts.schema, facts.entities, relation, entities.repeat(2))


class ClauseCount(NamedTuple):
    clause: Clause
    derived: int
    support: int
    cover: np.ndarray  # the ids of the model's output that it derives

    def smoothed_confidence(self) -> float:
        return self.support / (self.derived + _PRIOR_MISSES)


def count_clauses(
    facts: Facts, clauses: list[Clause], sets: list[Facts], starts: np.ndarray, most: float
) -> tuple[list[ClauseCount], int]:
    """The clauses that derive at most `most` tuples, and how many were too costly to count.

    `sets` are the true facts, the model's output, and perhaps self-loops. A clause that derives one
    of those gets the test `X != Y`.
    """
    counts, costly = [], 0
    for clause in clauses:
        try:
            if found := count_clause(facts, clause, sets, starts, most):
                (right, cover, *loops), derived = found
                if unwanted := sum(map(len, loops)):
                    clause, derived = clause.without_self_loops(), derived - unwanted
                counts.append(ClauseCount(clause, derived, len(right), cover))
        except TooCostly:
            costly += 1
    return counts, costly


def named_clause(facts: Facts, clause: Clause) -> tuple[str, str]:
    return facts.schema.names[clause.head.relation], clause_text(facts.schema, clause)


def _lifted_rows(facts: Facts, counts: list[ClauseCount], output: Facts) -> Iterator[Row]:
    """The most confident come first, and one that covers nothing new is left out."""
    covered, listed = np.zeros(len(output), bool), 0
    for count in sorted(counts, key=ClauseCount.smoothed_confidence, reverse=True):
        clause, derived, support, cover = count
        confident = count.smoothed_confidence() >= _LEAST_CONFIDENCE and support > 1
        if confident and listed < _MOST_RULES and not covered[cover].all():
            covered[cover], listed = True, listed + 1
            yield *named_clause(facts, clause), support, support / derived, float(covered.mean())
