"""RDF, in the syntaxes that pyoxigraph parses."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from ..errors import InputError
from ..progress import counted, log
from ._files import File
from ._rows import ReadOptions, place, rows_from_tuples

_GENERATED = re.compile("[0-9a-f]{20,32}")  # the parser's random label for an unlabelled node
_TURTLE = re.compile(r"(?:\s|#.*)*+@?(?:prefix|base)\s", re.IGNORECASE)


def read_rdf(file: File, text: str, options: ReadOptions, *, syntax: str) -> Iterator[pl.DataFrame]:
    """An IRI is named in full, and a literal by its text, with `@` and its language if any.

    Blank nodes and relative IRIs are named after their file: `_:n@a/data.ttl`, `a/data.ttl#me`.
    """
    import pyoxigraph as rdf

    if file.ending == ".owl" and _TURTLE.match(text):  # an ontology comes in either syntax
        syntax = "TRIG"
    here, path = Path.cwd().as_uri().rstrip("/") + "/", file.path.resolve().as_uri()
    unlabelled, graphs = dict[str, int](), set()

    def name(term: Any) -> str:
        if isinstance(term, rdf.NamedNode):
            return term.value.removeprefix(here) or quote(file.path.name)
        if isinstance(term, rdf.Literal):
            return f"{term.value}@{term.language}" if term.language else term.value or '""'
        if not isinstance(term, rdf.BlankNode):
            raise InputError(f"{file}: a triple within a triple cannot be read.")
        label = term.value
        if _GENERATED.fullmatch(label):
            label = f"#{unlabelled.setdefault(label, len(unlabelled) + 1)}"
        return f"_:{label}@{path.removeprefix(here)}"

    rows, literals = [], []
    base = None if file.ending == ".nt" else path  # N-Triples has no relative IRIs
    try:
        for quad in rdf.parse(text, getattr(rdf.RdfFormat, syntax), base_iri=base, lenient=True):
            graphs.add(quad.graph_name)
            rows.append((None, name(quad.predicate), [name(quad.subject), name(quad.object)], None))
            if options.wide:
                term = quad.object
                is_literal = isinstance(term, rdf.Literal)
                literals.append((term.value, term.datatype.value) if is_literal else (None, None))
    except SyntaxError as error:
        problem = error.msg.split(": ", 1)[-1].rstrip(".")
        where = place(str(file), error.lineno)
        raise InputError(f"{where}: this is not valid RDF. {problem:.200}.") from error
    except MemoryError as error:
        raise InputError(f"{file}: a literal is too long, or its quotes are not closed.") from error
    if len(graphs) > 1:
        log.warning(f"{file}: took {counted(len(graphs), 'graph')} as one, without their names.")
    table, about = rows_from_tuples(str(file), rows), {"text": pl.String, "datatype": pl.String}
    yield table.hstack(pl.DataFrame(literals, about, orient="row")) if options.wide else table
