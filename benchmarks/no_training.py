"""The time and memory of a first answer with no model, beside one with a model."""

import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from harness import Cells, parser, print_table, run
from skewed import write_skewed

from factfill.io import format_query


def write_many_relations(path: Path, size: int) -> None:
    """The skewed graph, with each fact moved to one of 5,000 relations."""
    write_skewed(path, size)
    facts = pl.read_csv(path, separator="\t")
    relation = "r" + pl.Series(np.random.default_rng(0).integers(5000, size=len(facts))).cast(str)
    facts.with_columns(relation=relation).write_csv(path, separator="\t")


def measure(options: Namespace, graph: str) -> list[list[float]]:
    """Median seconds and peak megabytes of `predict`, without a model and with one."""
    with tempfile.TemporaryDirectory() as scratch:
        facts, model = Path(scratch) / "facts.tsv", Path(scratch) / "model"
        if graph in GENERATED:
            write, size = GENERATED[graph]
            write(facts, size)
        else:
            facts = options.data / "grail" / graph / "train.txt"
        with facts.open() as file:
            head, relation, _ = file.readlines(1000)[-1].split("\t")
        run("-m", "factfill", "fit", facts, "-o", model, "--time", 5, "--quiet")
        ask = facts, "-q", format_query(relation, [head, None]), "--quiet"
        rounds = [
            [run("-m", "factfill", "predict", *given, *ask) for given in ([], [model])]
            for _ in range(1 if graph in GENERATED else 7)
        ]
    return [list(map(median, zip(*column, strict=True))) for column in zip(*rounds, strict=True)]


GENERATED = {
    "1,000,000 facts": (write_skewed, 1_000_000),
    "1,000,000 facts of 5,000 relations": (write_many_relations, 1_000_000),
    "10,000,000 facts of 5,000 relations": (write_many_relations, 10_000_000),
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--graphs", nargs="+", default=["fb237_v2", "nell_v2", *GENERATED])
    options = arguments.parse_args()
    cells, rows = Cells(options.results / "no-training"), []
    for graph in options.graphs:
        alone, fitted = cells.get(graph, measure, options, graph)
        figures = (f"{seconds:.2f} s, {peak:,.0f} MB" for seconds, peak in (alone, fitted))
        rows.append([graph, *figures, f"{alone[0] / fitted[0]:.2f}"])
    print_table(["Graph", "With no model", "With a model", "Ratio of times"], rows)


if __name__ == "__main__":
    main()
