"""`fill` and `check` on Chinook and Northwind, with cells blanked or replaced at random."""

import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import polars as pl
from cell_baselines import baselines, errors, forest_on_tracks, numbers_of
from harness import Cells, parser, print_table

from factfill.api import runtime
from factfill.api._cells import doubtful_cells
from factfill.api._table_columns import TableColumn, TableColumns
from factfill.evaluation import calibration_error
from factfill.io.databases import Database, read_database
from factfill.progress import muted

SOURCES = {"Chinook": "chinook.sqlite", "Northwind": "northwind"}
# This list was fixed before any column was measured.
COLUMNS = [
    *(
        f"Track.{x}"
        for x in ("GenreId", "MediaTypeId", "AlbumId", "Composer", "Milliseconds", "Bytes")
    ),
    *(f"Invoice.{x}" for x in ("CustomerId", "BillingCountry", "Total", "InvoiceDate")),
    *(f"orders.{x}" for x in ("customerID", "employeeID", "shipVia", "freight", "shippedDate")),
    *("order-details.unitPrice", "order-details.quantity", "order-details.discount"),
    "products.categoryID",
]
FOLDS, FEWEST_BLANKS, WRONG = 10, 300, 0.01


def source_of(options: Namespace, column: str) -> Path:
    return options.data / "databases" / SOURCES["Chinook" if column[0].isupper() else "Northwind"]


def with_cells(database: Database, column: str, rows: pl.Series) -> TableColumn:
    """The column with the cells of these rows in place of its own. A null row makes a blank."""
    name, cell = column.split(".")
    table, typed = database.tables[name], database.tables[name].columns[cell]
    typed = typed._replace(values=typed.values.gather(rows), written=typed.written.gather(rows))
    changed = replace(table, columns=table.columns | {cell: typed}, _texts={})
    return TableColumns(Database(database.tables | {name: changed})).find(column)


def filled(database: Database, column: str, blank: np.ndarray) -> dict[str, Any]:
    """A column that is declined gets its commonest value, or its median."""
    name, cell = column.split(".")
    table, began = database.tables[name], time.perf_counter()
    (true, is_class), rows = numbers_of(table, cell), np.flatnonzero(blank)
    changed = with_cells(database, column, pl.Series(np.arange(table.rows)).scatter(rows, None))
    found = {record["row"]: record for record in changed.filled()}
    result = {
        "seconds": time.perf_counter() - began,
        "declined": not found,
        "right": [],
        "stated": [],
    }
    if not found:
        return result
    records, given = (
        [found[row] for row in rows.tolist()],
        TableColumns(database).find(column).given(cell, rows),
    )
    if is_class:
        right = [record["value"] == value for record, value in zip(records, given, strict=True)]
        return result | {
            "errors": 1.0 - np.array(right),
            "right": right,
            "stated": [x["probability"] for x in records],
        }
    guess = pl.Series([record["value"] for record in records], strict=False).cast(float).to_numpy()
    return result | {"errors": errors(guess, true[rows], is_class)}


def measure_fill(options: Namespace, column: str) -> dict[str, Any]:
    """A tenth of the cells is blank at a time, until 300 have been, or all."""
    database, (name, cell) = read_database(source_of(options, column)), column.split(".")
    table, runs, by_method = database.tables[name], [], dict[str, list[float]]()
    fold = np.random.default_rng(options.seed).permutation(table.rows) % FOLDS
    for number in range(FOLDS):
        blank = (fold == number) & ~np.isnan(numbers_of(table, cell)[0])
        others = baselines(database, table, cell, blank)
        runs.append(filled(database, column, blank))
        for method, found in {
            "factfill": runs[-1].get("errors", others["usual"]),
            **others,
        }.items():
            by_method.setdefault(method, []).extend(found.tolist())
        if len(by_method["usual"]) >= FEWEST_BLANKS:
            break
    return {
        "errors": by_method,
        "seconds": max(run["seconds"] for run in runs),
        "declined": mean(run["declined"] for run in runs),
        **{key: [x for run in runs for x in run[key]] for key in ("right", "stated")},
    }


