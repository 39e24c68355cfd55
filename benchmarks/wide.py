"""Filtered MRR over all positions, on facts of more than two arguments."""

import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from harness import Cells, parser, print_table

import factfill

GRAPHS = "JF-IND", "WP-IND", "FB-AUTO", "JF17K-3"


def read(path: Path) -> factfill.Facts:
    """FB-AUTO's train.txt ends in a stray word, which `factfill.read` would refuse."""
    rows = (line.split("\t") for line in path.read_text("utf-8").splitlines())
    return factfill.read([row for row in rows if len(row) > 1], layout="relation-first")


def measure(options: Namespace, graph: str) -> dict[str, Any]:
    folder, run = options.data / "nary" / graph, {"threads": options.threads, "quiet": True}
    train, valid, test = (read(folder / f"{part}.txt") for part in ("train", "valid", "test"))
    unseen, began = graph.endswith("IND"), time.perf_counter()
    # The validation facts of the IND sets are about the unseen entities, so they only filter.
    model = factfill.fit(train, valid=None if unseen else valid, time=options.time, **run)
    seconds, given = (
        time.perf_counter() - began,
        [train, read(folder / "aux.txt")] if unseen else train,
    )
    result = model.evaluate(given, test, known=valid, **run)
    return {**result, "seconds": seconds, "threads": options.threads, "parts": list(model.parts)}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--time", type=float, default=600)
    arguments.add_argument("--graphs", nargs="+", default=GRAPHS)
    options = arguments.parse_args()
    found = {g: Cells(options.results / "wide").get(g, measure, options, g) for g in options.graphs}
    figures = "mrr", "hits@1", "hits@10", "calibration_error"
    print_table(
        [
            "Graph",
            "MRR",
            "Hits@1",
            "Hits@10",
            "Calibration error",
            "Fit, s x threads",
            "auto chose",
        ],
        [
            [
                g,
                *(f"{x[name]:.3f}" for name in figures),
                f"{x['seconds']:.0f} x {x['threads']}",
                " + ".join(x["parts"]),
            ]
            for g, x in found.items()
        ],
    )


if __name__ == "__main__":
    main()
