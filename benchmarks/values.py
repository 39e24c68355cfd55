"""Estimating FB15k-237's numbers with `predict`, beside MrAP's published errors."""

import time
from argparse import Namespace

import polars as pl
from harness import Cells, parser, print_table

import factfill
from factfill.io import format_query

MRAP = {
    "people.person.date_of_birth": 15.0,
    "people.deceased_person.date_of_death": 16.3,
    "film.film.initial_release_date": 6.3,
    "organization.organization.date_founded": 58.3,
    "location.dated_location.date_founded": 98.8,
    "location.geocode.latitude": 1.5,
    "location.geocode.longitude": 4.0,
    "people.person.height_meters": 0.086,
    "people.person.weight_kg": 12.9,
}


def measure(options: Namespace, shuffled: bool) -> dict:
    """The training and validation values are given. Shuffling deals each attribute's anew."""
    began, folder = time.perf_counter(), options.data / "attributes" / "FB15k-237-numbers"
    settings = {
        "separator": "\t",
        "has_header": False,
        "new_columns": ["entity", "attribute", "value"],
    }
    given, test = (
        pl.concat(pl.read_csv(folder / f"{part}.tsv", **settings) for part in parts)
        for parts in (["train", "valid"], ["test"])
    )
    if shuffled:
        given = given.with_columns(pl.col("value").shuffle(seed=0).over("attribute"))
    files = sorted((options.data / "transductive" / "FB15k-237").glob("*.txt*"))
    reasoner = factfill.pretrained().bind(
        files, attributes=given, threads=options.threads, quiet=True
    )
    test = test.filter(
        pl.col("attribute").is_in(list(MRAP)),
        pl.col("entity").is_in(reasoner.facts.entities.implode()),
    )
    found = reasoner.predict([format_query(name, [x, None]) for x, name, _ in test.iter_rows()])
    medians = given.group_by("attribute").agg(median=pl.col("value").median())
    test = test.with_columns(
        error=(found["value"] - test["value"]).abs(),
        inside=test["value"].is_between(found["low"], found["high"]),
    ).join(medians, on="attribute")
    usual = (pl.col("median") - pl.col("value")).abs().mean()
    rows = test.group_by("attribute").agg(pl.len(), pl.col("error", "inside").mean(), usual)
    by_name = {name: figures for name, *figures in rows.iter_rows()}
    return {
        "by_name": by_name,
        "inside": test["inside"].mean(),
        "seconds": time.perf_counter() - began,
    }


def main() -> None:
    options = parser(__doc__).parse_args()
    cells, rows = Cells(options.results / "values"), []
    real, shuffled = (cells.get(f"shuffled-{x}", measure, options, x) for x in (False, True))
    for name, published in MRAP.items():
        count, error, inside, usual = real["by_name"][name]
        figures = (f"{x:.3g}" for x in (error, published, shuffled["by_name"][name][1], usual))
        rows.append([f"`{name.partition('.')[2]}`", count, *figures, f"{inside:.0%}"])
    print_table(
        ["Attribute", "Values", "factfill", "MrAP", "Shuffled", "Median", "In the interval"], rows
    )
    print(f"\nThe intervals hold {real['inside']:.1%} of all. It took {real['seconds']:.0f} s.")


if __name__ == "__main__":
    main()
