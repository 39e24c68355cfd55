"""Which reader a file goes to: by its ending or, where that says little, by its first lines.

To add a format, write a module with a reader (`_parquet.py` is a short one) and add it to FORMATS.
A reader takes the file, its content and the options, and yields a `Table` of text cells or, if the
format has no columns to choose from, `rows_from_tuples`. It imports its library when it is called.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from ..errors import InputError
from ._delimited import sif_rows, split_cells
from ._files import File, join_lines, read_bytes, read_document, read_lines, read_text
from ._json import read_json, read_json_lines
from ._parquet import PARQUET, read_parquet
from ._prolog import PROLOG, are_atoms, read_atoms
from ._rdf import read_rdf
from ._rows import ReadOptions
from ._tables import Table
from ._workbook import read_workbook

Parsed = Iterator[Table | pl.DataFrame]


class Format(NamedTuple):
    endings: list[str]
    load: Callable[[File, str | None], Any]  # gets the content, given the encoding
    reader: Callable[[File, Any, ReadOptions], Parsed]
    in_folders: bool = True  # False for endings that files of other kinds have too


FORMATS = [
    Format([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_bytes, read_workbook),
    Format(PARQUET, read_bytes, read_parquet),
    Format([".jsonl", ".ndjson"], read_text, read_json_lines),
    Format([".json"], read_document, read_json),
    Format(PROLOG, read_text, read_atoms),
    Format([".b", ".f", ".n"], read_text, read_atoms, in_folders=False),  # Aleph
    # TriG includes Turtle, which includes N-Triples.
    Format([".nt", ".ttl", ".trig", ".n3"], read_text, partial(read_rdf, syntax="TRIG")),
    Format([".nq"], read_text, partial(read_rdf, syntax="N_QUADS")),
    Format([".jsonld"], read_document, partial(read_rdf, syntax="JSON_LD")),
    Format([".rdf", ".owl"], read_document, partial(read_rdf, syntax="RDF_XML")),
    Format([".xml"], read_document, partial(read_rdf, syntax="RDF_XML"), in_folders=False),
]
_BY_ENDING = {ending: form for form in FORMATS for ending in form.endings}
DATA_ENDINGS = {".tsv", ".csv", ".psv", ".tab", ".txt", ".sif"}  # those read from a folder
DATA_ENDINGS |= {ending for ending, form in _BY_ENDING.items() if form.in_folders}

DATABASE_ENDINGS = ".sqlite", ".sqlite3", ".duckdb"
_PACKED = ".7z", ".rar", ".lz4"
_FOREIGN = ".graphml", ".gexf", ".gml", ".feather", ".arrow", ".mat", ".pkl"
_TURTLE = re.compile(r"@(?:prefix|base) |PREFIX \S*: ")
_QUAD = re.compile(r"(?:<\S*>|_:\S+) +<\S*> +.*\.\s*")
_JSON_START = re.compile(r'\s*(?:\{\s*"[^"]*"\s*:|\[\s*[\[{]\s*"[^"]*"\s*[:,]|\["[^"]*",.*\]\s*\n)')
_SNIFFED_LINES = 200  # enough to get past a licence in comments


def parse(file: File, options: ReadOptions) -> Parsed:
    """The file's tables or rows. It is delimited text unless its ending or first lines say not."""
    if file.ending in _PACKED:
        raise InputError(f"Cannot read {file}. Unpack it first.")
    if file.ending in DATABASE_ENDINGS:
        raise InputError(f"{file} is a database. It can give the facts, but no other input.")
    if file.ending in _FOREIGN:
        raise InputError(f"Cannot read {file}. Export the facts from it as CSV or Parquet.")
    if form := _BY_ENDING.get(file.ending):
        yield from form.reader(file, form.load(file, options.encoding), options)
    elif (first := next(chunks := read_lines(file, options.encoding), None)) is not None:
        chunks = chain([first], chunks)
        if ending := _sniff_ending(first["text"][:_SNIFFED_LINES].to_list()):
            yield from _BY_ENDING[ending].reader(file, join_lines(chunks), options)
        else:
            cells = split_cells(chunks, file.ending, options)
            yield from map(sif_rows, cells) if file.ending == ".sif" else [Table(str(file), cells)]


def _sniff_ending(lines: list[str]) -> str | None:
    """The ending of the format that these lines are in, or None for delimited text."""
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
