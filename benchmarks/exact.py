"""`fit --labels` with no options: learn from 2,000 people, and count errors on 100,000."""

import time
from argparse import Namespace
from functools import cache

import polars as pl
from harness import Cells, parser, print_table

import factfill
from factfill.datasets import TARGETS, Family, family

FURTHER = "sibling", "cousin", "aunt_by_marriage", "childless_son", "co_grandparents"
"""Rules that played no part in choosing the defaults."""


def labels(tree: Family, target: str) -> factfill.Facts:
    if target in TARGETS:
        return tree.labels(target)

    def pairs(*relations: str) -> pl.DataFrame:
        arguments = pl.col("arguments").list
        return tree.rows(*relations).select(x=arguments.get(0), y=arguments.get(1))

    def chain(first: pl.DataFrame, *others: pl.DataFrame) -> pl.DataFrame:
        """Pairs of different people at the two ends."""
        for other in others:
            first = first.join(other.select(y="x", z="y"), on="y").select("x", y="z").unique()
        return first.filter(pl.col("x") != pl.col("y"))

    parent, child = pairs("father", "mother"), pairs("son", "daughter")
    sibling = chain(parent, child)
    match target:
        case "sibling":
            tuples = sibling
        case "cousin":
            tuples = chain(parent, parent, child, child).join(sibling, on=["x", "y"], how="anti")
        case "aunt_by_marriage":
            tuples = chain(pairs("uncle"), child, pairs("mother"))
        case "childless_son":
            tuples = pairs("son").join(child, left_on="y", right_on="x", how="anti")
        case _:  # x's paternal grandfather and maternal grandmother
            tuples = chain(pairs("father"), pairs("father")).join(
                chain(pairs("mother"), pairs("mother")).rename({"y": "z"}), on="x"
            )
    return factfill.read(tuples.select(relation=pl.lit(target), arguments=pl.concat_list(pl.all())))


@cache
def large() -> tuple[Family, factfill.Facts]:
    tree = family(100_000, seed=1000)
    return tree, tree.facts()


def measure(options: Namespace, target: str, seed: int) -> dict:
    tree, run = family(2000, seed=seed), {"threads": options.threads, "quiet": True}
    facts, true, began = tree.facts(), labels(tree, target), time.perf_counter()
    model = factfill.fit(facts, labels=true, seed=seed, **run)
    seconds = time.perf_counter() - began
    test = labels(large()[0], target)
    result = model.evaluate(large()[1], test, **run)
    errors = result["false_positives"] + result["false_negatives"]
    return {
        "model": model.predictor.kind,
        "seconds": seconds,
        "errors": errors,
        "true": len(test),
    }


def main() -> None:
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--targets", nargs="+", default=[*TARGETS, *FURTHER])
    options = arguments.parse_args()
    cells, rows = Cells(options.results / "exact"), []
    for target in ("has_sister", "uncle"):  # loads the kernels
        factfill.fit(family(50).facts(), labels=family(50).labels(target), quiet=True)
    for target in options.targets:
        runs = [
            cells.get(f"{target}-{s}", measure, options, target, s)
            for s in range(1 if target in FURTHER else 5)
        ]
        rows.append(
            [
                target,
                ", ".join(sorted({run["model"] for run in runs})),
                f"{max(run['seconds'] for run in runs):.1f}",
                f"{runs[0]['true']:,}",
                ", ".join(f"{run['errors']}" for run in runs),
            ]
        )
    print_table(["Target", "Model", "Longest fit, s", "True facts", "Errors, by seed"], rows)


if __name__ == "__main__":
    main()
