"""`evaluate`, for a model that was fitted to labels."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..inference import CalibratedDeriver
from ..io import format_query
from ..options import option
from ..progress import counted, log
from ..store import Claims, Labels, distinct
from ._figures import flat
from ._judged import LabelCounts, LabelledPredictions, Predictions, entity_kinds, joint_verdict
from ._labelled import LABELS, judge, mean_figure
from ._ranking import calibration_error, reliability
from ._result import WORST, EvaluationInput, Measured

_LEAST_JUDGED = 0.1
_LEAST_RANKED = 1e-3
"""Less likely tuples tie for the last place in AUC-PR, as there may be too many to keep."""


def evaluate_deriver(deriver: CalibratedDeriver, test: EvaluationInput) -> Measured:
    if test.allowed is not None:
        raise InputError(f"{option('candidates')} applies only to {option('protocol', 'ranking')}.")
    if test.protocol not in (None, "labels") or test.known is not None:
        raise InputError(
            f"A model fitted with {option('labels')} takes {option('protocol', 'labels')} only, "
            f"and no {option('known')}."
        )
    schema, given = deriver.facts.schema, test.labels
    targets = [
        target for target in deriver.calibrations if len(given.true.only([schema.names[target]]))
    ]
    if not targets:
        raise InputError("The model predicts none of the relations in the test facts.")
    labels = given.only(schema.names[target] for target in targets)
    if other := len(given.true) - len(labels.true):
        log.warning(f"Left out {counted(other, 'test fact')} of relations that are not targets.")
    labels.refuse_stray_false(option("test"))
    outcomes, mistaken = _predictions(deriver, labels.within(deriver.facts), targets)
    kinds, rows, figures, chances, queries = entity_kinds(deriver.facts), [], [], [], 0
    for target in targets:
        # Entities that only the labels mention have no facts, so their true tuples are misses.
        tally = LabelCounts.of(labels, schema.names[target], deriver.facts, kinds)
        judged = LabelledPredictions(outcomes.take(outcomes.relation == target), tally)
        chance = deriver.calibrations[target].probability(judged.outcomes.logit)
        confusion, verdict = judged.confusion(taken := chance >= 0.5), judged.verdict(taken)
        figures.append(judged.figures(taken))
        row: dict[str, Any] = {"relation": schema.names[target], **flat(figures[-1])}
        rows.append({**row, **confusion.errors(), "verdict": verdict})
        chances.append((chance[kept := chance >= _LEAST_JUDGED], judged.outcomes.true[kept]))
        queries += confusion.true + confusion.false
    listed = [np.concatenate(each) for each in zip(*chances, strict=True)]
    result = dict(
        protocol="labels",
        queries=queries,
        **flat({name: mean_figure([each[name] for each in figures]) for name in figures[0]}),
        **{name: sum(row[name] for row in rows) for name in confusion.errors()},
        verdict=joint_verdict([row["verdict"] for row in rows]),
        calibration_error=calibration_error(*listed),
        relations=rows,
        reliability=reliability(*listed),
        method=LABELS,
    )
    return Measured(result, *_worst(deriver, mistaken))


def _predictions(
    deriver: CalibratedDeriver, labels: Labels, targets: list[int]
) -> tuple[Predictions, Claims]:
    """What becomes of the labelled tuples, and some of the mistakes among them."""
    parts, wrong, first = [], [], np.arange(len(deriver.facts.entities))
    if len(labels.partial) == len(targets):
        first = distinct(labels.first_arguments())
    found = np.zeros(len(labels.true), bool)
    for claims, logit, probability in deriver.derive(
        targets, first, _LEAST_RANKED, labels.listed()
    ):
        parts.append(Predictions.of(labels, claims, logit))
        taken = claims.take(probability >= 0.5)
        true, false = judge(labels, taken)
        found[labels.true.find(taken.take(true))] = True
        wrong.append(taken.take(false).take(slice(WORST)))
    missed = labels.true.claims(np.flatnonzero(~found)[:WORST])
    return Predictions.joined(parts), Claims.joined([*wrong, missed])


def _worst(deriver: CalibratedDeriver, mistaken: Claims) -> tuple[list[dict[str, Any]], Claims]:
    probability = deriver.score(mistaken)[1] if len(mistaken.relation) else np.empty(0)
    order = np.argsort(-np.abs(probability - 0.5), kind="stable")[:WORST]
    rows = zip(
        deriver.facts.name(mistaken.take(order)).iter_rows(),
        probability[order].tolist(),
        strict=True,
    )
    errors = [
        {"claim": format_query(*fact), "probability": p, "label": str(p < 0.5).lower()}
        for fact, p in rows
    ]
    return errors, mistaken.take(order)
