"""`factfill explain` and `factfill rules`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..errors import InputError
from ..printing import printable
from ._options import Common, FactFiles, ModelFile, Targets, log
from ._output import Output

_PAGES = {".html": "html", ".htm": "html", ".txt": "table"}
_PROGRAMS = dict.fromkeys([".lp", ".dl", ".txt"], "table")


def explain(
    model: ModelFile,
    facts: FactFiles,
    out: Output,
    common: Common,
    query: Annotated[
        list[str] | None,
        Option("--query", "-q", help="Such as 'uncle(ann, bob)'. May be repeated."),
    ] = None,
    claims: Annotated[Path | None, Option(metavar="FILE", help="A table of claims.")] = None,
) -> None:
    """Show the facts that carry a claim. -o FILE.html draws them."""
    if bool(query) == (claims is not None):
        raise InputError("Give either -q 'relation(name, name)' or --claims FILE.")
    sink, options = out.sink([model, *facts, claims], _PAGES), common.start()
    from .. import api

    found = api.load(model).explain(facts, api.Queries.parse(query) if query else claims, **options)
    if sink.path and sink.format == "html":
        return found.save_page(sink.path)
    if sink.format == "table":
        paragraphs = (
            "\n  ".join(printable(x, one_line=True) for x in [each.title, *each.lines()])
            for each in found
        )
        return sink.write_text("\n\n".join(paragraphs) + "\n")
    nested = [] if sink.format == "jsonl" else ["evidence", "chains", "against", "absent"]
    return sink.write(found.to_frame().drop(nested))


def rules(
    model: ModelFile,
    facts: FactFiles,
    out: Output,
    common: Common,
    target: Targets = None,
    with_facts: Annotated[
        bool, Option("--with-facts", help="Add the facts, to make a program that runs alone.")
    ] = False,
) -> None:
    """Print what the model has learned, as Datalog clauses that clingo reads."""
    sink, options = out.sink([model, *facts], _PROGRAMS), common.start()
    if with_facts and sink.format != "table":
        raise InputError(f"--with-facts applies to Datalog output, and not to {sink.format}.")
    from .. import api
    from ..datalog import fact_text
    from ..io import read_facts

    loaded = api.load(model)
    given = read_facts(facts, loaded.reading(options["reading"]))
    found = loaded.rules(given, target=target, **options)
    if (verdict := loaded.summary.get("verdict", "learned")) != "learned":
        log.warning(f"These rules may mean nothing, as the verdict of the fit was: {verdict}.")
    if found["confidence"].has_nulls():
        log.info("To count support and confidence, pass the true labels among the facts.")
    if sink.format != "table":
        return sink.write(found)
    lines = list(program(found))
    lines += [fact_text(relation, names) for relation, *names in given] if with_facts else []
    return sink.write_text("\n".join(lines) + "\n")


def program(found: Any) -> Iterator[str]:
    """Names never stand in a comment, which they could end."""
    for clauses in found.partition_by("relation", maintain_order=True):
        coverage = clauses["coverage"][-1]
        yield f"% These cover {coverage:.1%} of the model's output for their relation."
        for row in clauses.iter_rows(named=True):
            figures = [] if row["support"] is None else [f"support {row['support']}"]
            figures += [
                f"{name} {row[name]:.3f}"
                for name in ("confidence", "agreement")
                if row.get(name) is not None
            ]
            yield f"{row['rule']}  % {', '.join(figures)}"
        yield ""
    if not len(found):
        yield "% No chain that the model uses makes a rule."
