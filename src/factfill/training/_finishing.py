"""The end of a fit to incomplete facts: the blend, the calibration, and the time they need."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..engines import RankingPredictor
from ..evaluation import HeldOut
from ..inference import UNTRUSTED, Blend, BlendRanker, DensePart, Part, Ranker
from ..progress import silence
from ..store import Facts, Fingerprint
from ._blending import BlendSample
from ._checking import Checker
from ._request import FitRequest, Fitted, TrainingResult
from ._validation_split import ValidationSplit

FINISHING_SHARE = 1 / 7
"""The most of a time limit that goes to calibration."""
_FIT_SECONDS, _REGRESSION_SECONDS = 0.1, 3e-5
"""About what the regressions of one calibration take at the least, and for each query."""
_MOST_DENSE_CELLS = 1 << 24  # logits in one pass of calibrating a lone part: under a second
_FITTING_SHARE = {False: 0.8, True: 0.5}  # of the time, by whether a second fit has to follow


@dataclass
class PartFit:
    """A dense part that was fitted without the held-out facts."""

    part: DensePart
    refit_seconds: float = 0.0  # about what `refit` will take

    def refit(self, request: FitRequest) -> DensePart:
        """The part for all of the request's facts. By default it stays as it is."""
        return self.part


def plan_finishing(
    request: FitRequest,
    split: ValidationSplit,
    network: Part | None,
    fits: list[PartFit],
) -> tuple[float, float]:
    """The share of the held-out data that the last stage can afford, and its seconds."""
    if request.budget.deadline == math.inf:
        return 1.0, 0.0
    graph, trial, queries = split.graph, split.held_out.take(slice(32)), split.held_out
    graph.answers(trial.queries)  # builds an index, which is not what is being timed
    rankers = _rankers(request, graph, network, fits)
    # The first pass computes backgrounds. The last has more queries of the same slots.
    passes = trial, trial, trial.take(np.tile(np.arange(len(trial)), 3))
    cold, warm, long = (seconds_for(partial(_rank, each, rankers)) for each in passes)
    per_query = max(long - warm, warm / 8) / (2 * len(trial))
    per_query += _REGRESSION_SECONDS
    per_slot = max(0, cold - per_query * len(trial)) / len(set(trial.queries.slot))
    rounds = bool(network) + bool(fits)
    count = sum(split.work)
    cost = rounds * (per_query * count + 2 * per_slot * len(set(queries.queries.slot)))
    refits = sum(each.refit_seconds for each in fits) * split.missing.returned
    left = max(0, request.budget.seconds_left - refits)
    reserve = min(cost, left * (FINISHING_SHARE if network else 1))
    return reserve / cost, reserve + refits + rounds * _FIT_SECONDS


def _rankers(
    request: FitRequest, graph: Facts, network: Part | None, fits: list[PartFit]
) -> list[Ranker]:
    """Each part alone, the network first."""
    parts = [*filter(None, [network]), *(fit.part for fit in fits)]
    return [part.bind(graph, request.device) for part in parts]


def _rank(trial: HeldOut, rankers: list[Ranker]) -> None:
    with silence():
        for ranker in rankers:
            trial.ranks(ranker)


def blend_and_calibrate(
    request: FitRequest,
    split: ValidationSplit,
    network: Part | None,
    fits: list[PartFit],
    result: TrainingResult,
) -> Fitted:
    """Weight the parts, calibrate, and give the held-out facts back to the parts that are kept.

    The network has to multiply its logits by its array `sharpness`, which is fitted here.
    """
    graph, checker = split.graph, Checker(split, request.rng)
    kinds = [part.kind for part in filter(None, [network, *(fit.part for fit in fits)])]
    predictor = RankingPredictor(request.target_names, split.missing_share, split.statistics)
    with silence():
        rankers = _rankers(request, graph, network, fits)
        sample = BlendSample.hold(rankers, split.held_out, request.rng)
        kept, network_ranker, sharpness = sample.select(), None, 1.0
        if network:
            sharpness = sample.fit([0])[0][0] if split.apart else UNTRUSTED
            arrays = {**network.arrays, "sharpness": np.array(sharpness, np.float32)}
            network = replace(network, arrays=arrays)
            network_ranker = network.bind(graph, request.device)
            calibration, assessment = checker.check(network_ranker)
            predictor = replace(predictor, network=network, network_calibration=calibration)
        if fits := [fit for fit in fits if kinds.index(fit.part.kind) in kept]:
            trust = 1 if split.apart else UNTRUSTED
            weights = {
                kinds[column]: (trust * by_slot / (1 if column else sharpness)).tolist()
                for column, by_slot in sample.by_slot(kept, graph.schema.slots).items()
            }
            fingerprint = Fingerprint.of(request.facts if split.missing.returned else graph)
            blend = Blend([fit.part for fit in fits], weights, graph.name_hashes, fingerprint)
            calibration, assessment = checker.check(BlendRanker(blend, graph, network_ranker))
    if fits:
        if split.missing.returned and split.apart and not request.budget.interrupted:
            blend = replace(blend, parts=[fit.refit(request) for fit in fits])
        predictor = replace(predictor, blend=blend, blend_calibration=calibration)
    return Fitted(predictor, "MRR", result, assessment, dict(zip(kinds, sample.alone, strict=True)))


def fit_dense_part(
    request: FitRequest, split: ValidationSplit, fit: Callable[[ValidationSplit, float], PartFit]
) -> Fitted:
    """Make a model of one dense part. `fit` takes the split, and a deadline for its own work."""
    budget, cells = request.budget, len(split.graph.entities) * len(split.held_out)
    split = split.thinned(min(1, _MOST_DENSE_CELLS / cells))
    deadline = time.monotonic() + budget.seconds_left * _FITTING_SHARE[split.missing.returned]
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
