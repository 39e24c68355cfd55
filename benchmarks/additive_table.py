"""Table 1 of the additive paper, with nested selection, and one relation of the full WN18RR."""

import tempfile
import time
from argparse import Namespace
from functools import partial
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np
import polars as pl
from harness import Cells, parser, print_table, run
from scipy.io import loadmat

import factfill

PAPERS = "subject,object,pair"
METHODS: dict[str, dict[str, Any]] = {
    "Least squares": {"form": "least-squares", "components": PAPERS},
    "Two-step logistic": {"form": "two-step", "components": PAPERS},
    "RESCAL": {"model": "rescal", "trials": 3},
    "Full model": {},
}
SEEDS = 10, 11, 12  # of the full model's folds; its settings were chosen with seeds below 4
PUBLISHED = {
    "kinships": (76.71, 81.06, 91.81),
    "nations": (79.00, 88.23, 68.68),
    "umls": (73.66, 83.79, 83.49),
    "nations, original tensor": (79.00, 88.23, 68.68),
    "nations, tensor and attributes": (79.00, 88.23, 68.68),
}


def load(data: Path, name: str) -> dict[str, Any]:
    if "tensor" not in name:
        return {"facts": sorted((data / "small" / name).glob("*.txt"))}
    arrays = loadmat(data / "small/tensors/dnations.mat")
    true, unknown = (
        [(f"r{k}", i, j) for i, j, k in np.argwhere(cells).tolist()]
        for cells in (arrays["R"] == 1, np.isnan(arrays["R"]))
    )
    if "attributes" in name:
        true += [(f"a{k}", i) for i, k in np.argwhere(arrays["A"] == 1).tolist()]
    read = partial(factfill.read, layout="relation-first", header=False)
    return {"facts": read(true), "unknown": read(unknown)}


def measure(data: Path, name: str, method: str) -> list[float]:
    """The mean over relations of their mean over folds, and its standard error."""
    settings = {**METHODS[method], "folds": 3 if "nations" in name else 5}
    folds = pl.concat(
        factfill.cross_validate(**load(data, name), **settings, seed=seed, threads=1, quiet=True)
        for seed in (SEEDS if method == "Full model" else [0])
    )
    means = folds.group_by("relation").mean()["average_precision"] * 100
    return [mean(means), stdev(means) / len(means) ** 0.5]


def table(options: Namespace) -> dict[str, Any]:
    began = time.perf_counter()
    jobs = {
        f"{n}: {m}": (measure, options.data, n, m) for m in reversed(METHODS) for n in PUBLISHED
    }
    with tempfile.TemporaryDirectory() as scratch:  # timed, so never resumed halfway
        cells = Cells(Path(scratch)).get_all(jobs, options.threads)
    return {"cells": cells, "seconds": time.perf_counter() - began}


def one_relation(options: Namespace) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        facts, model = options.data / "transductive/WN18RR/train.txt", Path(scratch) / "model"
        return run(
            "-m",
            "factfill",
            "fit",
            facts,
            "-o",
            model,
            "--model",
            "additive",
            "--target",
            "_hypernym",
        )


def main() -> None:
    options = parser(__doc__).parse_args()
    cells = Cells(options.results / "additive")
    result, rows = cells.get("table", table, options), []
    for name, published in PUBLISHED.items():
        found = ["{:.1f} ± {:.1f}".format(*result["cells"][f"{name}: {m}"]) for m in METHODS]
        rows.append(
            [name, *(f"{x} ({y:.2f})" for x, y in zip(found, published, strict=False)), found[-1]]
        )
    print_table(["Data", *METHODS], rows)
    print(f"\nThe table took {result['seconds']:.0f} s.")
    print(
        "The largest relation of WN18RR: {:.1f} s, {:.0f} MB.".format(
            *cells.get("WN18RR", one_relation, options)
        )
    )


if __name__ == "__main__":
    main()