def measure_genres(options: Namespace, whole_albums: bool, seed: int) -> list[float]:
    database, rng = read_database(source_of(options, "Track")), np.random.default_rng(seed)
    tracks = database.tables["Track"]
    unit = numbers_of(tracks, "AlbumId")[0].astype(int) if whole_albums else np.arange(tracks.rows)
    blank = (rng.permutation(unit.max() + 1) % FOLDS == 0)[unit]
    result = filled(database, "Track.GenreId", blank)
    return [
        1 - result["errors"].mean(),
        1 - forest_on_tracks(database, blank).mean(),
        mean(result["stated"]),
    ]


def measure_check(options: Namespace, column: str) -> list[float]:
    """The errors, those among as many top rows, those with the true suggestion, and seconds."""
    database, (name, cell) = read_database(source_of(options, column)), column.split(".")
    table, rng = database.tables[name], np.random.default_rng(options.seed)
    true, rows = numbers_of(table, cell)[0], np.arange(table.rows)
    known = np.flatnonzero(~np.isnan(true))
    wrong = rng.choice(known, max(1, round(WRONG * len(known))), replace=False)
    rows[wrong] = [rng.choice(known[true[known] != true[row]]) for row in wrong]
    began = time.perf_counter()
    top = doubtful_cells([with_cells(database, column, pl.Series(rows))], None)[: len(wrong)]
    given = dict(
        zip(wrong.tolist(), TableColumns(database).find(column).given(cell, wrong), strict=True)
    )
    hits = [
        record["suggestion"] == given[record["row"]] for record in top if record["row"] in given
    ]
    return [len(wrong), len(hits), sum(hits), time.perf_counter() - began]


def fill_table(found: dict[str, Any]) -> None:
    rows, gains = [], []
    for column, cell in found.items():
        own, *others = (np.array(values) for values in cell["errors"].values())
        best = min(others, key=np.mean)
        gains.append(1 - own.mean() / best.mean() if best.any() else -float(own.any()))
        noise = (own - best).std() / len(own) ** 0.5
        notes = ["declined"] * (cell["declined"] > 0.5) + ["clearly worse"] * bool(
            (own - best).mean() > 2 * noise
        )
        figures = (
            f"{values.mean():,.{0 if values.mean() > 100 else 3}f}" for values in (own, *others)
        )
        rows.append(
            [
                column,
                len(own),
                *figures,
                f"{gains[-1]:.0%}",
                f"{cell['seconds']:.1f}",
                ", ".join(notes),
            ]
        )
    header = [
        "Column",
        "Blanks",
        "factfill",
        "Usual",
        "In parent",
        "Trees",
        "Below the best",
        "Seconds",
        "",
    ]
    print_table(header, [*rows, ["Mean", *[""] * 5, f"{mean(map(float, gains)):.0%}", "", ""]])
    stated, right = (
        np.concatenate([x[key] for x in found.values()]) for key in ("stated", "right")
    )
    each = [
        calibration_error(np.array(x["stated"]), np.array(x["right"]))
        for x in found.values()
        if x["right"]
    ]
    pooled, by_column = calibration_error(stated, right), mean(each or [0])
    print(f"\nCalibration error: {pooled:.3f} pooled, {by_column:.3f} by column.\n")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--columns", nargs="+", default=COLUMNS)
    arguments.add_argument("--tables", nargs="+", default=["genres", "fill", "check"])
    options = arguments.parse_args()
    cells = Cells(options.results / f"cells-seed{options.seed}")
    with runtime(options.threads, quiet=True), muted():
        if "genres" in options.tables:
            rows = []
            for label, whole, draws in (("Random tracks", False, 3), ("Whole albums", True, 6)):
                seeds = range(draws * options.seed, draws * (options.seed + 1))
                runs = [
                    cells.get(f"genres-{whole}-{x}", measure_genres, options, whole, x)
                    for x in seeds
                ]
                rows.append([label, draws, *(f"{x:.3f}" for x in np.mean(runs, axis=0))])
            print_table(
                ["Blanks", "Draws", "factfill", "Random forest", "Mean stated probability"], rows
            )
        if "fill" in options.tables:
            fill_table(
                {x: cells.get(f"fill-{x}", measure_fill, options, x) for x in options.columns}
            )
        if "check" in options.tables:
            found = {x: cells.get(f"check-{x}", measure_check, options, x) for x in options.columns}
            rows = [
                [column, *counts, f"{seconds:.1f}"] for column, (*counts, seconds) in found.items()
            ]
            print_table(
                ["Column", "Errors", "Among as many top rows", "True value suggested", "Seconds"],
                rows,
            )


if __name__ == "__main__":
    main()
