"""Evidence and rules, for either kind of engine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..datalog import Clause, clause_text, count_clause
from ..explain import (
    Evidence,
    Explanation,
    Explanations,
    Theory,
    broken_constraints,
    chain_evidence,
    lift_rules,
)
from ..models import LOWEST, BlendRanker, Calibrated, SubgraphRanker, sigmoid
from ..progress import counted, log, progress, silence
from ..stopping import TooCostly
from ..store import ABSENT, Claims, Facts, Lists
from ._completing import Completing
from ._deriving import Deriving

_BATCH = 64
_MOST_COUNTED = 50_000
"""Entities. On a larger graph, rules are counted on the tuples that begin with a sample."""
_THEORY_STARTS = 1000
_MOST_REACHED = 1 << 23
"""Entities, over the queries that find the output which rules are to imitate: seconds of work."""
_MOST_SAMPLED = 1500
_SAMPLED_PER_TARGET = 20, 150
_MOST_RULES = 12
_LEAST_CONFIDENCE = 0.05
_RULE_TYPES = {"relation": str, "rule": str, "support": int, "confidence": float, "coverage": float}


class _Imitation(NamedTuple):
    """Clauses for a target, and the network's tuples that begin with one of `starts`."""

    theory: Theory
    output: Facts
    starts: np.ndarray


def explain(engine: Completing | Deriving, claims: Claims) -> Explanations:
    result, count = Explanations(), len(claims.relation)
    with progress("Explaining", count) as bar, silence():
        for first in range(0, count, _BATCH):
            batch = claims.take(slice(first, first + _BATCH))
            score, probability = engine.score(batch)
            found = (_by_theory if isinstance(engine, Deriving) else _by_chains)(
                engine, batch, score, probability
            )
            rows = zip(
                engine.facts.name(batch).iter_rows(),
                score.tolist(),
                probability.tolist(),
                found,
                strict=True,
            )
            for (relation, arguments), *figures, (evidence, without) in rows:
                result.append(
                    Explanation.of(
                        engine.facts,
                        (relation, *arguments),
                        (figures[0], figures[1], without),
                        evidence,
                    )
                )
            bar.update(len(score))
    return result


def _by_chains(engine: Any, claims: Claims, score: np.ndarray, _: np.ndarray) -> Iterator[Any]:
    objections = list(broken_constraints(engine.constraints, claims))
    allowed = np.flatnonzero([each is None for each in objections])
    chains = iter(
        chain_evidence(
            engine.ranker, claims.take(allowed), score[allowed], partial(_rescore, engine.scorer)
        )
    )
    for objection in objections:
        evidence = objection or next(chains)
        without = evidence.score_without
        yield evidence, None if without is None else sigmoid(np.array([without])).item()


def _rescore(
    scorer: Calibrated | SubgraphRanker, claims: Claims, removed: list[list[int]]
) -> np.ndarray:
    """The anchored network can hide facts. What reads the graph needs one without them."""
    ranker = scorer.ranker
    kinds = {part.kind for part in ranker.blend.parts} if isinstance(ranker, BlendRanker) else set()
    if isinstance(scorer, Calibrated) and kinds <= {"factors", "rescal"}:
        owner = np.repeat(np.arange(len(removed)), list(map(len, removed)))
        ids = np.array([fact for each in removed for fact in each], int)
        return scorer.score(claims, Lists.grouped(len(removed), owner, ids))
    scores = np.empty(len(removed))
    for i, each in enumerate(removed):
        other = scorer
        if isinstance(scorer, SubgraphRanker):
            other = SubgraphRanker(scorer.network, ranker.facts.without(each), scorer.odds)
        elif isinstance(ranker, BlendRanker):
            other = replace(scorer, ranker=ranker.without(each))
        scores[i] = other.score(claims.take([i]))[0]
    return scores


def _by_theory(
    engine: Any, claims: Claims, _: np.ndarray, probability: np.ndarray
) -> Iterator[Any]:
    for i, (relation, row) in enumerate(zip(*(each.tolist() for each in claims), strict=True)):
        believed, without = bool(probability[i] >= 0.5), None
        theory = _imitation(engine, relation).theory
        evidence = theory.explain([e for e in row if e != ABSENT], believed)
        if believed and evidence.facts:
            other = replace(engine, facts=engine.facts.without(evidence.facts), theories={})
            without = float(other.score(claims.take([i]))[1][0])
            # Facts that the claim can do without count only if the clauses are the network's rule,
            # and there is none if it takes whatever it reaches.
            selective = engine.odds[relation].score_for(0.5) > LOWEST
            if without >= 0.5 and not (theory.exact and selective):
                evidence, without = Evidence("unknown"), None
        yield evidence, without


def _imitation(engine: Deriving, target: int) -> _Imitation:
    if target not in engine.theories:
        facts, rng = engine.facts, np.random.default_rng(0)
        lowest = max(engine.odds[target].score_for(0.5), LOWEST)
        runs, parts = [np.empty(0, int)], [facts.claims(np.empty(0, int))]
        for run, batches in engine.network.derive_runs(
            facts, [target], _counted(facts), lowest, _MOST_REACHED
        ):
            runs.append(run)
            parts += [claims for claims, _ in batches]
        starts, claims = np.sort(np.concatenate(runs)), Claims.joined(parts)
        output = Facts.from_claims(facts.schema, facts.entities, claims)
        some = [
            rng.permutation(each)[:_THEORY_STARTS]
            for each in (starts, np.unique(claims.arguments[:, 0]))
        ]
        first = np.union1d(*some)
        sample = output.subset(np.isin(claims.arguments[:, 0], first))
        engine.theories[target] = _Imitation(Theory(facts, sample, first), output, starts)
    return engine.theories[target]


