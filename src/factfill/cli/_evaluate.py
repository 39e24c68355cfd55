"""`factfill evaluate`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..errors import InputError
from ..files import check_output
from ._apply import Candidates
from ._options import Common, Inputs, Seed
from ._output import Output


def evaluate(
    inputs: Inputs,
    test: Annotated[
        list[Path], Option(metavar="FILE", help="Facts to find, or labelled rows. May be repeated.")
    ],
    out: Output,
    common: Common,
    known: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Other true facts, to be filtered out.")
    ] = None,
    candidates: Candidates = None,
    protocol: Annotated[
        str | None, Option(metavar="NAME", help="ranking, auc-pr, auc-pr-spaloc or labels.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page of plots.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Measure a model on test facts."""
    files = [*inputs.files, *common.files, *test, *(known or []), candidates]
    if report:
        check_output(report, files)
        if out.output and report.resolve() == out.output.resolve():
            raise InputError("--report and -o name the same file.")
    sink, options = out.sink(files), common.start()
    import polars as pl

    from . import _text

    options |= {"known": known or None, "candidates": candidates, "report": report}
    result = inputs.model().evaluate(inputs.facts, test, protocol=protocol, seed=seed, **options)
    if sink.format == "jsonl":
        return sink.write_records([result])
    if sink.format == "table":
        return sink.write_text(_text.evaluation(result))
    whole = {name: result[name] for name in result if not isinstance(result[name], list)}
    del whole["method"]  # it goes last
    for row in result.get("directions", []):
        whole |= {f"{row['direction']}_{name}": row[name] for name in row if name != "direction"}
    rows = result.get("relations", [whole]) if result["protocol"] == "labels" else [whole]
    frame = pl.DataFrame([{"protocol": result["protocol"], **row} for row in rows])
    return sink.write(frame.with_columns(method=pl.lit(result["method"])))
