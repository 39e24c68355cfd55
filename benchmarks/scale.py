"""One and ten million facts with power-law degrees: reading, a fit, a step and a query."""

import tempfile
import time
from argparse import Namespace
from pathlib import Path
from statistics import median

import numpy as np
from harness import Cells, parser, print_table, run
from skewed import write_skewed

import factfill
from factfill.evaluation import HeldOut
from factfill.io import format_query
from factfill.kernels import kernel_threads
from factfill.models import AnchoredNetwork
from factfill.models.anchored._ranking_task import RankingTask

SIZES = 10**6, 10**7
QUERIES = 2000


def commands(path: Path) -> dict[str, tuple[float, float]]:
    read = f"import factfill; factfill.read({str(path)!r}).graph"
    return {
        "Read and index": run("-c", read),
        "`inspect`": run("-m", "factfill", "inspect", path),
        "`split`": run("-m", "factfill", "split", path, "-o", path.parent / "parts", "--quiet"),
    }


def fit(options: Namespace, path: Path, model: Path) -> tuple[float, float]:
    limits = "--time", options.time, "--threads", 1
    return run("-m", "factfill", "fit", path, "-o", model, "--model", "anchored", *limits)


def inner_loops(options: Namespace, path: Path, model_path: Path) -> dict[str, float]:
    """Milliseconds per query. Each round has other queries, and the first builds the caches."""
    facts, model, rng = factfill.read(path), factfill.load(model_path), np.random.default_rng(0)
    rows = facts.name(facts.claims(rng.integers(len(facts), size=6 * QUERIES))).iter_rows()
    asked = (
        format_query(r, [x, None] if i % 2 else [None, y]) for i, (r, (x, y)) in enumerate(rows)
    )
    queries, ranking, steps = list(dict.fromkeys(asked)), [], []
    for first in range(0, 4 * QUERIES, QUERIES):
        began = time.perf_counter()
        model.predict(facts, queries[first : first + QUERIES], threads=options.threads, quiet=True)
        ranking.append((time.perf_counter() - began) / QUERIES)
    nothing = HeldOut.prepare(facts, facts.subset(np.arange(len(facts)) == 0))
    task = RankingTask(facts, np.arange(len(facts)), nothing, 0, rng)
    network = AnchoredNetwork.restore(model.parts["anchored"]).train()
    with kernel_threads(options.threads):
        for _ in range(40):
            began = time.perf_counter()
            task.loss(network).backward()
            steps.append(time.perf_counter() - began)
    return {
        "query": 1e3 * median(ranking[1:]),
        "step": 1e3 * median(steps),
        "hub": int(facts.degree.max()),
    }


def main() -> None:
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--time", type=float, default=300, help="of the fit to ten million")
    options = arguments.parse_args()
    cells = Cells(options.results / "scale")
    with tempfile.TemporaryDirectory() as scratch:
        paths, model = [Path(scratch, f"{size}.tsv") for size in SIZES], cells.folder / "model"
        for path, size in zip(paths, SIZES, strict=True):
            write_skewed(path, size)
        timed = [cells.get(f"commands-{path.stem}", commands, path) for path in paths]
        cost = cells.get("fit", fit, options, paths[1], model)
        loops = [
            cells.get(f"loops-{path.stem}", inner_loops, options, path, model) for path in paths
        ]
    rows = [
        [name, *("{:.1f} s, {:,.0f} MB".format(*each[name]) for each in timed)] for name in timed[0]
    ]
    rows.append(
        [f"`fit --time {options.time:.0f} --threads 1`", "", "{:.0f} s, {:,.0f} MB".format(*cost)]
    )
    rows.append(["A query of `predict`", *(f"{each['query']:.2f} ms" for each in loops)])
    rows.append(["A training step", *(f"{each['step']:.1f} ms" for each in loops)])
    rows.append(["The largest hub", *(f"{each['hub']:,} facts" for each in loops)])
    print_table(["", *(f"{size:,} facts" for size in SIZES)], rows)


if __name__ == "__main__":
    main()
