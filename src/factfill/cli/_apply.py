"""The commands that apply a model to facts."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from .. import api
from ..errors import InputError
from ..progress import log
from ._options import Asked, ClaimsFile, Cluster, Common, Inputs, Targets, flag
from ._output import Output

Candidates = Annotated[
    Path | None, Option(metavar="FILE", help="Answer only with these names, one per line.")
]


def predict(
    inputs: Inputs,
    out: Output,
    common: Common,
    query: Asked = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="A facts file with one ? in each row.")
    ] = None,
    top: Annotated[int, Option(metavar="K", help="New answers per query.")] = 10,
    candidates: Candidates = None,
    keep_known: Annotated[bool, Option(help="Show known answers first.", metavar="")] = True,
    explain: Annotated[bool, flag("--explain", "Add the evidence for each answer.")] = False,
    cluster: Cluster = None,
) -> None:
    """Rank the answers to a query, such as -q 'uncle(ann, ?)' or -q '?(ann, bob)'."""
    if bool(query) == (queries is not None):
        raise InputError("Give either -q 'relation(name, ?)' or --queries FILE.")
    sink, options = out.sink([*inputs.files, *common.files, queries, candidates]), common.start()
    import polars as pl

    from ..io import expecting
    from . import _text

    parsed = api.Queries.parse(query) if query else None  # so that a slip is told at once
    reasoner = inputs.model().bind(inputs.facts, **options)
    asked = parsed or api.Queries.read(queries, expecting(options["reading"], reasoner.schema.ids))
    answers = reasoner.predict(
        asked,
        top=top,
        candidates=candidates,
        keep_known=keep_known,
        explain=explain,
        cluster=cluster,
    )
    if explain and sink.format == "table":
        return sink.write_text(_text.explained_answers(answers))
    fields = ["entity", "name", "value", "low", "high", "score", "probability", "known"]
    fields += ["probability_if_missing", "basis", "why"] + ["evidence"] * (sink.format == "jsonl")
    fields = [name for name in fields if name in answers.columns]
    if sink.format != "jsonl":
        return sink.write(answers.select("query", "rank", *fields))
    nested = answers.group_by("index").agg(answers=pl.struct(fields))
    every = pl.DataFrame({"query": asked.texts}).with_row_index().cast({"index": pl.Int64})
    lines = every.join(nested, on="index", how="left", maintain_order="left")
    lines = lines.select("query", pl.col("answers").fill_null([]))
    if answers.schema.get("value") != pl.String:
        return sink.write(lines)
    records = lines.to_dicts()  # numbers and dates share a column, which JSON can tell apart again
    for answer in (answer for record in records for answer in record["answers"]):
        if answer["value"] is not None and not re.match(r"\d{4}-", answer["value"]):
            answer |= {name: float(answer[name]) for name in ("value", "low", "high")}
    return sink.write_records(records)


def score(
    inputs: Inputs,
    out: Output,
    common: Common,
    claims: ClaimsFile = None,
    suspicious: Annotated[bool, flag("--suspicious", "Score the facts, worst first.")] = False,
) -> None:
    """Say how likely each claim is."""
    sink, options = out.sink([*inputs.files, *common.files, claims]), common.start()
    sink.write(inputs.model().score(inputs.facts, claims, suspicious=suspicious, **options))


def infer(
    inputs: Inputs,
    out: Output,
    common: Common,
    target: Targets = None,
    min_probability: Annotated[
        float, Option(metavar="P", help="List the facts that are at least this likely.")
    ] = 0.5,
    density: Annotated[bool, flag("--density", "Count the tuples in SpaLoc's layers.")] = False,
    cluster: Cluster = None,
) -> None:
    """List all the facts that the model derives, or finds missing."""
    sink, options = out.sink([*inputs.files, *common.files]), common.start()
    reasoner = inputs.model().bind(inputs.facts, **options)
    arities = reasoner.schema.arity[reasoner.target_ids(target)].tolist()
    for row in reasoner.density().iter_rows() if density else ():
        log.warning(
            "Layer {}, arity {}: {:,} tuples computed, {:,} kept, density {:.2g}.".format(*row)
        )
    batches = reasoner.infer_batches(
        target=target, min_probability=min_probability, cluster=cluster
    )
    log.info(f"Facts listed: {sink.stream(batches, arities):,}.")
