"""JSON Lines, and JSON that holds one list of rows."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from ..errors import InputError
from ..progress import log
from ._files import File
from ._header_words import header_roles
from ._rdf import read_rdf
from ._rows import ReadOptions, place
from ._tables import Table, as_text, chunk_from_cells, pair_copies

_BATCH_ROWS = 1 << 16  # rows that are held as Python objects at one time
_SPACE = re.compile(r"\s*")
_JSON_LD_KEY = re.compile(r'"@(?:context|graph|id)"\s*:')


def read_json(file: File, text: str, options: ReadOptions) -> Iterator[Table | pl.DataFrame]:
    if _JSON_LD_KEY.search(text[:1000]):  # such keys open a JSON-LD document
        return read_rdf(file, text, options, syntax="JSON_LD")
    return read_json_lines(file, text, options)


def read_json_lines(file: File, text: str, options: ReadOptions) -> Iterator[Table]:
    """Numbers keep their spelling, so `1e3` and `1000` are two names."""
    first = list(islice(_values(str(file), text), 2))
    if len(first) == 1 and (rows := _rows_within(str(file), first[0][1])) is not None:
        yield table_from_records(f"<{file}>", enumerate(rows, 1))
    else:
        yield table_from_records(str(file), _values(str(file), text))


def table_from_records(source: str, records: Iterable[tuple[int, Any]]) -> Table:
    """From numbered rows, which are all lists of cells or all dicts whose keys are the header."""
    keys, kinds, chunks = dict[str, int](), set[type](), []

    def cells(line: int, record: Any) -> list[str]:
        kinds.add(type(record))
        if kinds not in ({dict}, {list}):
            where = place(source, line)
            raise InputError(f"{where}: the rows must be all JSON objects, or all arrays.")
        values = _values_by_key(record, keys) if isinstance(record, dict) else record
        values = [json.dumps(cell) if type(cell) is bool else cell for cell in values]
        return [cell if type(cell) is str else as_text(cell) for cell in values]

    rows = ((line, cells(line, record)) for line, record in records)
    while batch := list(islice(rows, _BATCH_ROWS)):
        chunks.append(chunk_from_cells(source, batch))
    return Table(source, chunks, list(map(str, keys)) or None)


def _values(source: str, text: str) -> Iterator[tuple[int, Any]]:
    """The values that stand one after another in the text, each with its first line."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).raw_decode
    line, start, end = 1, 0, 0
    while (following := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, following), following
        try:
            value, end = decode(text, start)
        except (ValueError, RecursionError) as error:
            where = place(source, getattr(error, "lineno", line))
            raise InputError(f"{where}: this is not valid JSON.") from None
        yield line, value


def _rows_within(source: str, value: Any) -> list[Any] | None:
    """The rows in `[row, ...]`, `{"facts": [row, ...]}` or `{"head": [...], ...}`; else None."""
    if not isinstance(value, dict):
        return value if _is_list_of_rows(value) or value == [] else None
    lists = [key for key, inner in value.items() if _is_list_of_rows(inner)]
    columns = [list(col.values()) if isinstance(col, dict) else col for col in value.values()]
    if not lists and all(isinstance(col, list) and len(col) == len(columns[0]) for col in columns):
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    if not lists or "relation" in value or header_roles(list(value)).pairs:
        return None
    if len(lists) > 1:
        problem = f"{source} holds several lists: {', '.join(map(repr, lists[:10]))}."
        raise InputError(f"{problem} Save the one with the facts as a file of its own.")
    if len(value) > 1:
        log.warning(f"{source}: took the list {lists[0]!r}, and left out what is beside it.")
    rows = value[lists[0]]
    if isinstance(rows[0], list) and isinstance(value.get("columns"), list):  # as pandas writes it
        return [value["columns"], *rows]
    return rows


def _is_list_of_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _values_by_key(record: dict[str, Any], keys: dict[str, int]) -> list[Any]:
    """The values, each in the column of its key. New keys get new columns."""
    if isinstance(record.get("arguments"), list):
        copies = pair_copies(list(record))
        record = {key: value for key, value in record.items() if key not in copies}
        record |= {f"arg{i}": name for i, name in enumerate(record.pop("arguments"), 1)}
    for key in record:
        keys.setdefault(key, len(keys))
    return [record.get(key) for key in keys]
