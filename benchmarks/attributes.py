"""Ranking with the entities' text and numbers, without them, and with them shuffled."""

import resource
import time
from argparse import Namespace
from pathlib import Path

import polars as pl
from harness import Cells, parser, print_table

import factfill

VARIANTS = "with", "without", "shuffled"


def attribute_tables(data: Path, graph: str, entities: pl.Series, variant: str) -> list | None:
    """Only of these entities. Shuffling gives each entity all the attributes of another."""

    def table(name: str, *columns: str) -> pl.DataFrame:
        settings = {"separator": "\t", "has_header": False, "quote_char": None}
        rows = pl.read_csv(data / "attributes" / name, infer_schema=False, **settings)
        rows.columns = ["entity", *columns]
        rows = rows.filter(pl.col("entity").is_in(entities.implode()))
        others = entities.shuffle(seed=0) if variant == "shuffled" else entities
        return rows.with_columns(pl.col("entity").replace(entities, others))

    if variant == "without":
        return None
    if graph.startswith("WN"):
        return [table("WN18RR-text.tsv.gz", "text")]
    return [
        table("FB15k-237-text.tsv", "name"),
        table("FB15k-237-numbers/train.tsv", "attribute", "value"),
    ]


def measure(options: Namespace, graph: str, variant: str, seconds: float) -> dict[str, float]:
    """A GraIL split is fitted on its first graph, and measured on its second."""
    inductive, run = "_v" in graph, {"threads": options.threads, "quiet": True}

    def read(folder: Path) -> tuple[factfill.Facts, Path, Path]:
        train, valid, test = (next(folder.glob(f"{x}.txt*")) for x in ("train", "valid", "test"))
        tables = attribute_tables(
            options.data, graph, factfill.read(train, valid, test).entities, variant
        )
        return factfill.read(train, attributes=tables), valid, test

    folder, began = (
        options.data / ("grail" if inductive else "transductive") / graph,
        time.monotonic(),
    )
    (facts, valid, test), model = read(folder), factfill.pretrained()
    if seconds:
        model = factfill.fit(facts, valid=valid, time=seconds, inductive=inductive, **run)
    result = {"seconds": time.monotonic() - began, "parts": " + ".join(model.parts)}
    if inductive:
        facts, *test = read(folder.with_name(f"{graph}_ind"))
    reasoner, began = model.bind(facts, **run), time.monotonic()
    found = reasoner.evaluate(test, known=None if inductive else valid)
    result |= {"ms": 1e3 * (time.monotonic() - began) / found["queries"], "mrr": found["mrr"]}
    return result | {"peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--graphs", nargs="+", default=[f"WN18RR_v{i}" for i in (1, 2, 4)])
    arguments.add_argument("--time", type=float, default=0, help="of each fit; 0 is no fit")
    arguments.add_argument("--variants", nargs="+", default=VARIANTS)
    options = arguments.parse_args()
    cells, rows = Cells(options.results / "attributes"), []
    for graph in options.graphs:
        names = {f"{graph}-{x}-{options.time:.0f}": x for x in options.variants}
        found = [
            cells.get(name, measure, options, graph, x, options.time) for name, x in names.items()
        ]
        cost = "{seconds:.0f} s, {peak:.1f} GB, {ms:.2f} ms".format(**found[0])
        rows.append([graph, *(f"{cell['mrr']:.3f}" for cell in found), cost])
    print_table(["Graph", *options.variants, "Fit, memory and query of the first"], rows)


if __name__ == "__main__":
    main()
