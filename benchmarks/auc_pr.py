"""Table 2 of the SpaLoc paper: AUC-PR on the nine GraIL splits, under both protocols."""

from argparse import Namespace
from statistics import mean

from grail import fitted
from harness import GRAIL, Cells, parser, print_table

import factfill

PROTOCOLS = "auc-pr", "auc-pr-spaloc"
DRAWS = 5
"""Each figure is the mean over this many draws of the negatives."""


def measure(options: Namespace, split: str, kind: str) -> list[float]:
    old, new = options.data / "grail" / split, options.data / "grail" / f"{split}_ind"
    run = {"threads": 1, "quiet": True}
    if kind == "spaloc":
        train, valid = old / "train.txt", old / "valid.txt"
        model = factfill.fit(train, valid=valid, model=kind, time=options.time, **run)
    else:
        model, _ = fitted(options, split)
    facts, test = factfill.read(new / "train.txt"), factfill.read(new / "test.txt")
    return [
        100
        * mean(
            model.evaluate(facts, test, protocol=p, seed=s, **run)["auc_pr"] for s in range(DRAWS)
        )
        for p in PROTOCOLS
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--time", type=float, default=600, help="for each spaloc, on one core")
    arguments.set_defaults(seed=0)
    options = arguments.parse_args()
    for split in GRAIL:
        fitted(options, split)
    jobs = {
        f"{s}-{kind}": (measure, options, s, kind) for s in GRAIL for kind in ("spaloc", "auto")
    }
    found = Cells(options.results / "auc-pr").get_all(jobs, options.threads)
    table = {
        s: [found[f"{s}-{kind}"][p] for p in (0, 1) for kind in ("spaloc", "auto")] for s in GRAIL
    }
    table["Mean"] = [mean(column) for column in zip(*table.values(), strict=True)]
    print_table(
        [
            "Split",
            "`spaloc`",
            "Default",
            "`spaloc`, authors' protocol",
            "Default, authors' protocol",
        ],
        [[split, *(f"{value:.1f}" for value in values)] for split, values in table.items()],
    )


if __name__ == "__main__":
    main()
