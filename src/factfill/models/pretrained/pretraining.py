"""Making the weights that ship with factfill. `benchmarks/pretrain.py` calls this."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...engines import UniversalPredictor
from ...evaluation import HeldOut, RankedQueries
from ...inference import ConstrainedRanker, Part, QueryCalibration
from ...kernels.anchored import Contrast
from ...sampling import make_batch
from ...store import Facts, Lists
from ...training import (
    MOST_DEPTH,
    CalibrationData,
    FitRequest,
    Schedule,
    ValidationSplit,
    one_fact,
    train,
)
from ..anchored.settings import AnchoredShape
from ._episodes import Episode, draw_episode, draw_part
from .network import CountedNetwork

_POOL = 24  # episodes that a step draws from, so that one graph does not pull it aside
_RENEWAL = 8  # steps for each new episode; its counts then serve about fifty batches
_SLOTS, _QUERIES = 6, 32  # in a step, and at most for each slot; a kernel call takes one slot
_RATE, _DECAY = 0.0015, 0.03  # AdamW's; higher ones, and smaller batches, validated worse
_VALIDATED = 200  # queries of each validation episode
_CALIBRATED = 0.1  # the share of a graph's usual calibration work; many graphs make up for it
_MISSING_SHARE = 0.1  # as `fit` assumes by default


class EpisodeTask:
    """Ranking held-out facts, on one graph after another."""

    metric = "MRR"

    def __init__(
        self, graphs: Sequence[Facts], validation: list[Episode], rng: np.random.Generator
    ) -> None:
        self._graphs, self._validation, self._rng = graphs, validation, rng
        self._pool, self._steps = deque((draw_episode(graphs, rng) for _ in range(_POOL)), _POOL), 0

    def loss(self, network: CountedNetwork) -> Tensor:
        self._steps += 1
        if self._steps % _RENEWAL == 0:
            self._pool.append(draw_episode(self._graphs, self._rng))
        losses = []
        for i in self._rng.choice(_POOL, _SLOTS, replace=False):
            episode = self._pool[i]
            queries = episode.draw(_QUERIES, self._rng)
            negatives, log_weight = episode.negatives.draw(self._rng)
            listed = Lists.shared(len(queries.slot), negatives)
            batch = make_batch(episode.whole.schema, queries, candidates=listed)
            loss = network.loss(
                episode.counts, batch, Contrast(episode.whole.answers(queries), log_weight)
            )
            losses.append(loss * math.sqrt(len(queries.slot) / _QUERIES))  # a lone query is noisy
        return torch.stack(losses).mean()

    def validate(self, network: CountedNetwork) -> float:
        part, results = network.part(), []
        for episode in self._validation:
            queries, given = episode.queries, episode.counts.facts
            queries = queries.take(slice(0, None, len(queries.slot) // _VALIDATED + 1))
            held_out = HeldOut(
                queries, episode.whole.answers(queries), Lists.shared(len(queries.slot))
            )
            results.append(held_out.mrr(part.bind(given)))
        return float(np.mean(results))


def pretrain(
    training: Sequence[Facts],
    validation: Sequence[Facts],
    steps: int,
    episodes: int = 80,
    seed: int = 0,
) -> tuple[UniversalPredictor, dict[str, Any]]:
    """Train the network, and then calibrate it on so many parts of both lists of graphs.

    Generated graphs join both lists for training. Calibrating on them too made the probabilities
    on real graphs too low.
    """
    rng = np.random.default_rng(seed)
    request = FitRequest("pretrained", one_fact(), np.arange(1), {}, rng)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = CountedNetwork(AnchoredShape(depth=MOST_DEPTH))
    held = [draw_episode(validation, rng) for _ in range(episodes // 2)]
    task = EpisodeTask(training, held, rng)
    schedule = Schedule(steps // 8 + 1, steps, _RATE, _DECAY, averaged=0.12, label="Pre-training")
    result = train(network, task, schedule, request.limited(steps=steps))
    part = network.part()
    graphs = (draw_part([*training, *validation], rng) for _ in range(episodes))
    calibration = _calibrate(part, graphs, request)
    summary = {
        **asdict(result),
        "metric": "MRR",
        "missing_share": _MISSING_SHARE,
    }
    return UniversalPredictor((), _MISSING_SHARE, None, part, calibration), summary


def _calibrate(part: Part, graphs: Iterable[Facts], request: FitRequest) -> QueryCalibration:
    """One calibration for all graphs. Each holds out about as many facts as it is taken to lack."""
    parts, shares = [], []
    for facts in graphs:
        every = replace(request, facts=facts, relations=np.flatnonzero(facts.sizes))
        if (split := ValidationSplit.of(every, None, _MISSING_SHARE).thinned(_CALIBRATED)).disjoint:
            ranker = ConstrainedRanker(part.bind(split.graph), split.constraints)
            parts.append(
                CalibrationData.of(
                    ranker, RankedQueries.of(ranker, split.held_out), split, request.rng
                )
            )
            shares.append(split.known_share)
    return CalibrationData(*map(np.concatenate, zip(*parts, strict=True))).fit(
        float(np.median(shares))
    )
