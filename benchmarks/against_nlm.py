"""SpaLoc against the dense NLM of the same depth, breadth and width, in one run.

It also gives the paper's Figures 4 and 5: non-zero tuples, time and memory as the tree grows.
"""

import multiprocessing
import tempfile
import threading
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from harness import Cells, parser, print_table
from networks import train_steps

import factfill
from factfill.datasets import Family, family
from factfill.kernels import kernel_threads
from factfill.models.spaloc._subgraph_task import SubgraphTask
from factfill.store import Labels
from factfill.training import Examples

KINDS = "spaloc", "nlm"
FAMILY = {"depth": 5, "breadth": 3, "width": 8, "batch": 8, "subgraph": 20}
GRAPH = {"depth": 6, "breadth": 3, "width": 64, "subgraph": 20, "tau": 3, "batch": 2}
SIZES = 25, 50, 100, 200, 2000, 20_000
LARGEST_DENSE = 200
STEPS = 40


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def inference(path: Path, people: int, threads: int) -> tuple[float, float]:
    """Milliseconds, and the megabytes that the process grows by. Needs a process to itself."""
    model, process = factfill.load(path), psutil.Process()
    model.infer(family(10).facts(), threads=threads)
    facts, done = family(people, seed=100).facts(), threading.Event()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.001):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    first = seconds(lambda: model.infer(facts, threads=threads))
    done.set()
    watcher.join()
    again = [seconds(lambda: model.infer(facts, threads=threads)) for _ in range(3 * (first < 10))]
    return 1e3 * min([first, *again]), (max(samples) - samples[0]) / 1e6


def step(options: Namespace, model: factfill.Model, tree: Family) -> float:
    """Milliseconds per training step on Grandparent, sampling and optimiser included."""
    network, rng = model.predictor.network.module(), np.random.default_rng(0)
    facts = tree.facts().aligned(network.schema)
    labels = Labels(tree.labels("grandparent").within(facts), None)
    examples = Examples.divide(facts, labels, [model.schema.ids["grandparent"]], None, rng)
    task = SubgraphTask(examples, FAMILY, False, rng)
    with kernel_threads(options.threads, dense=network.kind == "nlm"), factfill.progress.silence():
        return 1e3 * seconds(lambda: train_steps(network, task, facts, STEPS, 0.01)) / STEPS


def on_family(options: Namespace) -> dict:
    tree = family(2000)

    def fit(kind: str, target: str, steps: int) -> factfill.Model:
        run = {"steps": steps, "threads": options.threads, "quiet": True}
        return factfill.fit(tree.facts(), labels=tree.labels(target), model=kind, **FAMILY, **run)

    fresh = [fit(kind, "grandparent", 1) for kind in KINDS]
    steps = np.median([[step(options, model, tree) for model in fresh] for _ in range(3)], axis=0)
    trained = {t: fit("spaloc", t, 600) for t in ("has_sister", "grandparent", "uncle")}
    trees = [family(people, seed=100).facts() for people in SIZES]
    kept = {t: [m.density(facts)["kept"].sum() for facts in trees] for t, m in trained.items()}
    result = {"step": steps.tolist(), "kept": kept}
    with tempfile.TemporaryDirectory() as scratch:
        for model in (trained["grandparent"], fresh[1]):  # training cannot change the NLM's cost
            kind, path = model.predictor.kind, Path(scratch) / "model"
            model.save(path)
            for people in (n for n in SIZES if kind == "spaloc" or n <= LARGEST_DENSE):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    job = pool.submit(inference, path, people, options.threads)
                    result[f"{kind} {people}"] = job.result()
    return result


def on_graph(options: Namespace) -> dict:
    """Milliseconds per validation claim of fb237_v1, with gates as open as they start out."""
    folder, result = options.data / "grail" / "fb237_v1", {}
    facts = factfill.read(folder / "train.txt")
    valid = factfill.read(folder / "valid.txt").within(facts)
    claims = facts.name(valid.claims(np.random.default_rng(0).permutation(len(valid))[:200]))
    run = {"threads": options.threads, "quiet": True}
    for kind in KINDS:
        model = factfill.fit(facts, model=kind, time=0.1, **GRAPH, **run)
        best = min(seconds(lambda m=model: m.score(facts, claims, **run)) for _ in range(2))
        result[kind] = 1e3 * best / len(claims)
    return result


def main() -> None:
    options = parser(__doc__).parse_args()
    cells = Cells(options.results / "against-nlm")
    timed, graph = cells.get("family", on_family, options), cells.get("graph", on_graph, options)
    pairs = {
        "Training step, ms": timed["step"],
        "Inference on 200 people, ms": [timed[f"{kind} 200"][0] for kind in KINDS],
        "Its memory, MB": [timed[f"{kind} 200"][1] for kind in KINDS],
        "One claim of fb237_v1, ms": [graph[kind] for kind in KINDS],
    }
    rows = [[name, f"{a:.1f}", f"{b:.1f}", f"{b / a:.1f}"] for name, (a, b) in pairs.items()]
    print_table(["", *KINDS, "Ratio"], rows)
    print()
    rows = [[f"Tuples, {t}", *(f"{n:,}" for n in kept)] for t, kept in timed["kept"].items()]
    for kind in KINDS:
        for i, unit in enumerate(("ms", "MB")):
            cells = (timed.get(f"{kind} {n}") for n in SIZES)
            rows.append([f"{kind}, {unit}", *(f"{cell[i]:,.1f}" if cell else "" for cell in cells)])
    print_table(["People", *(f"{n:,}" for n in SIZES)], rows)


if __name__ == "__main__":
    main()
