"""Filtered MRR on the nine GraIL splits, whose test graphs have only unseen entities."""

import time
from argparse import Namespace
from statistics import mean
from typing import Any

from harness import GRAIL, Cells, parser, print_table

import factfill


def measure(options: Namespace, cells: Cells, split: str, adapted: bool) -> dict[str, Any]:
    old, new = options.data / "grail" / split, options.data / "grail" / f"{split}_ind"
    path = cells.folder / f"{split}.model"
    common: dict[str, Any] = {"seed": options.seed, "threads": options.threads, "quiet": True}
    began = time.perf_counter()
    if adapted:
        model = factfill.fit(new / "train.txt", start=path, time=120, **common)
    else:
        model = factfill.fit(old / "train.txt", valid=old / "valid.txt", time=300, **common)
        model.save(path)
    seconds = time.perf_counter() - began
    result = model.evaluate(new / "train.txt", [new / "valid.txt", new / "test.txt"], quiet=True)
    figures = {name: result[name] for name in ("mrr", "hits@1", "hits@10")}
    return {**figures, "seconds": seconds, "validation": model.summary["best"]}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--splits", nargs="+", default=GRAIL)
    options = arguments.parse_args()
    cells = Cells(options.results / f"grail-seed{options.seed}")
    table = {}
    for split in options.splits:
        plain = cells.get(split, measure, options, cells, split, False)
        adapted = cells.get(f"{split}-adapted", measure, options, cells, split, True)
        table[split] = [plain[name] for name in ("mrr", "hits@1", "hits@10", "seconds")]
        table[split] += [adapted["mrr"], adapted["seconds"]]
    table["Mean"] = [mean(column) for column in zip(*table.values(), strict=True)]
    forms = ".3f", ".3f", ".3f", ".0f", ".3f", ".0f"
    print_table(
        ["Split", "MRR", "Hits@1", "Hits@10", "Fit, s", "Adapted MRR", "Further fit, s"],
        [[split, *map(format, values, forms)] for split, values in table.items()],
    )


if __name__ == "__main__":
    main()
