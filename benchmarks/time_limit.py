"""How long `fit --time 5` learns on graphs with hubs and on dense ones, for each kind of model."""

import time
from argparse import Namespace
from typing import Any
from unittest import mock

import numpy as np
from harness import Cells, parser, print_table

import factfill
from factfill.io import ReadOptions
from factfill.training import Checkpoint

Rows = list[tuple[str, ...]]

LABELLED_KINDS = "auto", "anchored", "spaloc", "nlm"
KINDS = *LABELLED_KINDS, "additive", "rescal"


def staff(rng: np.random.Generator) -> tuple[Rows, Rows]:
    """20,000 people, each with one of two sexes, labelled by their department's city."""
    department = rng.integers(200, size=20_000)
    facts = [("based_in", f"d{d}", f"c{d % 20}") for d in range(200)]
    for i, d in enumerate(department):
        facts += [("works_in", f"p{i}", f"d{d}"), ("sex", f"p{i}", f"s{rng.integers(2)}")]
    return facts, [("city", f"p{i}", f"c{d % 20}") for i, d in enumerate(department)]


def star(rng: np.random.Generator) -> tuple[Rows, Rows]:
    """100,000 members of one club, with random labels of three arguments."""
    facts = [("member", f"p{i}", "club") for i in range(100_000)]
    return facts, [
        ("met", *(f"p{i}" for i in row)) for row in rng.integers(100_000, size=(3000, 3))
    ]


def dense(rng: np.random.Generator) -> tuple[Rows, Rows]:
    """1,000 entities with 400,000 random facts, and random labels."""
    rows = [(f"r{r % 4}", f"e{x}", f"e{y}") for r, x, y in rng.integers(1000, size=(405_000, 3))]
    return rows[5000:], [("label", *row[1:]) for row in rows[:5000]]


def boards(rng: np.random.Generator) -> tuple[Rows, Rows]:
    """3,000 states of a board, in facts of four arguments that share nine constants."""
    cells = [(f"s{s}", *rng.permutation(9)) for s in range(3000)]
    facts = [
        ("cell", state, f"n{i // 3}", f"n{i % 3}", f"n{tile}")
        for state, *tiles in cells
        for i, tile in enumerate(tiles)
    ]
    facts += [("next", f"n{i}", f"n{i + 1}") for i in range(8)]
    return facts, [("blank", *fact[1:4]) for fact in facts if fact[-1] == "n0"]


GRAPHS = {each.__name__: each for each in (staff, star, dense, boards)}


def measure(options: Namespace, graph: str, kind: str, labelled: bool) -> dict[str, Any]:
    layout = ReadOptions("relation-first", header=False)
    facts, labels = GRAPHS[graph](np.random.default_rng(0))
    run = {"model": kind, "time": options.time, "threads": options.threads, "reading": layout}
    data = {"facts": facts, "labels": labels} if labelled else {"facts": facts + labels}
    began, start_clock = [], Checkpoint.start_clock

    def note_start(checkpoint: Checkpoint) -> float:
        began.append(start_clock(checkpoint))
        return began[-1]

    with mock.patch.object(Checkpoint, "start_clock", note_start):
        try:
            model = factfill.fit(**data, **run, quiet=True)
        except factfill.InputError:
            return {"seconds": None}
    seconds = time.monotonic() - began[0]
    return {"seconds": seconds, "steps": model.summary["steps"]}


def main() -> None:
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--time", type=float, default=5)
    arguments.add_argument("--graphs", nargs="+", default=list(GRAPHS))
    options = arguments.parse_args()
    cells, rows = Cells(options.results / "time_limit"), []
    for graph in options.graphs:
        for labelled, kinds in ((True, LABELLED_KINDS), (False, KINDS)):
            row = [graph, "yes" if labelled else "no"]
            for kind in kinds:
                name = f"{graph}-{kind}-{options.time:g}" + "-labels" * labelled
                seconds = cells.get(name, measure, options, graph, kind, labelled)["seconds"]
                row.append("refused" if seconds is None else f"{seconds:.1f}")
            rows.append(row + [""] * (len(KINDS) - len(kinds)))
    print_table(["Graph", "Labels", *KINDS], rows)


if __name__ == "__main__":
    main()
