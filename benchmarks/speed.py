"""Queries and training steps on fb237_v1, side by side with two plain PyTorch networks."""

import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import Cells, parser, print_table, run
from networks import ranker_of, train_steps
from whole_graph import WholeGraphNetwork

import factfill
from factfill.evaluation import HeldOut
from factfill.kernels import kernel_threads
from factfill.models import AnchoredNetwork, CountedNetwork
from factfill.models.anchored._ranking_task import BATCH, RankingTask
from factfill.models.pretrained._counts import Folds
from factfill.models.pretrained.learn import TuningTask

Timer = Callable[[], float]
"""Does some work, and returns its milliseconds per query."""


def timed(queries: int, work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1e3 / queries


def anchored(
    path: Path, facts: factfill.Facts, valid: HeldOut, backend: str, threads: int
) -> list[Timer]:
    """A query includes its filtered rank, and a step its sampling and its optimiser."""
    task = RankingTask(facts, np.arange(len(facts)), valid, 0, np.random.default_rng(0))
    steps = 40 if backend == "auto" else 4

    def timer(training: bool) -> float:
        network = AnchoredNetwork.restore(factfill.load(path).parts["anchored"])
        network.backend = backend
        with kernel_threads(threads, dense=backend == "reference"):
            if not training:
                return timed(len(valid), lambda: valid.ranks(ranker_of(network, facts)))
            return timed(steps * BATCH, lambda: train_steps(network, task, facts, steps, 1e-3))

    return [lambda: timer(False), lambda: timer(True)]


def pretrained(facts: factfill.Facts, valid: HeldOut, threads: int, warm: bool) -> list[Timer]:
    """Unless it is `warm`, a query includes its share of counting and encoding its slot."""
    part = factfill.pretrained().parts["pretrained"]
    kept, rng = part.bind(facts), np.random.default_rng(0)
    task = TuningTask(Folds(facts), facts, np.arange(len(facts)), valid, 0, rng)

    def timer(training: bool) -> float:
        network, asked, loss = CountedNetwork.restore(part, facts.schema), [], CountedNetwork.loss

        def counting(*given: Any) -> torch.Tensor:
            asked.append(len(given[1].slot))
            return loss(network, *given)

        network.loss = counting
        with kernel_threads(threads):
            if not training:
                return timed(len(valid), lambda: valid.ranks(kept if warm else part.bind(facts)))
            return timed(1, lambda: train_steps(network, task, facts, 20, 1e-3)) / sum(asked)

    return [lambda: timer(False), lambda: timer(True)]


def whole_graph(facts: factfill.Facts, valid: HeldOut, threads: int) -> list[Timer]:
    """The forward pass alone, and a step without hiding facts, at the best of three batch sizes."""
    network = WholeGraphNetwork(facts.schema.slots)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)

    def work(size: int, training: bool) -> None:
        for first in range(0, 32, size):
            queries = valid.queries.take(slice(first, first + size))
            with torch.set_grad_enabled(training):
                logits = network(facts, queries)
            if training:
                answers = torch.tensor(queries.answers(facts.schema)).long()
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(logits, answers).backward()
                optimiser.step()

    def timer(training: bool) -> float:
        torch.set_num_threads(threads)
        return min(timed(32, lambda size=size: work(size, training)) for size in (4, 8, 32))

    return [lambda: timer(False), lambda: timer(True)]


def measure(options: Namespace) -> dict:
    """Everything in one run, taking turns, so that the ratios share the machine's mood."""
    folder, threads = options.data / "grail" / "fb237_v1", options.threads
    given = folder / "train.txt"
    facts = factfill.read(given)
    valid = HeldOut.prepare(facts, factfill.read(folder / "valid.txt"))
    with tempfile.TemporaryDirectory() as scratch, factfill.progress.silence():
        path = Path(scratch) / "model"
        fitting = "--model", "anchored", "--quiet", "--threads", threads
        _, peak = run("-m", "factfill", "fit", given, "-o", path, *fitting)
        timers = {
            "`anchored`": anchored(path, facts, valid, "auto", threads),
            "`anchored`, one thread": anchored(path, facts, valid, "auto", 1),
            "`pretrained`": pretrained(facts, valid, threads, warm=False),
            "`pretrained`, slots asked before": pretrained(facts, valid, threads, warm=True),
            "The PyTorch reference of `anchored`": anchored(
                path, facts, valid, "reference", threads
            ),
            "Whole-graph network": whole_graph(facts, valid, threads),
        }
        rounds = [[[timer() for timer in pair] for pair in timers.values()] for _ in range(6)]
    times = dict(zip(timers, np.median(rounds[1:], axis=0).tolist(), strict=True))
    return {"ms": times, "peak": peak}


def main() -> None:
    options = parser(__doc__).parse_args()
    result = Cells(options.results / "speed").get("fb237_v1", measure, options)
    query, step = result["ms"]["`anchored`"]
    print_table(
        ["", "Query, ms", "Ratio", "Training, ms per query", "Ratio"],
        [
            [name, f"{q:.3f}", f"{q / query:.1f}", f"{s:.3f}", f"{s / step:.1f}"]
            for name, (q, s) in result["ms"].items()
        ],
    )
    print(f"\nPeak memory of `fit`: {result['peak']:.0f} MB.")


if __name__ == "__main__":
    main()
