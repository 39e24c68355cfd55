"""The default fit, which starts from the pre-trained network, against one from a new network."""

import time
from argparse import Namespace
from typing import Any

from harness import Cells, parser, print_table

import factfill

GRAPHS = [
    *("grail/fb237_v2", "grail/nell_v2", "grail/WN18RR_v2"),
    *("small/kinships", "small/umls", "small/nations"),
]


def measure(options: Namespace, graph: str, settings: dict[str, Any]) -> list[float]:
    """The test MRR, and the seconds of the fit."""
    train, valid, test = (options.data / graph / f"{x}.txt" for x in ("train", "valid", "test"))
    began, run = time.perf_counter(), {"threads": options.threads, "quiet": True}
    model = factfill.fit(train, valid=valid, **settings, **run)
    seconds = time.perf_counter() - began
    return [model.evaluate(train, test, known=valid, **run)["mrr"], seconds]


def main() -> None:
    options = parser(__doc__).parse_args()
    cells, rows = Cells(options.results / "head-start"), []
    factfill.fit([("a", "r", "b")], steps=1, quiet=True)  # loads the kernels
    for graph in GRAPHS:
        name = graph.partition("/")[2]
        new = cells.get(f"{name}-new", measure, options, graph, {"width": 32})
        quick = cells.get(f"{name}-quick", measure, options, graph, {"time": new[1] / 4})
        final = cells.get(f"{name}-final", measure, options, graph, {})
        rows.append([name, *(f"{mrr:.3f} in {took:.0f} s" for mrr, took in (new, quick, final))])
    print_table(["Graph", "From a new network", "Default, in a quarter of that", "Default"], rows)


if __name__ == "__main__":
    main()
