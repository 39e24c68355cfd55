"""`factfill evaluate`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..errors import InputError
from ..files import check_output
from ..printing import printable
from ._apply import Candidates
from ._options import Common, FactFiles, ModelFile, Seed
from ._output import Output, table

_MOST_NAMED = 10


def evaluate(
    model: ModelFile,
    facts: FactFiles,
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
    inputs = [model, *facts, *test, *(known or []), candidates]
    if report:
        check_output(report, inputs)
        if out.output and report.resolve() == out.output.resolve():
            raise InputError("--report and -o name the same file.")
    sink, options = out.sink(inputs), common.start()
    import polars as pl

    from .. import api

    result = api.load(model).evaluate(
        facts,
        test,
        known=known or None,
        candidates=candidates,
        protocol=protocol,
        seed=seed,
        report=report,
        **options,
    )
    if sink.format == "jsonl":
        return sink.write_record(result)
    if sink.format == "table":
        return sink.write_text("\n".join(_paragraphs(result)))
    whole = {k: x for k, x in result.items() if not isinstance(x, list) and k != "method"}
    for each in result.get("directions", []):
        whole |= {f"{each['direction']}_{k}": x for k, x in each.items() if k != "direction"}
    rows = result.get("relations", [whole]) if result["protocol"] == "labels" else [whole]
    frame = pl.DataFrame([{"protocol": result["protocol"], **row} for row in rows])
    return sink.write(frame.with_columns(method=pl.lit(result["method"])))


def _paragraphs(result: dict[str, Any]) -> Iterator[str]:
    """A row for each figure: of all queries, and then of each direction or labelled relation."""
    import polars as pl

    from ..evaluation import VERDICTS, Figure, gathered

    relations, groups = result.get("relations", []), {"all": result}
    groups |= {f"{each['direction']} queries": each for each in result.get("directions", [])}
    if result["protocol"] == "labels" and len(relations) > 1:
        groups |= {f"{each['relation']} tuples": each for each in relations}
    rows = [
        (group, name, x.value, f"{x.low:.3f} to {x.high:.3f}", x.baseline)
        for group, fields in groups.items()
        for name, x in gathered(fields).items()
        if isinstance(x, Figure)
    ]
    yield table(
        pl.DataFrame(rows, ["of", "figure", "value", "95% interval", "baseline"], orient="row")
    )

    others = (
        f"{name.replace('_', ' ')} {x:.4f}"
        if isinstance(x, float)
        else f"{name.replace('_', ' ')} {x:,}"
        for name, x in gathered(result).items()
        if isinstance(x, int | float)
    )
    text = f"Protocol {result['protocol']}: {', '.join(others)}.\n{VERDICTS[result['verdict']]}\n"
    weak = [repr(each["relation"]) for each in relations if each["verdict"] == "not learned"]
    if weak and result["verdict"] == "learned":
        named = ", ".join(weak[:_MOST_NAMED]) + ", ..." * (len(weak) > _MOST_NAMED)
        text += f"It is not clearly better on {printable(named)}.\n"
    yield text
    yield result["method"] + "\n"
