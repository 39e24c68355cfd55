"""Reading and indexing generated descriptions, as they grow tenfold."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import Cells, parser, print_table, run

WORDS, VOCABULARY = 20, 300_000
INDEX = """
import sys, factfill
from factfill.attributes import evidence_of, with_evidence
facts = factfill.read(sys.argv[1], attributes=sys.argv[2])
with_evidence(facts, evidence_of(facts, "description")).graph
"""


def measure(count: int) -> dict[str, tuple[float, float]]:
    """Words follow Zipf's law. Each entity has one fact."""
    rng, names = np.random.default_rng(0), "e" + pl.int_range(count, eager=True).cast(str)
    letters = rng.integers(ord("a"), ord("z") + 1, (VOCABULARY, 6), np.uint8)
    vocabulary = pl.Series(letters.view("S6").ravel().astype(str))
    words = (vocabulary[(VOCABULARY ** rng.random(count)).astype(int) - 1] for _ in range(WORDS))
    text = pl.select(pl.concat_str(map(pl.lit, words), separator=" ")).to_series()
    with tempfile.TemporaryDirectory() as scratch:
        facts, nodes = Path(scratch, "facts.csv"), Path(scratch, "nodes.csv")
        pl.DataFrame({"head": names, "relation": "near", "tail": names.shuffle(0)}).write_csv(facts)
        pl.DataFrame({"id": names, "description": text}).write_csv(nodes)
        return {"Read and index": run("-c", INDEX, facts, nodes)}


def main() -> None:
    options, sizes = parser(__doc__, data=False).parse_args(), (100_000, 1_000_000)
    cells = Cells(options.results / "descriptions")
    found = [cells.get(str(count), measure, count) for count in sizes]
    print_table(
        ["", *(f"{count:,} descriptions" for count in sizes)],
        [[name, *("{:.0f} s, {:,.0f} MB".format(*x[name]) for x in found)] for name in found[0]],
    )


if __name__ == "__main__":
    main()
