"""Queries, training steps and short fits on a GPU, beside the same machine's CPU."""

import copy
import time
from argparse import Namespace
from functools import partial

import numpy as np
import torch
from harness import Cells, parser, print_table
from networks import ranker_of, train_steps

import factfill
from factfill import Facts, datasets
from factfill.evaluation import HeldOut
from factfill.kernels import kernel_threads
from factfill.models import AnchoredNetwork
from factfill.models.anchored._ranking_task import RankingTask
from factfill.models.anchored._shape import choose_shape

GRAPHS = "grail/fb237_v1", "transductive/FB15k-237", "nary/JF17K-3"
QUERIES, STEPS, FIRST_STEPS, ROUNDS = 4096, 20, 100, 3
PEOPLE, FIT_STEPS = 100, 100


def measure(options: Namespace, graph: str) -> dict[str, list[float]]:
    """Milliseconds for a query, with its filtered rank, and for a step, with its sampling."""
    layout = {"layout": "relation-first"} if graph.startswith("nary") else {}
    facts, valid = (
        factfill.read(next((options.data / graph).glob(f"{part}.txt*")), **layout)
        for part in ("train", "valid")
    )
    valid = HeldOut.prepare(facts, valid).take(slice(QUERIES))
    task = RankingTask(facts, np.arange(len(facts)), valid, 0, np.random.default_rng(0))

    def learn(network: AnchoredNetwork, steps: int) -> None:
        train_steps(network, task, facts, steps, 0.007)

    def rank(network: AnchoredNetwork) -> None:
        valid.ranks(ranker_of(network, facts))

    torch.manual_seed(0)
    trained = AnchoredNetwork(facts.schema, choose_shape(facts, valid, {}))
    with kernel_threads(None):
        learn(trained, FIRST_STEPS)  # the work depends on the gates

    def timed(device: str, backend: str, threads: int) -> list[float]:
        network, times = copy.deepcopy(trained).to(device), []
        network.backend = backend
        for work, count in ((rank, len(valid)), (partial(learn, steps=STEPS), STEPS)):
            with kernel_threads(threads):
                began = time.perf_counter()
                work(network)
                torch.cuda.synchronize()
                times.append((time.perf_counter() - began) * 1e3 / count)
        return times

    ways = {
        "Triton": ("cuda", "auto", options.threads),
        "Reference on the GPU": ("cuda", "reference", options.threads),
        **{f"CPU, {n} threads": ("cpu", "auto", n) for n in (2, options.threads)},
    }
    rounds = [[timed(*way) for way in ways.values()] for _ in range(1 + ROUNDS)]
    return dict(zip(ways, np.median(rounds[1:], axis=0).tolist(), strict=True))


def fit_labels(kind: str, threads: int) -> list[float]:
    """Seconds for a short fit to the uncles of a family, on the GPU and on the CPU."""
    family = datasets.family(PEOPLE, seed=0)
    facts = Facts.from_rows(family.rows("father", "mother", "son", "daughter"))
    options = {"model": kind, "labels": Facts.from_rows(family.rows("uncle")), "threads": threads}

    def timed(device: str, steps: int) -> float:
        began = time.perf_counter()
        factfill.fit(facts, steps=steps, device=device, quiet=True, **options)
        return time.perf_counter() - began

    # The first of each two compiles.
    return [[timed(device, n) for n in (5, FIT_STEPS)][1] for device in ("cuda", "cpu")]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--graphs", nargs="+", default=GRAPHS)
    arguments.set_defaults(threads=torch.get_num_threads())
    options, rows = arguments.parse_args(), []
    cells = Cells(options.results / "gpu")
    for graph in options.graphs:
        name = graph.split("/")[-1]
        with factfill.progress.silence():
            times = cells.get(name, measure, options, graph)
        query, step = times["Triton"]
        rows += [
            [name, way, f"{q:.3f}", f"{q / query:.1f}", f"{s:.1f}", f"{s / step:.1f}"]
            for way, (q, s) in times.items()
        ]
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print_table(["Graph", "", "Query, ms", "Ratio", "Step, ms", "Ratio"], rows)
    kinds = "anchored", "spaloc", "nlm"
    fits = {kind: cells.get(kind, fit_labels, kind, options.threads) for kind in kinds}
    print()
    print_table(
        ["With labels", "GPU, s", "CPU, s"],
        [[kind, *(f"{each:.1f}" for each in seconds)] for kind, seconds in fits.items()],
    )


if __name__ == "__main__":
    main()
