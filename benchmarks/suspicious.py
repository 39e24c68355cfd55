"""`score --suspicious` where one argument of 1% of the facts is replaced from the same slot."""

from argparse import Namespace

import numpy as np
from harness import Cells, parser, print_table

import factfill

TOP = 100


def with_errors(facts: factfill.Facts, seed: int) -> tuple[list[tuple], dict[tuple, tuple]]:
    """Triples, and for each wrong one the fact that it replaces."""
    rng, rows, by_relation = np.random.default_rng(seed), [(x, r, y) for r, x, y in facts], {}
    for row in rows:
        by_relation.setdefault(row[1], []).append(row)
    given, wrong = set(rows), {}
    for i in rng.permutation(len(rows)):
        end, donors, changed = 2 * rng.integers(2), by_relation[rows[i][1]], list(rows[i])
        changed[end] = donors[rng.integers(len(donors))][end]
        if (error := tuple(changed)) not in given and error not in wrong and error[0] != error[2]:
            wrong[error], rows[i] = rows[i], error
        if len(wrong) == len(rows) // 100:
            break
    return rows, wrong


def measure(options: Namespace, graph: str, seconds: float) -> list[int]:
    rows, wrong = with_errors(factfill.read(options.data / "grail" / graph / "train.txt"), 0)
    run, columns = {"threads": options.threads, "quiet": True}, ("head", "relation", "tail")
    model = factfill.fit(rows, time=seconds, **run) if seconds else factfill.pretrained()
    reasoner = model.bind(rows, **run)
    top, plain = reasoner.score(suspicious=True)[:TOP], reasoner.score(rows).sort("score")[:TOP]
    found = [x for x in top.select(*columns, "suggestion").iter_rows() if x[:3] in wrong]
    suggested = sum(x[3] in wrong[x[:3]] for x in found)
    return [
        len(wrong),
        len(found),
        suggested,
        sum(x in wrong for x in plain.select(columns).iter_rows()),
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--graphs", nargs="+", default=["fb237_v2"])
    arguments.add_argument("--times", nargs="+", type=float, default=[0, 20], help="0 is no fit")
    options = arguments.parse_args()
    cells = Cells(options.results / "suspicious")
    print_table(
        [
            "Graph",
            "Fit, s",
            "Errors",
            f"In the top {TOP}",
            "True fact suggested",
            f"In the {TOP} of lowest `score`",
        ],
        [
            [
                graph,
                f"{seconds:.0f}",
                *cells.get(f"{graph}-{seconds:.0f}", measure, options, graph, seconds),
            ]
            for graph in options.graphs
            for seconds in options.times
        ],
    )


if __name__ == "__main__":
    main()
