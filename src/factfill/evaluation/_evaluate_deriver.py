"""`evaluate`, for a model that was fitted to labels."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..inference import CalibratedDeriver
from ..io import format_query
from ..options import option
from ..progress import counted, log
from ..store import Claims, Labels, distinct
from ._classification import LABELS, mean_figure, truth_masks
from ._figures import flat
from ._label_verdicts import (
    LabelCounts,
    LabelledPredictions,
    Predictions,
    entity_kinds,
    joint_verdict,
)
from ._ranking import calibration_error, reliability
from ._result import WORST, EvaluationInput, EvaluationResult

_LEAST_CALIBRATED = 0.1  # the many tuples near probability 0 would hide any calibration error
_LEAST_RANKED = 1e-3  # less likely tuples tie for last in AUC-PR, as there may be too many to keep


def evaluate_deriver(deriver: CalibratedDeriver, test: EvaluationInput) -> EvaluationResult:
    if test.allowed is not None:
        raise InputError(f"{option('candidates')} applies only to {option('protocol', 'ranking')}.")
    if test.protocol not in (None, "labels") or test.known is not None:
        raise InputError(
            f"A model fitted with {option('labels')} takes {option('protocol', 'labels')} only, "
            f"and no {option('known')}."
        )
    schema, given = deriver.facts.schema, test.labels
    targets = [i for i in deriver.calibrations if len(given.true.only([schema.names[i]]))]
    if not targets:
        raise InputError("The model predicts none of the relations in the test facts.")
    labels = given.only(schema.names[target] for target in targets)
    if other := len(given.true) - len(labels.true):
        log.warning(f"Left out {counted(other, 'test fact')} of relations that are not targets.")
    labels.refuse_stray_false(option("test"))
    outcomes, mistaken = _predictions(deriver, labels.within(deriver.facts), targets)
    kinds, rows, figures, calibrated, queries = entity_kinds(deriver.facts), [], [], [], 0
    for target in targets:
        # Entities that only the labels mention have no facts, so their true tuples are misses.
        counts = LabelCounts.of(labels, schema.names[target], deriver.facts, kinds)
        labelled = LabelledPredictions(outcomes.take(outcomes.relation == target), counts)
        probability = deriver.calibrations[target].probability(labelled.outcomes.logit)
        predicted, kept = probability >= 0.5, probability >= _LEAST_CALIBRATED
        confusion = labelled.confusion(predicted)
        figures.append(labelled.figures(predicted))
        row: dict[str, Any] = {"relation": schema.names[target], **flat(figures[-1])}
        rows.append({**row, **confusion.errors(), "verdict": labelled.verdict(predicted)})
        calibrated.append((probability[kept], labelled.outcomes.true[kept]))
        queries += confusion.true + confusion.false
    probability, true = map(np.concatenate, zip(*calibrated, strict=True))
    result = dict(
        protocol="labels",
        queries=queries,
        **flat({name: mean_figure([target[name] for target in figures]) for name in figures[0]}),
        **{name: sum(row[name] for row in rows) for name in confusion.errors()},
        verdict=joint_verdict([row["verdict"] for row in rows]),
        calibration_error=calibration_error(probability, true),
        relations=rows,
        reliability=reliability(probability, true),
        method=LABELS,
    )
    return EvaluationResult(result, *_worst(deriver, mistaken))


def _predictions(
    deriver: CalibratedDeriver, labels: Labels, targets: list[int]
) -> tuple[Predictions, Claims]:
    """The derived tuples that have labels, and some of the false positives and false negatives."""
    parts, wrong, first = [], [], np.arange(len(deriver.facts.entities))
    if len(labels.partial) == len(targets):
        first = distinct(labels.first_arguments())
    found = np.zeros(len(labels.true), bool)
    batches = deriver.derive(targets, first, _LEAST_RANKED, labels.listed())
    for claims, logit, probability in batches:
        parts.append(Predictions.of(labels, claims, logit))
        predicted = claims.take(probability >= 0.5)
        true, false = truth_masks(labels, predicted)
        found[labels.true.find(predicted.take(true))] = True
        wrong.append(predicted.take(false).take(slice(WORST)))
    missed = labels.true.claims(np.flatnonzero(~found)[:WORST])
    return Predictions.joined(parts), Claims.joined([*wrong, missed])


def _worst(deriver: CalibratedDeriver, mistaken: Claims) -> tuple[list[dict[str, Any]], Claims]:
    probability = deriver.score(mistaken)[1] if len(mistaken.relation) else np.empty(0)
    order = np.argsort(-np.abs(probability - 0.5), kind="stable")[:WORST]
    worst = mistaken.take(order)
    rows = zip(deriver.facts.name(worst).iter_rows(), probability[order].tolist(), strict=True)
    errors = [
        {"claim": format_query(*fact), "probability": p, "label": str(p < 0.5).lower()}
        for fact, p in rows
    ]
    return errors, worst
