"""Readers and writers of facts, with one module for each format."""

from ._read import Source, read, read_facts, read_labels, read_names, read_rows, read_true_rows
from ._rows import Layout, ReadOptions, expecting, place, refuse
from ._query_syntax import format_query, parse_query
from ._write import WRITER, delimited, flatten
