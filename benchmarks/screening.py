"""`infer` with its screening of queries, against asking every query that the constraints admit."""

import tempfile
import time
from argparse import Namespace
from pathlib import Path
from unittest import mock

from harness import Cells, parser, print_table
from skewed import write_skewed

import factfill
from factfill.engines import _ranking

GRAPHS = "generated", "WN18RR", "NELL-995"
FACTS, TARGETS = 600_000, 6


def measure(options: Namespace, graph: str) -> list[float]:
    """Facts and seconds when all is asked, and then when screened, for the largest relations."""
    if graph == "generated":
        with tempfile.TemporaryDirectory() as scratch:
            write_skewed(path := Path(scratch) / "facts.tsv", FACTS)
            facts = factfill.read(path)
    else:
        facts = factfill.read(next((options.data / "transductive" / graph).glob("train.txt*")))
    targets = [facts.schema.names[i] for i in facts.sizes.argsort()[-TARGETS:]]
    reasoner = factfill.pretrained().bind(facts, threads=options.threads, quiet=True)
    reasoner.score(list(facts)[:1])  # lets the model check itself before anything is timed

    def timed() -> tuple[set[tuple[str, ...]], float]:
        began = time.perf_counter()
        found = reasoner.infer(target=targets)
        return set(found.select("relation", "head", "tail").rows()), time.perf_counter() - began

    screened, seconds = timed()
    with mock.patch.object(_ranking, "_FEWEST_SCREENED", len(facts.entities) + 1):
        every, seconds_for_all = timed()
    return [len(every), seconds_for_all, len(screened & every), seconds]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--graphs", nargs="+", default=GRAPHS)
    options, rows = arguments.parse_args(), []
    for graph in options.graphs:
        every, slow, found, fast = Cells(options.results / "screening").get(
            graph, measure, options, graph
        )
        rows.append([graph, f"{every:,}", f"{slow:.1f}", f"{found / every:.2%}", f"{fast:.1f}"])
    print_table(["Graph", "Facts", "Seconds", "Found when screened", "Seconds"], rows)


if __name__ == "__main__":
    main()
