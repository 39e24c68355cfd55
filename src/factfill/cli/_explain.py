"""`factfill explain` and `factfill rules`"""

from typing import Annotated

from .. import api
from ..errors import InputError
from ..progress import log
from ._options import Asked, ClaimsFile, Common, Inputs, Targets, flag
from ._output import Output

_PAGES = {".html": "html", ".htm": "html", ".txt": "table"}
_PROGRAMS = dict.fromkeys([".lp", ".dl", ".txt"], "table")


def explain(
    inputs: Inputs,
    out: Output,
    common: Common,
    query: Asked = None,
    claims: ClaimsFile = None,
) -> None:
    """Show the facts behind a claim, such as -q 'uncle(ann, bob)'. -o FILE.html draws them."""
    if bool(query) == (claims is not None):
        raise InputError("Give either -q 'relation(name, name)' or --claims FILE.")
    sink, options = out.sink([*inputs.files, *common.files, claims], _PAGES), common.start()
    from . import _text

    found = inputs.model().explain(
        inputs.facts, api.Queries.parse(query) if query else claims, **options
    )
    if sink.path and sink.format == "html":
        return found.save_page(sink.path)
    if sink.format == "table":
        return sink.write_text(_text.explanations(found))
    nested = [] if sink.format == "jsonl" else ["evidence", "chains", "against", "absent"]
    return sink.write(found.to_frame().drop(nested))


def rules(
    inputs: Inputs,
    out: Output,
    common: Common,
    target: Targets = None,
    with_facts: Annotated[bool, flag("--with-facts", "Add the facts to the program.")] = False,
) -> None:
    """Print what the model has learned, as Datalog clauses that clingo reads."""
    sink, options = out.sink([*inputs.files, *common.files], _PROGRAMS), common.start()
    if with_facts and sink.format != "table":
        raise InputError(f"--with-facts applies to Datalog output, and not to {sink.format}.")
    from ..datalog import fact_text
    from . import _text

    reasoner = inputs.model().bind(inputs.facts, **options)
    found, given = reasoner.rules(target=target), reasoner.graph
    if (verdict := reasoner.summary.get("verdict", "learned")) != "learned":
        log.warning(f"These rules may mean nothing, as the verdict on the model is: {verdict}.")
    if found["confidence"].has_nulls():
        log.info("To count support and confidence, pass the true labels among the facts.")
    if sink.format != "table":
        return sink.write(found)
    atoms = (fact_text(relation, names) + "\n" for relation, *names in given) if with_facts else ()
    return sink.write_text([*_text.datalog(found), *atoms])
