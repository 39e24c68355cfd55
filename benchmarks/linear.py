"""The time and memory of `factfill infer`, from a file to a file, as the family grows tenfold."""

import tempfile
from argparse import Namespace
from pathlib import Path

import polars as pl
from harness import Cells, parser, print_table, run

import factfill
from factfill.datasets import family
from factfill.io import delimited, flatten

RUNS = [
    ("uncle", "auto", (100_000, 1_000_000, 10_000_000)),
    ("three_generations", "auto", (100_000, 1_000_000)),
    ("three_generations", "spaloc", (10_000, 100_000)),
]


def measure(options: Namespace, target: str, kind: str, sizes: tuple[int, ...]) -> list[list]:
    small, rows = family(2000), []
    with tempfile.TemporaryDirectory() as scratch:
        model, facts, out = (Path(scratch) / name for name in ("model", "facts.tsv", "out.tsv"))
        factfill.fit(small.facts(), labels=small.labels(target), model=kind, quiet=True).save(model)
        for people in sizes:
            tree = family(people, seed=1000)
            given = tree.rows("father", "mother", "son", "daughter")
            facts.write_text(delimited(flatten(given), "\t"))
            infer = "infer", model, facts, "-o", out, "--quiet", "--threads", options.threads
            seconds, peak = run("-m", "factfill", *infer)
            true = flatten(tree.rows(target))
            derived = pl.read_csv(out, separator="\t", columns=true.columns)
            errors = len(true) + len(derived) - 2 * len(derived.join(true, on=true.columns))
            rows.append(
                [f"{people:,}", f"{len(derived):,}", errors, f"{seconds:.1f}", f"{peak / 1e3:.1f}"]
            )
    return rows


def main() -> None:
    options = parser(__doc__, data=False).parse_args()
    cells = Cells(options.results / "linear")
    print_table(
        ["Target", "Model", "People", "Facts derived", "Errors", "Seconds", "Peak GB"],
        [
            [target, kind, *row]
            for target, kind, sizes in RUNS
            for row in cells.get(f"{target}-{kind}", measure, options, target, kind, sizes)
        ],
    )


if __name__ == "__main__":
    main()
