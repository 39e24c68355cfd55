"""How long one answer takes: from the command line, from a reasoner, and after a new fact."""

import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from harness import Cells, parser, print_table, run

import factfill
from factfill.io import format_query

SMALL, UNSEEN, LARGE = "grail/fb237_v1", "grail/fb237_v1_ind", "transductive/FB15k-237"


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the milliseconds that it took."""
    began = time.perf_counter()
    result = work()
    return result, 1e3 * (time.perf_counter() - began)


def file_of(options: Namespace, graph: str, part: str) -> Path:
    return next((options.data / graph).glob(f"{part}.txt*"))


def model_file(options: Namespace, graph: str) -> Path:
    """A default model from a short fit."""
    path = options.results / "latency" / f"{Path(graph).name}.model"
    if not (options.reuse and path.exists()):
        train, valid = (file_of(options, graph, part) for part in ("train", "valid"))
        run_with = {"steps": options.steps, "threads": options.threads, "quiet": True}
        factfill.fit(train, valid=valid, **run_with).save(path)
    return path


def queries_of(options: Namespace, graph: str, facts: factfill.Facts) -> list[str]:
    """The distinct queries for the tails and the heads of the test facts, shuffled."""
    test = factfill.read(file_of(options, graph, "test")).within(facts)
    queries = {format_query(r, ends) for r, x, y in test for ends in ([x, None], [None, y])}
    return np.random.default_rng(0).permutation(sorted(queries)).tolist()[: options.queries]


def start_up(options: Namespace, model: Path) -> list[float]:
    """Median seconds of the imports and of `predict`. They take turns, after a round to warm up."""
    train = file_of(options, SMALL, "train")
    query = queries_of(options, SMALL, factfill.read(train))[0]
    commands = (
        ("-c", "import torch, numba"),
        ("-m", "factfill", "predict", model, train, "-q", query),
    )
    rounds = [[run(*command)[0] for command in commands] for _ in range(1 + options.rounds)]
    return [median(seconds) for seconds in zip(*rounds[1:], strict=True)]


def single_queries(options: Namespace, path: Path, graph: str) -> dict[str, Any]:
    """The median and the 90th percentile in milliseconds, of a first pass and of a second."""
    model, train = factfill.load(path), file_of(options, graph, "train")
    reasoner = model.bind(train, threads=options.threads, quiet=True)
    queries = queries_of(options, graph, reasoner.facts)
    model.predict(train, queries[0], quiet=True)  # loads the kernels, on another copy of the facts
    passes = [[timed(partial(reasoner.predict, query))[1] for query in queries] for _ in range(2)]
    return {"queries": len(queries), "ms": np.percentile(passes, [50, 90], axis=1).T.tolist()}


def new_facts(options: Namespace, path: Path) -> dict[str, list[float]]:
    """Median milliseconds of `with_facts`, and of the first query on the reasoner that it gives."""
    facts = factfill.read(file_of(options, LARGE, "train"))
    reasoner = factfill.load(path).bind(facts, threads=options.threads, quiet=True)
    test = list(factfill.read(file_of(options, LARGE, "test")).within(facts))
    times: dict[str, list[tuple[float, float]]] = {
        "Between known entities": [],
        "With a new one": [],
    }
    for i in np.random.default_rng(0).permutation(len(test))[: 1 + options.rounds]:
        relation, head, tail = test[i]
        query = format_query(relation, [head, None])
        reasoner.predict(query)
        for rounds, end in zip(times.values(), (tail, f"{tail}, new"), strict=True):
            extended, adding = timed(partial(reasoner.with_facts, [(head, relation, end)]))
            rounds.append((adding, timed(partial(extended.predict, query))[1]))
    return {name: np.median(rounds[1:], axis=0).tolist() for name, rounds in times.items()}


def measure(options: Namespace) -> dict[str, Any]:
    """Everything in one run, so that the figures can be compared with each other."""
    small, large = model_file(options, SMALL), model_file(options, LARGE)
    return {
        "start": start_up(options, small),
        "single": {graph: single_queries(options, small, graph) for graph in (SMALL, UNSEEN)},
        "with_facts": new_facts(options, large),
        "parts": [" + ".join(factfill.load(path).parts) for path in (small, large)],
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--steps", type=int, default=300, help="of each fit")
    arguments.add_argument("--reuse", action="store_true", help="keep the models of an earlier run")
    arguments.add_argument("--rounds", type=int, default=9, help="of commands, and of new facts")
    arguments.add_argument("--queries", type=int, help="at most so many for each graph")
    options = arguments.parse_args()
    result = Cells(options.results / "latency").get("latency", measure, options)
    print("Models: {} for fb237_v1, and {} for FB15k-237.\n".format(*result["parts"]))
    imports, predict = result["start"]
    print_table(
        ["`import torch, numba`, s", "One-query `predict`, s", "Ratio"],
        [[f"{imports:.2f}", f"{predict:.2f}", f"{predict / imports:.2f}"]],
    )
    print()
    print_table(
        ["Graph", "Queries", "Pass", "Median, ms", "90th percentile, ms"],
        [
            [Path(graph).name, cell["queries"], name, *(f"{ms:.2f}" for ms in figures)]
            for graph, cell in result["single"].items()
            for name, figures in zip(("first", "second"), cell["ms"], strict=True)
        ],
    )
    print()
    print_table(
        ["One more fact for FB15k-237", "`with_facts`, ms", "The next query, ms"],
        [[name, *(f"{ms:.1f}" for ms in pair)] for name, pair in result["with_facts"].items()],
    )


if __name__ == "__main__":
    main()
