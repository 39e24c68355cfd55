"""`factfill generate`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ..files import replacing
from ..progress import log
from ._options import Folder, Quiet, Seed, start
from ._output import Sink

generate = Typer(help="Write a generated benchmark.", no_args_is_help=True)


@generate.command()
def family(
    people: Annotated[int, Option(metavar="N", help="People in each tree.")],
    output: Folder,
    trees: Annotated[int, Option(metavar="K", help="Unrelated trees.")] = 1,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Family trees in facts.tsv, and seven relations derived from them in labels/."""
    start(quiet)
    from .. import datasets
    from ..io import flatten

    grown = datasets.family(people, trees=trees, seed=seed)
    (labels := output / "labels").mkdir(parents=True, exist_ok=True)
    Sink(output / "facts.tsv", "tsv").write(grown.rows("father", "mother", "son", "daughter"))
    for target, arity in datasets.TARGETS.items():
        Sink(labels / f"{target}.tsv", "tsv").write(flatten(grown.rows(target), [arity]))
    log.info(f"Wrote {output / 'facts.tsv'}, and {len(datasets.TARGETS)} files in {labels}.")


@generate.command()
def shop(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The SQLite file.")],
    orders: Annotated[int, Option(metavar="N", min=1)] = 3000,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """A shop's customers, products and orders, with blanks to fill and errors to find."""
    start(quiet)
    import sqlite3

    import polars as pl

    from .. import datasets

    with replacing(output) as new, closing(sqlite3.connect(new)) as connection, connection:
        for name, frame in datasets.shop(orders, seed).items():
            rows = frame.with_columns(pl.col(pl.Date).cast(pl.String)).iter_rows()
            connection.execute(f"CREATE TABLE {name} ({', '.join(frame.columns)})")
            connection.executemany(
                f"INSERT INTO {name} VALUES ({', '.join('?' * frame.width)})", rows
            )
    log.info(f"Wrote {output}.")
