"""`fill` and `check` on a generated SQLite database, as it grows tenfold."""

import tempfile
from argparse import Namespace
from pathlib import Path

from harness import Cells, parser, print_table, run

ROWS_PER_ORDER = 1 + 1 / 8 + 1 / 12


def measure(options: Namespace, rows: int) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        path, out = Path(scratch, "shop.sqlite"), Path(scratch, "out.jsonl")
        run(
            "-m",
            "factfill",
            "generate",
            "shop",
            "--orders",
            round(rows / ROWS_PER_ORDER),
            "-o",
            path,
        )
        rest = path, "-o", out, "--threads", options.threads
        return {
            "`fill`, all three columns with blanks": run("-m", "factfill", "fill", *rest),
            "`check --column orders.ship_city`": run(
                "-m", "factfill", "check", *rest, "--column", "ship_city"
            ),
        }


def main() -> None:
    options, sizes = parser(__doc__, data=False).parse_args(), (100_000, 1_000_000)
    cells = Cells(options.results / "cells-scale")
    found = [cells.get(str(rows), measure, options, rows) for rows in sizes]
    print_table(
        ["", *(f"{rows:,} rows" for rows in sizes)],
        [[name, *("{:.0f} s, {:,.0f} MB".format(*x[name]) for x in found)] for name in found[0]],
    )


if __name__ == "__main__":
    main()
