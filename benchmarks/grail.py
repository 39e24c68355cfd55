"""Filtered MRR on the nine GraIL splits, whose test graphs have only unseen entities."""

import time
from argparse import Namespace
from pathlib import Path
from statistics import mean
from typing import Any

from harness import GRAIL, Cells, parser, print_table

import factfill


def cells_for(options: Namespace) -> Cells:
    return Cells(options.results / f"grail-seed{options.seed}")


def timed_fit(options: Namespace, path: Path, facts: Path, settings: dict[str, Any]) -> float:
    began = time.process_time()
    model = factfill.fit(facts, seed=options.seed, threads=options.threads, quiet=True, **settings)
    model.save(path)
    return time.process_time() - began


def fitted(options: Namespace, split: str, adapted: bool = False) -> tuple[factfill.Model, float]:
    """The default model of a split, and the CPU seconds that it took. It is fitted only once."""
    old, new = options.data / "grail" / split, options.data / "grail" / f"{split}_ind"
    name, facts, settings = (
        split,
        old / "train.txt",
        {"valid": old / "valid.txt", "time": 600 / options.threads},
    )
    if adapted:
        name, facts = f"{split}-adapted", new / "train.txt"
        settings = {"start": fitted(options, split)[0], "time": 240 / options.threads}
    cells = cells_for(options)
    path = cells.folder / f"{name}.model"
    seconds = cells.get(f"{name}-seconds", timed_fit, options, path, facts, settings)
    return factfill.load(path), seconds


def measure(options: Namespace, split: str, adapted: bool) -> dict[str, Any]:
    new = options.data / "grail" / f"{split}_ind"
    model, seconds = fitted(options, split, adapted)
    result = model.evaluate(new / "train.txt", [new / "valid.txt", new / "test.txt"], quiet=True)
    figures = {name: result[name] for name in ("mrr", "hits@1", "hits@10", "calibration_error")}
    return {**figures, "seconds": seconds, "validation": model.summary["best"]}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--splits", nargs="+", default=GRAIL)
    options = arguments.parse_args()
    cells = cells_for(options)
    table = {}
    for split in options.splits:
        plain = cells.get(split, measure, options, split, False)
        adapted = cells.get(f"{split}-adapted", measure, options, split, True)
        table[split] = [
            plain[name] for name in ("mrr", "hits@1", "hits@10", "calibration_error", "seconds")
        ]
        table[split] += [adapted["mrr"], adapted["seconds"]]
    table["Mean"] = [mean(column) for column in zip(*table.values(), strict=True)]
    forms = ".3f", ".3f", ".3f", ".3f", ".0f", ".3f", ".0f"
    print_table(
        [
            "Split",
            "MRR",
            "Hits@1",
            "Hits@10",
            "Calibration error",
            "Fit, CPU s",
            "Adapted MRR",
            "Further fit, CPU s",
        ],
        [[split, *map(format, values, forms)] for split, values in table.items()],
    )


if __name__ == "__main__":
    main()
