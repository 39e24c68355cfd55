"""The pre-trained network on graphs that it has never seen, without training and with a little."""

from argparse import Namespace
from pathlib import Path
from statistics import mean
from typing import Any

from harness import GRAIL, Cells, parser, print_table
from wide import read as read_wide

import factfill

INGRAM = [
    *("FB-25", "FB-50", "FB-100", "WK-50", "WK-75", "WK-100"),
    *("NL-0", "NL-25", "NL-75", "NL-100"),
]
GROUPS = {
    "ingram": INGRAM,
    "grail": GRAIL,
    "small": ["kinships", "umls", "nations"],
    "nary": ["JF-IND", "WP-IND"],
}
SECONDS = 30
COLUMNS = {
    "mrr": "MRR",
    "hits@1": "Hits@1",
    "hits@10": "Hits@10",
    "own": "Its own check",
    "calibration_error": "Calibration error",
    "told": "With the true missing share",
    "calibration_error_baseline": "By chance",
}


def files(data: Path, group: str, graph: str) -> tuple[Any, Any, Any]:
    """The facts to reason over, those to rank, and those that only filter the ranks."""
    folder = data / group / (f"{graph}_ind" if group == "grail" else graph)
    train, valid, test = (folder / f"{part}.txt" for part in ("train", "valid", "test"))
    if group == "grail":
        return train, [valid, test], None
    if group == "nary":
        return [read_wide(train), read_wide(folder / "aux.txt")], read_wide(test), read_wide(valid)
    return folder / "msg.txt" if group == "ingram" else train, test, valid


def measure(options: Namespace, group: str, graph: str, fitted: bool) -> dict[str, Any]:
    given, test, known = files(options.data, group, graph)
    run = {"threads": options.threads, "quiet": True}
    model = factfill.fit(given, time=SECONDS, **run) if fitted else factfill.pretrained()
    reasoner = model.bind(given, **run)
    result = reasoner.evaluate(test, known=known)
    figures = {name: result[name] for name in COLUMNS if name in result}
    if not fitted:
        missing = len(factfill.read(*filter(None, [test, known])))
        told = factfill.pretrained(missing_share=missing / (missing + len(reasoner.facts)))
        figures["told"] = told.evaluate(given, test, known=known, **run)["calibration_error"]
    return figures | {"own": reasoner.summary["best"], "parts": [*model.parts]}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--groups", nargs="+", default=list(GROUPS))
    arguments.add_argument("--fit", action="store_true", help=f"first fit for {SECONDS} seconds")
    options = arguments.parse_args()
    cells = Cells(options.results / ("pretrained-fit" if options.fit else "pretrained"))
    columns = {name: text for name, text in COLUMNS.items() if name != "told" or not options.fit}
    for group in options.groups:
        found = {g: cells.get(g, measure, options, group, g, options.fit) for g in GROUPS[group]}
        found["Mean"] = {name: mean(cell[name] for cell in found.values()) for name in columns}
        rows = [[g, *(f"{cell[name]:.3f}" for name in columns)] for g, cell in found.items()]
        print_table(["Graph", *columns.values()], rows)
        print()


if __name__ == "__main__":
    main()
