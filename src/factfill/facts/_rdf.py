"""N-Triples and Turtle."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from ..errors import InputError
from ._rows import of_facts, place
from ._text import read_text, source_name

_GENERATED = re.compile("[0-9a-f]{20,32}")
"""The random label that the parser gives to a blank node that has none."""


def read_rdf(path: Path, encoding: str | None) -> pl.DataFrame:
    """An IRI is named in full, and a literal by its text, with `@` and its language if any."""
    import pyoxigraph as rdf

    source, unlabelled = source_name(path), dict[str, int]()
    text = read_text(path, encoding)

    def name(term: Any) -> str:
        if isinstance(term, rdf.NamedNode):
            return term.value
        if isinstance(term, rdf.Literal):
            return f"{term.value}@{term.language}" if term.language else term.value or '""'
        if not isinstance(term, rdf.BlankNode):
            raise InputError(f"{source}: a triple within a triple cannot be read.")
        label = term.value
        if _GENERATED.fullmatch(label):
            label = f"#{unlabelled.setdefault(label, len(unlabelled) + 1)}"
        return f"_:{label}@{path.name}"  # a blank node belongs to its file

    try:
        triples = rdf.parse(text, rdf.RdfFormat.TURTLE, lenient=True)  # N-Triples is a subset
        rows = [(None, t.predicate.value, [name(t.subject), name(t.object)], None) for t in triples]
    except SyntaxError as error:
        problem = error.msg.split(": ", 1)[-1].rstrip(".")
        raise InputError(
            f"{place(source, error.lineno)}: this is not valid RDF. {problem:.200}."
        ) from error
    except MemoryError as error:
        raise InputError(
            f"{source}: a literal is too long, or its quotes are not closed."
        ) from error
    return of_facts(source, rows)
