"""Readers and writers of facts.

`_read` has the entry points, and `_formats` picks a file's reader. Most readers give a table of
text cells (`_tables`), which `_table_rows` turns into rows of relation and arguments (`_rows`).
"""

from ._attributes import with_attributes
from ._query_syntax import format_query, parse_query
from ._read import (
    Source,
    read,
    read_facts,
    read_labels,
    read_names,
    read_rows,
    read_true_rows,
    rows_or_database,
)
from ._rows import ReadOptions, expecting, join_words, place
from ._write import WRITER, delimited, flatten
