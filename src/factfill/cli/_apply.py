"""The commands that apply a model to facts."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..errors import InputError
from ..files import check_output
from ._options import Cluster, Common, FactFiles, ModelFile, Seed, Targets, log
from ._output import Output, table


def predict(
    model: ModelFile,
    facts: FactFiles,
    out: Output,
    common: Common,
    query: Annotated[
        list[str] | None, Option("--query", "-q", help="Such as 'uncle(ann, ?)'. May be repeated.")
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="A facts file with one ? in each row.")
    ] = None,
    top: Annotated[int, Option(metavar="K", help="Answers per query.")] = 10,
    candidates: Annotated[
        Path | None, Option(metavar="FILE", help="Answer only with these names, one per line.")
    ] = None,
    keep_known: Annotated[
        bool, Option("--keep-known", help="Also list the answers that are among the facts.")
    ] = False,
    explain: Annotated[bool, Option("--explain", help="Add the evidence for each answer.")] = False,
    cluster: Cluster = None,
) -> None:
    """Rank the answers that are missing from a query."""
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
    fields = [
        "entity",
        "score",
        "probability",
        *["known"] * keep_known,
        *["basis", "why"] * explain,
    ]
    if sink.format != "jsonl":
        return sink.write(answers.select("query", "rank", *fields))
    fields += ["evidence"] * explain
    nested = answers.group_by("index").agg(answers=pl.struct(fields))
    every = asked.texts.to_frame().with_row_index().cast({"index": pl.Int64})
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
    from ..facts import read_facts

    loaded = api.load(model)
    arities = loaded.schema.arity[loaded.target_ids(target)].tolist()
    given = read_facts(facts, loaded.reading(options["reading"]))
    if density:
        for row in loaded.density(given, **options).iter_rows():
            log.warning(
                "Layer {}, arity {}: {:,} tuples computed, {:,} kept, density {:.2g}.".format(*row)
            )
    batches = loaded.infer_batches(
        given, target=target, min_probability=min_probability, cluster=cluster, **options
    )
    log.info(f"Facts listed: {sink.stream(batches, arities):,}.")


def evaluate(
    model: ModelFile,
    facts: FactFiles,
    test: Annotated[
        list[Path], Option(metavar="FILE", help="True facts to find. May be repeated.")
    ],
    out: Output,
    common: Common,
    known: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Other true facts, to be filtered out.")
    ] = None,
    protocol: Annotated[
        str | None, Option(metavar="NAME", help="ranking, auc-pr, auc-pr-spaloc or labels.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page of plots.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Measure a model on test facts."""
    inputs = [model, *facts, *test, *(known or [])]
    if report:
        check_output(report, inputs)
        if out.output and report.resolve() == out.output.resolve():
            raise InputError("--report and -o name the same file.")
    sink, options = out.sink(inputs), common.start()
    import polars as pl

    from .. import api

    result = api.load(model).evaluate(
        facts, test, known=known or None, protocol=protocol, seed=seed, report=report, **options
    )
    if sink.format == "jsonl":
        return sink.write_record(result)
    method, whole = (
        result.pop("method"),
        {k: x for k, x in result.items() if not isinstance(x, list)},
    )
    rows = result["relations"] if result["protocol"] == "labels" else [whole]
    frame = pl.DataFrame([{"protocol": result["protocol"], **row} for row in rows])
    if sink.format == "table":
        return sink.write_text(f"{table(frame)}{method}\n")
    return sink.write(frame.with_columns(method=pl.lit(method)))