def _counted(facts: Facts) -> np.ndarray:
    """The first arguments that rules are counted on, shuffled."""
    return np.random.default_rng(0).permutation(len(facts.entities))[:_MOST_COUNTED]


def rules(engine: Completing | Deriving, targets: Sequence[int], given: Facts) -> pl.DataFrame:
    """`given` has the facts of the targets, in the engine's numbering, if the user has any."""
    facts, rows, starts = engine.facts, list[tuple[Any, ...]](), np.sort(_counted(engine.facts))
    each, costly = int(np.clip(_MOST_SAMPLED // len(targets), *_SAMPLED_PER_TARGET)), 0
    with progress("Lifting rules", len(targets)) as bar, silence():
        for target in targets:
            true = given.subset(given.relation == target)
            if isinstance(engine, Deriving):
                theory, output, own = _imitation(engine, target)
                _report_limits(theory, facts.schema.names[target], len(own), len(starts))
                counts, lost = _count(facts, theory.clauses, [true, output], own, np.inf)
                rows += _imitating_rows(facts, counts, true, output)
            else:
                output, clauses = _recovered(engine, true, each, starts)
                most = np.isin(true.claims().arguments[:, 0], starts).sum() / _LEAST_CONFIDENCE
                loops = _unwanted_loops(engine, target, starts)
                counts, lost = _count(facts, clauses, [true, output, loops], starts, most)
                rows += _lifted_rows(facts, counts, output)
            costly += lost
            bar.update()
    if costly:
        log.warning(f"Left out {counted(costly, 'rule')} that would take too long to count.")
    further = {"agreement": float} if isinstance(engine, Deriving) else {}
    return pl.DataFrame(rows, _RULE_TYPES | further, orient="row")


def _report_limits(theory: Theory, name: str, starts: int, wanted: int) -> None:
    if starts < wanted:
        log.warning(
            f"Deriving {name!r} takes so long that it was cut short. Its rules are sought and "
            f"counted on the tuples of {starts:,} of {wanted:,} first arguments."
        )
    if theory.cut_short:
        log.warning(f"The search for rules of {name!r} was cut short, so some may be missing.")


def _recovered(
    engine: Completing, true: Facts, count: int, starts: np.ndarray
) -> tuple[Facts, list[Clause]]:
    """A sample of the given facts that the model finds when they are hidden, and their clauses."""
    claims = true.claims(np.random.default_rng(0).permutation(len(true)))
    claims = claims.take(np.isin(claims.arguments[:, 0], starts)).take(slice(count))
    claims = claims.take(engine.score(claims)[1] >= 0.1)
    found = lift_rules(engine.ranker, claims).most_common(3 * _MOST_RULES)
    return Facts.from_claims(true.schema, true.entities, claims), [clause for clause, _ in found]


def _unwanted_loops(engine: Completing, target: int, starts: np.ndarray) -> Facts:
    """The self-loops of these entities, if the target is of pairs and never has any."""
    facts = engine.facts
    unwanted = facts.schema.arities[target] == 2 and engine.constraints.never_repeats(target)
    entities = starts.astype(np.int32) if unwanted else np.empty(0, np.int32)
    relation = np.full(len(entities), target, np.int32)
    return Facts(facts.schema, facts.entities, relation, entities.repeat(2))


class _Count(NamedTuple):
    clause: Clause
    derived: int
    support: int
    cover: np.ndarray  # the ids of the model's output that it derives


def _count(
    facts: Facts, clauses: list[Clause], sets: list[Facts], starts: np.ndarray, most: float
) -> tuple[list[_Count], int]:
    """The clauses that derive at most `most` tuples, and how many were too costly to count.

    `sets` are the true facts, the model's output, and perhaps self-loops. A clause that derives one
    of those gets the test that rules them out.
    """
    counts, costly = [], 0
    for clause in clauses:
        try:
            if found := count_clause(facts, clause, sets, starts, most):
                (right, cover, *loops), derived = found
                if unwanted := sum(map(len, loops)):
                    clause, derived = clause.without_self_loops(), derived - unwanted
                counts.append(_Count(clause, derived, len(right), cover))
        except TooCostly:
            costly += 1
    return counts, costly


def _named(facts: Facts, clause: Clause) -> tuple[str, str]:
    return facts.schema.names[clause.head.relation], clause_text(facts.schema, clause)


def _imitating_rows(
    facts: Facts, counts: list[_Count], true: Facts, output: Facts
) -> Iterator[tuple[Any, ...]]:
    """Without `true` facts, a clause can only be compared with the model that it imitates."""
    covered = np.zeros(len(output), bool)
    for clause, derived, support, cover in counts:
        covered[cover] = True
        figures = (support, support / derived) if len(true) else (None, None)
        yield *_named(facts, clause), *figures, float(covered.mean()), len(cover) / derived


def _lifted_rows(facts: Facts, counts: list[_Count], output: Facts) -> Iterator[tuple[Any, ...]]:
    """The surest come first, and one that covers nothing new is left out."""

    def sureness(count: _Count) -> float:
        return count.support / (count.derived + 3)

    covered, listed = np.zeros(len(output), bool), 0
    for count in sorted(counts, key=sureness, reverse=True):
        clause, derived, support, cover = count
        sure = sureness(count) >= _LEAST_CONFIDENCE and support > 1
        if sure and listed < _MOST_RULES and not covered[cover].all():
            covered[cover], listed = True, listed + 1
            yield *_named(facts, clause), support, support / derived, float(covered.mean())
