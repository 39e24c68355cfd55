"""The fact store, its indexes, and the readers that fill it."""

from ._index import Graph, Lookup, query_keys
from ._labels import Labels
from ._neighbours import Neighbours
from ._ranges import Lists, offsets, spread
from ._read import Source, read, read_facts, read_names, read_rows
from ._rows import Layout, ReadOptions, place, refuse
from ._schema import MAX_ARITY, Schema
from ._split import hold_out
from ._store import ABSENT, Claims, Facts, Questions, number
from ._syntax import format_query, parse_query
from ._write import delimited, flatten

__all__ = [
    "ABSENT",
    "MAX_ARITY",
    "Claims",
    "Facts",
    "Graph",
    "Labels",
    "Layout",
    "Lists",
    "Lookup",
    "Neighbours",
    "Questions",
    "ReadOptions",
    "Schema",
    "Source",
    "delimited",
    "flatten",
    "format_query",
    "hold_out",
    "number",
    "offsets",
    "parse_query",
    "place",
    "query_keys",
    "read",
    "read_facts",
    "read_names",
    "read_rows",
    "refuse",
    "spread",
]
