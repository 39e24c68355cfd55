"""Which reader a file goes to: by its ending or, where that says little, by its first lines."""

import re
from collections.abc import Iterator
from itertools import chain

import polars as pl

from ..errors import InputError
from ._delimited import split_cells
from ._files import File
from ._json import read_json
from ._parquet import PARQUET, read_parquet
from ._prolog import PROLOG, are_atoms, read_atoms
from ._rdf import RDF_SYNTAXES, read_rdf
from ._rows import ReadOptions
from ._sif import sif_rows
from ._tables import Table
from ._text import join_lines, read_document, read_lines
from ._workbook import WORKBOOKS, read_workbook

_JSON = ".jsonl", ".ndjson", ".json"
_ATOMS = *PROLOG, ".b", ".f", ".n"  # Aleph's, which in a folder may be anything
_DOCUMENTS = ".json", ".jsonld", ".rdf", ".owl", ".xml"
_DELIMITED = ".tsv", ".csv", ".psv", ".tab", ".txt", ".sif"
ENDINGS = {*PROLOG, *RDF_SYNTAXES, *WORKBOOKS, *_JSON, *PARQUET, *_DELIMITED}
"""Those of the files that are read from a folder."""

_UNREAD = {
    **dict.fromkeys([".zst", ".7z", ".rar", ".lz4"], "Unpack it first"),
    **dict.fromkeys(
        [".graphml", ".gexf", ".gml", ".sqlite", ".duckdb", ".feather", ".arrow", ".mat", ".pkl"],
        "Export the facts from it as CSV or Parquet",
    ),
}
_TURTLE = re.compile(r"@(?:prefix|base) |PREFIX \S*: ")
_QUAD = re.compile(r"(?:<\S*>|_:\S+) +<\S*> +.*\.\s*")
_JSON_LD = re.compile(r'"@(?:context|graph|id)"\s*:')
_JSON_START = re.compile(r'\s*(?:\{\s*"[^"]*"\s*:|\[\s*[\[{]\s*"[^"]*"\s*[:,]|\["[^"]*",.*\]\s*\n)')
_SAMPLE = 200  # lines: enough to get past a licence in comments


def parse(file: File, options: ReadOptions) -> Iterator[Table | pl.DataFrame]:
    """The file's tables or, in a format that has no columns to choose from, its rows."""
    ending, encoding = file.ending, options.encoding
    if ending in _UNREAD:
        raise InputError(f"Cannot read {file}. {_UNREAD[ending]}.")
    if ending in WORKBOOKS:
        yield from read_workbook(file, options)
    elif ending in PARQUET:
        yield read_parquet(file)
    elif ending in _DOCUMENTS:
        yield _parse_text(file, read_document(file, encoding), ending, options)
    elif (first := next(chunks := read_lines(file, encoding), None)) is not None:
        chunks, named = chain([first], chunks), ending in (*_ATOMS, *RDF_SYNTAXES, *_JSON)
        if found := ending if named else _ending_for(first["text"][:_SAMPLE].to_list()):
            yield _parse_text(file, join_lines(chunks), found, options)
        elif ending == ".sif":
            yield from map(sif_rows, split_cells(chunks, ending, options.comments))
        else:
            yield Table(str(file), split_cells(chunks, ending, options.comments))


def _ending_for(lines: list[str]) -> str | None:
    """The ending that these lines should have had, unless they are delimited text."""
    filled = [line for line in lines if line.strip() and not line.startswith("#")]
    if not filled:
        return None
    if filled[0].startswith("<?xml"):
        return ".rdf"
    if _TURTLE.match(filled[0]):
        return ".ttl"
    if all(map(_QUAD.fullmatch, filled)):
        return ".nq"
    if _JSON_START.match("\n".join(filled[:3]) + "\n"):
        return ".json"
    return ".pl" if are_atoms(lines) else None


def _parse_text(file: File, text: str, ending: str, options: ReadOptions) -> Table | pl.DataFrame:
    if ending in _ATOMS:
        return read_atoms(file, text, options.encoding)
    if ending == ".json" and _JSON_LD.search(text[:1000]):
        ending = ".jsonld"
    if ending in _JSON:
        return read_json(str(file), text)
    return read_rdf(file, text, RDF_SYNTAXES.get(ending, "RDF_XML"))
