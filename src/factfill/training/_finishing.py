"""The end of a fit to incomplete facts: the blend, the calibration, and the time they need."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..engines import RankingPredictor
from ..inference import UNTRUSTED, Blend, BlendRanker, DensePart, Part
from ..progress import silence
from ..store import Fingerprint
from ._blending import BlendSample
from ._checking import assess_and_calibrate
from ._request import FitRequest, Fitted, TrainingResult
from ._validation_split import ValidationSplit

FINISHING_SHARE = 1 / 7  # the most of a time limit that calibration may take from training
_FIT_SECONDS, _REGRESSION_SECONDS = 0.1, 3e-5  # one calibration's regressions: fixed, and per query
_MOST_DENSE_CELLS = 1 << 24  # bounds the logits in one pass of calibrating a lone part
_TRIAL_QUERIES = 32  # are timed; more would spend the time that is being planned


@dataclass
class PartFit:
    """A dense part that was fitted without the held-out facts."""

    part: DensePart
    refit_seconds: float = 0.0  # about what `refit` will take

    def refit(self, request: FitRequest) -> DensePart:
        """The part for all of the request's facts. By default it stays as it is."""
        return self.part


def plan_finishing(
    request: FitRequest, split: ValidationSplit, network: Part | None, fits: list[PartFit]
) -> tuple[float, float]:
    """The share of the held-out data that the last stage can afford, and its seconds."""
    if request.budget.deadline == math.inf:
        return 1.0, 0.0
    trial = split.held_out.take(slice(_TRIAL_QUERIES))
    split.graph.answers(trial.queries)  # builds an index, which is not what is being timed
    rankers = [part.bind(split.graph, request.device) for part in _parts(network, fits)]
    # The first pass computes backgrounds. The last has more queries of the same slots.
    passes = trial, trial, trial.take(np.tile(np.arange(len(trial)), 3))
    with silence():
        cold, warm, long = (
            sum(seconds_for(partial(queries.ranks, ranker)) for ranker in rankers)
            for queries in passes
        )
    # Noise can make the difference negative, so it counts as at least an eighth of a pass.
    per_query = max(long - warm, warm / 8) / (2 * len(trial)) + _REGRESSION_SECONDS
    per_slot = max(0, cold - per_query * len(trial)) / len(set(trial.queries.slot))
    rounds, slots = bool(network) + bool(fits), len(set(split.held_out.queries.slot))
    cost = rounds * (per_query * sum(split.work) + 2 * per_slot * slots)
    refits = sum(fit.refit_seconds for fit in fits) * split.from_facts
    left = max(0, request.budget.seconds_left - refits)
    reserve = min(cost, left * (FINISHING_SHARE if network else 1))
    return reserve / cost, reserve + refits + rounds * _FIT_SECONDS


def _parts(network: Part | None, fits: list[PartFit]) -> list[Part]:
    return [*filter(None, [network]), *(fit.part for fit in fits)]


def blend_and_calibrate(
    request: FitRequest,
    split: ValidationSplit,
    network: Part | None,
    fits: list[PartFit],
    result: TrainingResult,
) -> Fitted:
    """Weight the parts, calibrate, and refit the parts that are kept with the held-out facts.

    The network has to multiply its logits by its array `sharpness`, which is fitted here.
    """
    graph, rng, parts = split.graph, request.rng, _parts(network, fits)
    kinds = [part.kind for part in parts]
    predictor = RankingPredictor(request.target_names, split.missing_share, split.statistics)
    with silence():
        rankers = [part.bind(graph, request.device) for part in parts]
        sample = BlendSample.draw(rankers, split.held_out, rng)
        kept, network_ranker, sharpness = sample.select(), None, 1.0
        if network:
            sharpness = sample.fit([0])[0][0] if split.disjoint else UNTRUSTED
            arrays = {**network.arrays, "sharpness": np.array(sharpness, np.float32)}
            network = replace(network, arrays=arrays)
            network_ranker = network.bind(graph, request.device)
            calibration, assessment = assess_and_calibrate(network_ranker, split, rng)
            predictor = replace(predictor, network=network, network_calibration=calibration)
        if fits := [fit for fit in fits if kinds.index(fit.part.kind) in kept]:
            trust = 1 if split.disjoint else UNTRUSTED
            weights = {
                kinds[column]: (trust * by_slot / (1 if column else sharpness)).tolist()
                for column, by_slot in sample.by_slot(kept, graph.schema.slots).items()
            }
            fingerprint = Fingerprint.of(request.facts if split.from_facts else graph)
            blend = Blend([fit.part for fit in fits], weights, graph.name_hashes, fingerprint)
            blended = BlendRanker(blend, graph, network_ranker)
            calibration, assessment = assess_and_calibrate(blended, split, rng)
    if fits:
        if split.from_facts and split.disjoint and not request.budget.interrupted:
            blend = replace(blend, parts=[fit.refit(request) for fit in fits])
        predictor = replace(predictor, blend=blend, blend_calibration=calibration)
    return Fitted(predictor, "MRR", result, assessment, dict(zip(kinds, sample.alone, strict=True)))


def fit_dense_part(
    request: FitRequest, split: ValidationSplit, fit: Callable[[ValidationSplit, float], PartFit]
) -> Fitted:
    """Make a model of one dense part. `fit` takes the split, and a deadline for its own work."""
    budget, cells = request.budget, len(split.graph.entities) * len(split.held_out)
    split = split.thinned(min(1, _MOST_DENSE_CELLS / cells))
    share = 0.5 if split.from_facts else 0.8  # the rest is for calibrating, and for any refit
    deadline = time.monotonic() + budget.seconds_left * share
    fits = [fit(split, deadline)]
    result = TrainingResult(stop="interrupted" if budget.interrupted else "converged")
    if time.monotonic() > deadline:
        result.stop = "time"
    split = split.thinned(plan_finishing(request, split, None, fits)[0])
    return blend_and_calibrate(request, split, None, fits, result)


def seconds_for(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began
