"""Every command and its Python call, on small and large generated inputs."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import Cells, parser, print_table, run
from skewed import write_skewed

import factfill
from factfill import datasets
from factfill.io import format_query

SIZES = 5_000, 600_000
STEPS = 100
FACTS_PER_PERSON, CELLS_PER_ORDER = 4, 6
QUIET = {"quiet": True}


class Timings:
    """Seconds of a whole command, and of its call once the model and the facts are loaded."""

    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = {}

    def both(self, row: str, arguments: list[Any], call: Callable[[], Any]) -> Any:
        command = run("-m", "factfill", *arguments, "--quiet")[0]
        began = time.perf_counter()
        result = call()
        self.seconds[row] = [command, time.perf_counter() - began]
        return result


def on_graph(size: int, folder: Path) -> dict[str, list[float]]:
    names = "all.tsv", "train.tsv", "test.tsv", "ages.tsv", "model"
    every, train, test, ages, path = (folder / name for name in names)
    write_skewed(every, size)
    share, both = 500 / size, (timings := Timings()).both
    both("`inspect`", ["inspect", every], lambda: factfill.inspect(every))
    splitting = ["split", every, "-o", folder, "--valid-share", share, "--test-share", share]
    parts = both("`split`", splitting, lambda: factfill.split(every, valid=share, test=share))
    facts, claims = parts["train"], parts["test"]
    factfill.fit([("a", "r", "b")], steps=1, **QUIET)  # loads the kernels
    fitting = ["fit", train, "-o", path, "--steps", STEPS]
    model = both("`fit`", fitting, lambda: factfill.fit(facts, steps=STEPS, **QUIET))
    relation, x, y = list(claims)[-1]
    query, claim = format_query(relation, [x, None]), format_query(relation, [x, y])
    verbs = {
        "predict": (["-q", query], lambda: model.predict(facts, query, **QUIET)),
        "score": (["--claims", test], lambda: model.score(facts, claims, **QUIET)),
        "evaluate": (["--test", test], lambda: model.evaluate(facts, claims, **QUIET)),
        "explain": (["-q", claim], lambda: model.explain(facts, claim, **QUIET)),
        "rules": ([], lambda: model.rules(facts, **QUIET)),
        "infer": (["--target", relation], lambda: model.infer(facts, target=relation, **QUIET)),
    }
    for verb, (arguments, call) in verbs.items():
        both(f"`{verb}`", [verb, path, train, *arguments], call)

    untrained = factfill.pretrained()
    asking = ["predict", train, "-q", query]
    both("`predict`, no model", asking, lambda: untrained.predict(facts, query, **QUIET))
    people = facts.entities.filter(facts.entities.str.contains("person"))
    age = np.random.default_rng(0).integers(90, size=len(people) - 1)
    pl.DataFrame({"name": people[1:], "age": age}).write_csv(ages, separator="\t")
    aged, query = factfill.read(train, attributes=ages), format_query("age", [people[0], None])
    asking = ["predict", train, "--attributes", ages, "-q", query]
    both("`predict`, a number", asking, lambda: untrained.predict(aged, query, **QUIET))
    return timings.seconds


def with_labels(size: int, folder: Path) -> dict[str, list[float]]:
    people, both = size // FACTS_PER_PERSON, (timings := Timings()).both
    given, uncles, path = folder / "facts.tsv", folder / "labels" / "uncle.tsv", folder / "model"

    def generate() -> tuple[factfill.Facts, factfill.Facts]:
        tree = datasets.family(people)
        return tree.facts(), tree.labels("uncle")

    growing = ["generate", "family", "--people", people, "-o", folder]
    facts, labels = both("`generate family`", growing, generate)
    fitting = ["fit", given, "--labels", uncles, "-o", path]
    model = both("`fit --labels`", fitting, lambda: factfill.fit(facts, labels=labels, **QUIET))
    relation, *arguments = next(iter(labels))
    claim = format_query(relation, arguments)
    verbs = {
        "infer": ([], lambda: model.infer(facts, **QUIET)),
        "evaluate": (["--test", uncles], lambda: model.evaluate(facts, labels, **QUIET)),
        "explain": (["-q", claim], lambda: model.explain(facts, claim, **QUIET)),
        "rules": ([], lambda: model.rules(facts, **QUIET)),
    }
    for verb, (arguments, call) in verbs.items():
        both(f"`{verb}`, with that", [verb, path, given, *arguments], call)
    return timings.seconds


def on_database(size: int, folder: Path) -> dict[str, list[float]]:
    path, column, timings = folder / "shop.sqlite", "orders.ship_city", Timings()
    run("-m", "factfill", "generate", "shop", "--orders", size // CELLS_PER_ORDER, "-o", path)
    for verb in (factfill.fill, factfill.check):
        arguments = [verb.__name__, path, "--column", column]
        timings.both(f"`{verb.__name__}`", arguments, partial(verb, path, column=column, **QUIET))
    return timings.seconds


def main() -> None:
    options = parser(__doc__, data=False).parse_args()
    cells, found = Cells(options.results / "sweep"), [dict[str, Any]() for _ in SIZES]
    for size, seconds in zip(SIZES, found, strict=True):
        for measure in (on_graph, with_labels, on_database):
            with tempfile.TemporaryDirectory() as scratch:
                seconds |= cells.get(f"{measure.__name__}-{size}", measure, size, Path(scratch))
    print_table(
        ["Seconds", *(f"{way}, {size:,} facts" for size in SIZES for way in ("Command", "Call"))],
        [[row, *(f"{x:.2f}" for seconds in found for x in seconds[row])] for row in found[0]],
    )


if __name__ == "__main__":
    main()
