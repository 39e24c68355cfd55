"""Evidence and rules, for either kind of engine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..explain import (
    Clause,
    Explanation,
    Explanations,
    Theory,
    chain_evidence,
    clause_text,
    count_clause,
    lift_rules,
)
from ..facts import ABSENT, Claims, Facts, Lists
from ..models import BlendRanker, Calibrated, NetworkRanker, SubgraphRanker, sigmoid
from ..progress import progress, silence
from ._completing import Completing
from ._deriving import Deriving

_BATCH = 64
_MOST_COUNTED = 50_000
"""Entities. On a larger graph, rules are counted on the tuples that begin with a sample."""
_THEORY_STARTS = 1000
_MOST_SAMPLED = 1500
_SAMPLED_PER_TARGET = 20, 150
_MOST_RULES = 12
_LEAST_CONFIDENCE = 0.05
_RULE_TYPES = {"relation": str, "rule": str, "support": int, "confidence": float, "coverage": float}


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
    for evidence in chain_evidence(
        engine.ranker, claims, score, lambda *x: _rescore(engine.scorer, *x)
    ):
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
        graph, other = ranker.facts.without(each), scorer
        if isinstance(scorer, SubgraphRanker):
            other = SubgraphRanker(scorer.network, graph, scorer.odds)
        elif isinstance(ranker, BlendRanker):
            network = ranker.network and NetworkRanker(ranker.network.network, graph)
            other = replace(scorer, ranker=BlendRanker(ranker.blend, graph, network))
        scores[i] = other.score(claims.take([i]))[0]
    return scores


def _by_theory(
    engine: Any, claims: Claims, _: np.ndarray, probability: np.ndarray
) -> Iterator[Any]:
    for i, (relation, row) in enumerate(zip(*(each.tolist() for each in claims), strict=True)):
        believed, without = bool(probability[i] >= 0.5), None
        evidence = _theory(engine, relation)[0].explain([e for e in row if e != ABSENT], believed)
        if believed and evidence.facts:
            other = replace(engine, facts=engine.facts.without(evidence.facts), theories={})
            without = float(other.score(claims.take([i]))[1][0])
        yield evidence, without


def _theory(engine: Deriving, target: int) -> tuple[Theory, Facts]:
    """Clauses for the target, and the network's tuples that begin with the `_counted` entities."""
    if target not in engine.theories:
        facts, starts, rng = engine.facts, _counted(engine.facts), np.random.default_rng(0)
        parts = [
            facts.claims(np.empty(0, int)),
            *(x[0] for x in engine.derive([target], starts, 0.5)),
        ]
        claims = Claims.joined(parts)
        derived = Facts.from_claims(facts.schema, facts.entities, claims)
        some = [
            rng.permutation(each)[:_THEORY_STARTS]
            for each in (starts, np.unique(claims.arguments[:, 0]))
        ]
        first = np.union1d(*some)
        sample = derived.subset(np.isin(claims.arguments[:, 0], first))
        engine.theories[target] = Theory(facts, sample, first), derived
    return engine.theories[target]


def _counted(facts: Facts) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(len(facts.entities))[:_MOST_COUNTED])


def rules(engine: Completing | Deriving, targets: Sequence[int], given: Facts) -> pl.DataFrame:
    """`given` has the facts of the targets, in the engine's numbering, if the user has any."""
    facts, rows, starts = engine.facts, list[tuple[Any, ...]](), _counted(engine.facts)
    each = int(np.clip(_MOST_SAMPLED // len(targets), *_SAMPLED_PER_TARGET))
    with progress("Lifting rules", len(targets)) as bar, silence():
        for target in targets:
            true = given.subset(given.relation == target)
            if isinstance(engine, Deriving):
                theory, output = _theory(engine, target)
                clauses, true = theory.clauses, true if len(true) else output
            else:
                output, clauses = _recovered(engine, true, each, starts)
            rows += _rows(
                facts, clauses, true, output, starts, keep_all=isinstance(engine, Deriving)
            )
            bar.update()
    return pl.DataFrame(rows, _RULE_TYPES, orient="row")


def _recovered(
    engine: Completing, true: Facts, count: int, starts: np.ndarray
) -> tuple[Facts, list[Clause]]:
    """A sample of the given facts that the model finds when they are hidden, and their clauses."""
    claims = true.claims(np.random.default_rng(0).permutation(len(true)))
    claims = claims.take(np.isin(claims.arguments[:, 0], starts)).take(slice(count))
    claims = claims.take(engine.score(claims)[1] >= 0.1)
    found = lift_rules(engine.ranker, claims).most_common(3 * _MOST_RULES)
    return Facts.from_claims(true.schema, true.entities, claims), [clause for clause, _ in found]


def _rows(
    facts: Facts,
    clauses: list[Clause],
    true: Facts,
    output: Facts,
    starts: np.ndarray,
    *,
    keep_all: bool,
) -> Iterator[tuple[Any, ...]]:
    """Of lifted clauses, the surest come first, and one that covers nothing new is left out."""
    counted, covered = [], np.zeros(len(output), bool)
    possible = np.isin(true.claims().arguments[:, 0], starts).sum()
    most = np.inf if keep_all else possible / _LEAST_CONFIDENCE
    for clause in clauses:
        if found := count_clause(facts, clause, [true, output], starts, most):
            (right, cover), derived = found
            counted.append((len(right) / (derived + 3), clause, len(right), derived, cover))
    if not keep_all:
        counted = [
            x
            for x in sorted(counted, key=lambda x: -x[0])
            if x[0] >= _LEAST_CONFIDENCE and x[2] > 1
        ]
    listed = 0
    for _, clause, support, derived, cover in counted:
        if keep_all or (listed < _MOST_RULES and not covered[cover].all()):
            covered[cover], listed = True, listed + 1
            name, text = facts.schema.names[clause.head.relation], clause_text(facts.schema, clause)
            yield name, text, support, support / max(1, derived), float(covered.mean())
