"""The fact store, its indexes, and the readers that fill it."""

from . import survey
from ._fingerprint import Fingerprint, name_hashes
from ._index import Graph, Lookup, find_groups, query_keys
from ._labels import Labels
from ._mirrors import Mirrors, all_mirrors, constant_mirrors, find_mirrors
from ._neighbours import Neighbours
from ._numbering import ABSENT, distinct, number, stable_sort
from ._ranges import Lists, offsets, spread
from ._read import Source, read, read_facts, read_names, read_rows, read_true_rows
from ._rows import Layout, ReadOptions, expecting, place, refuse
from ._schema import MAX_ARITY, Schema
from ._split import by_relation, divide, hold_out, hold_out_with_mirrors
from ._store import Claims, Facts, Questions
from ._syntax import format_query, parse_query
from ._write import WRITER, delimited, flatten

__all__ = [
    "ABSENT",
    "MAX_ARITY",
    "WRITER",
    "Claims",
    "Facts",
    "Fingerprint",
    "Graph",
    "Labels",
    "Layout",
    "Lists",
    "Lookup",
    "Mirrors",
    "Neighbours",
    "Questions",
    "ReadOptions",
    "Schema",
    "Source",
    "all_mirrors",
    "by_relation",
    "constant_mirrors",
    "delimited",
    "distinct",
    "divide",
    "expecting",
    "find_groups",
    "find_mirrors",
    "flatten",
    "format_query",
    "hold_out",
    "hold_out_with_mirrors",
    "name_hashes",
    "number",
    "offsets",
    "parse_query",
    "place",
    "query_keys",
    "read",
    "read_facts",
    "read_names",
    "read_rows",
    "read_true_rows",
    "refuse",
    "spread",
    "stable_sort",
    "survey",
]
