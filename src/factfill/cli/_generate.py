"""`factfill generate`"""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ._options import Quiet, Seed, log, start
from ._output import Sink

generate = Typer(help="Write a generated benchmark.", no_args_is_help=True)


@generate.command()
def family(
    people: Annotated[int, Option(metavar="N", help="People in each tree.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")],
    trees: Annotated[int, Option(metavar="K", help="Unrelated trees.")] = 1,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Family trees in facts.tsv, and seven relations derived from them in labels/."""
    start(quiet)
    from .. import datasets
    from ..io import flatten

    grown = datasets.family(people, trees=trees, seed=seed)
    (output / "labels").mkdir(parents=True, exist_ok=True)
    Sink(output / "facts.tsv", "tsv").write(grown.rows("father", "mother", "son", "daughter"))
    for target, arity in datasets.TARGETS.items():
        Sink(output / "labels" / f"{target}.tsv", "tsv").write(flatten(grown.rows(target), [arity]))
    log.info(
        f"Wrote {output / 'facts.tsv'}, and {len(datasets.TARGETS)} files in {output / 'labels'}."
    )
