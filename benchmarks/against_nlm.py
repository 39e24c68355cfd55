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
import torch
from harness import Cells, parser, print_table

import factfill
from factfill.datasets import family
from factfill.kernels import kernel_threads
from factfill.models import SubgraphRanker

KINDS = "spaloc", "nlm"
FAMILY = {"depth": 5, "breadth": 3, "width": 8, "batch": 8, "subgraph": 20}
GRAPH = {"depth": 6, "breadth": 3, "width": 64, "subgraph": 20, "tau": 3, "batch": 2}
SIZES = 25, 50, 100, 200, 2000, 20_000
LARGEST_DENSE = 200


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
    again = [seconds(lambda: model.infer(facts, threads=threads)) for _ in range(3 * (first < 1))]
    return 1e3 * min([first, *again]), (max(samples) - samples[0]) / 1e6


def on_family(options: Namespace, target: str) -> dict:
    """A step's time is the difference between two fits, so that it leaves validation out."""
    tree, result = family(2000), {}
    facts, labels = tree.facts(), tree.labels(target)

    def fit(kind: str, steps: int) -> factfill.Model:
        run = {"threads": options.threads, "quiet": True}
        return factfill.fit(facts, labels=labels, model=kind, steps=steps, **FAMILY, **run)

    with tempfile.TemporaryDirectory() as scratch:
        for kind in KINDS if target == "grandparent" else KINDS[:1]:
            path = Path(scratch) / kind
            fit(kind, 600 if kind == "spaloc" else 1).save(path)  # the NLM's cost is fixed
            if target == "grandparent":
                step = (seconds(lambda k=kind: fit(k, 81)) - seconds(lambda k=kind: fit(k, 1))) / 80
                result[f"{kind} step"] = 1e3 * step
                for people in (n for n in SIZES if kind == "spaloc" or n <= LARGEST_DENSE):
                    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                        job = pool.submit(inference, path, people, options.threads)
                        result[f"{kind} {people}"] = job.result()
        model = factfill.load(Path(scratch) / "spaloc")
    result["kept"] = [model.density(family(n, seed=100).facts())["kept"].sum() for n in SIZES]
    return result


def on_graph(options: Namespace) -> dict:
    """Milliseconds per validation claim of fb237_v1, with gates as open as they start out."""
    folder, result = options.data / "grail" / "fb237_v1", {}
    facts = factfill.read(folder / "train.txt")
    valid = factfill.read(folder / "valid.txt").within(facts)
    claims = valid.claims(np.random.default_rng(0).permutation(len(valid))[:200])
    for kind in KINDS:
        model = factfill.fit(facts, model=kind, time=0.1, quiet=True, **GRAPH)
        ranker = SubgraphRanker(model.network, facts)
        with kernel_threads(options.threads):
            torch.set_num_threads(options.threads)
            result[kind] = (
                min(seconds(lambda r=ranker: r.score(claims)) for _ in range(2)) * 1e3 / 200
            )
    return result


def measure(options: Namespace) -> dict:
    result = {t: on_family(options, t) for t in ("has_sister", "grandparent", "uncle")}
    return {**result, "graph": on_graph(options)}


def main() -> None:
    options = parser(__doc__).parse_args()
    found = Cells(options.results / "against-nlm").get("all", measure, options)
    graph, timed = found.pop("graph"), found["grandparent"]
    pairs = {
        "Training step, ms": [timed[f"{kind} step"] for kind in KINDS],
        "Inference on 200 people, ms": [timed[f"{kind} 200"][0] for kind in KINDS],
        "Its memory, MB": [timed[f"{kind} 200"][1] for kind in KINDS],
        "One claim of fb237_v1, ms": [graph[kind] for kind in KINDS],
    }
    rows = [[name, f"{a:.1f}", f"{b:.1f}", f"{b / a:.1f}"] for name, (a, b) in pairs.items()]
    print_table(["", *KINDS, "Ratio"], rows)
    print()
    rows = [[f"Non-zero tuples, {t}", *(f"{n:,}" for n in found[t]["kept"])] for t in found]
    for kind in KINDS:
        for i, unit in enumerate(("ms", "MB")):
            cells = (timed.get(f"{kind} {n}") for n in SIZES)
            rows.append([f"{kind}, {unit}", *(f"{cell[i]:,.0f}" if cell else "" for cell in cells)])
    print_table(["People", *(f"{n:,}" for n in SIZES)], rows)


if __name__ == "__main__":
    main()
