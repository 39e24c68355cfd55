"""The commands that apply a model to facts."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..errors import InputError
from ._options import Cluster, Common, FactFiles, ModelFile, Targets, log
from ._output import Output

Candidates = Annotated[
    Path | None, Option(metavar="FILE", help="Answer only with these names, one per line.")
]


def predict(
    model: ModelFile,
    facts: FactFiles,
    out: Output,
    common: Common,
    query: Annotated[
        list[str] | None,
        Option("--query", "-q", help="Such as 'uncle(ann, ?)' or '?(ann, bob)'. May be repeated."),
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="A facts file with one ? in each row.")
    ] = None,
    top: Annotated[int, Option(metavar="K", help="New answers per query.")] = 10,
    candidates: Candidates = None,
    keep_known: Annotated[
        bool, Option(help="Show first the answers that are already among the facts.")
    ] = True,
    explain: Annotated[bool, Option("--explain", help="Add the evidence for each answer.")] = False,
    cluster: Cluster = None,
) -> None:
    """Show the answers that a query has, and rank those that it may lack."""
    if bool(query) == (queries is not None):
        raise InputError("Give either -q 'relation(name, ?)' or --queries FILE.")
    sink, options = out.sink([model, *facts, queries, candidates]), common.start()
    import polars as pl

    from .. import api

    loaded = api.load(model)
    reading = loaded.reading(options["reading"])
    asked = api.Queries.parse(query) if query else api.Queries.read(queries, reading)
    answers = loaded.predict(
        facts,
        asked,
        top=top,
        candidates=candidates,
        keep_known=keep_known,
        explain=explain,
        cluster=cluster,
        **options,
    )
    fields = ["entity", "score", "probability", "known", "probability_if_missing"]
    fields += ["basis", "why"] * explain
    if sink.format != "jsonl":
        return sink.write(answers.select("query", "rank", *fields))
    fields += ["evidence"] * explain
    nested = answers.group_by("index").agg(answers=pl.struct(fields))
    every = pl.DataFrame({"query": asked.texts}).with_row_index().cast({"index": pl.Int64})
    lines = every.join(nested, on="index", how="left", maintain_order="left")
    return sink.write(lines.select("query", pl.col("answers").fill_null([])))


def score(
    model: ModelFile,
    facts: FactFiles,
    out: Output,
    common: Common,
    claims: Annotated[Path | None, Option(metavar="FILE", help="A table of claims.")] = None,
    suspicious: Annotated[
        bool, Option("--suspicious", help="Score the facts themselves, least plausible first.")
    ] = False,
) -> None:
    """Say how likely each claim is."""
    sink, options = out.sink([model, *facts, claims]), common.start()
    from .. import api

    sink.write(api.load(model).score(facts, claims, suspicious=suspicious, **options))


def infer(
    model: ModelFile,
    facts: FactFiles,
    out: Output,
    common: Common,
    target: Targets = None,
    min_probability: Annotated[
        float, Option(metavar="P", help="List the facts that are at least this likely.")
    ] = 0.5,
    density: Annotated[
        bool, Option("--density", help="Also report how many tuples each SpaLoc layer keeps.")
    ] = False,
    cluster: Cluster = None,
) -> None:
    """List all the facts that the model derives, or finds missing."""
    sink, options = out.sink([model, *facts]), common.start()
    from .. import api

    loaded = api.load(model)
    reasoner = loaded.bind(facts, **options)
    arities = loaded.schema.arity[reasoner.target_ids(target)].tolist()
    for row in reasoner.density().iter_rows() if density else ():
        log.warning(
            "Layer {}, arity {}: {:,} tuples computed, {:,} kept, density {:.2g}.".format(*row)
        )
    batches = reasoner.infer_batches(
        target=target, min_probability=min_probability, cluster=cluster
    )
    log.info(f"Facts listed: {sink.stream(batches, arities):,}.")
