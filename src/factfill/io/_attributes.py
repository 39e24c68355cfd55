"""Reading attributes: a row for each entity, rows of `entity attribute value`, or RDF literals."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from ..errors import InputError
from ..options import option
from ..progress import counted, log
from ..store import ABSENT, Attribute, Facts, encode_names
from ._column_types import IGNORE, STRING, Cells, Typed, type_columns, words_of
from ._header_words import header_roles, is_auto_header, is_index
from ._rows import ReadOptions, join_words, place, refuse
from ._tables import as_text_column
from ._wide_tables import WideTable, wide_tables

_ATTRIBUTE_WORDS = "attribute", "attr", "property", "key", "variable", "field", "predicate"
_MOST_HEADER_WORDS = 5  # a cell with more is a description
_LONGEST_NAME = 30  # characters, typically; such short texts with no header label their entities
_XSD = {
    "number": "decimal|double|float|.*[iI]nteger|.*[iI]nt|.*[lL]ong|.*[sS]hort|.*[bB]yte|gYear",
    "date": "date|dateTime|dateTimeStamp",
    "class": "boolean",
    STRING: "string|langString|normalizedString|token|anyURI",
}
_PLURALS = {"name": "names", "text": "text", "class": "classes", "date": "dates"}


class _Column(NamedTuple):
    entity: pl.Series
    cells: Cells
    unnamed: bool = False  # it has no header, and is called after its file


def with_attributes(facts: Facts, source: Any, options: ReadOptions | None) -> Facts:
    """The facts with the attributes of a file or a frame, or of a list of those."""
    if source is None:
        return facts
    options, columns = options or ReadOptions(), list[_Column]()
    several = isinstance(source, list | tuple) and not all(isinstance(x, dict) for x in source)
    for table in (
        x for item in (source if several else [source]) for x in wide_tables(item, options)
    ):
        if isinstance(table, WideTable):
            columns += _of_table(table, facts)
        else:
            facts = _without_literals(facts, table)
            columns += _of_rows(table)
    if not columns:
        where = source if isinstance(source, str | os.PathLike) else option("attributes")
        raise InputError(f"{where}: there are no attributes in it.")
    found = dict[str, list[Attribute]]()
    for column, typed in zip(
        columns, type_columns([x.cells for x in columns], options), strict=True
    ):
        if typed.type != IGNORE:
            name, attribute = _attribute(column, typed)
            found.setdefault(name, []).append(attribute)
    attributes = {name: _merged(name, parts) for name, parts in sorted(found.items())}
    described = facts.described({**facts.attributes, **attributes})
    _report(attributes, len(described.entities), len(described.entities) - len(facts.entities))
    return described


def _of_table(table: WideTable, facts: Facts) -> Iterator[_Column]:
    headed = table.header is not None or _starts_with_header(table, facts)
    table = table.with_header() if headed else table
    cells, where = table.cells, place(table.source, None)
    if not len(cells):
        return
    if cells.width < 2:
        raise InputError(f"{where}: attributes need a column of entities, and at least one more.")
    key = _entity_column(cells, facts, where) if headed else "0"
    entity, others = as_text_column(cells[key]).fill_null(""), cells.drop(key)
    rows = pl.DataFrame({"source": table.source, "line": table.lines})
    refuse(rows, entity == "", "the row names no entity.")
    _check_shared(entity, facts, where)
    column = Cells(table.name, "", entity, table.source, table.lines, table.marks_blanks)
    if others.width == 2 and _is_long(entity, others, headed):
        names, values = as_text_column(others[:, 0]), others[:, 1]
        for name, at in (
            names.to_frame("name").with_row_index().group_by("name").all().sort("name").iter_rows()
        ):
            yield _Column(
                entity[at], column._replace(name=name, values=values[at], lines=table.lines[at])
            )
    elif headed:
        for name in others.columns:
            if not (is_index(name) and name.casefold() != "id"):
                yield _Column(entity, column._replace(name=name, values=others[name]))
    elif others.width == 1:
        yield _Column(entity, column._replace(name=table.name, values=others[:, 0]), unnamed=True)
    else:
        raise InputError(f"{where}: the first row has to be a header that names the attributes.")


def _starts_with_header(table: WideTable, facts: Facts) -> bool:
    """A header names no entity, and has no number, no long text and no value of its column."""
    first, body = table.cells.row(0), table.cells[1:]
    if is_auto_header(first):
        return True
    if encode_names(pl.Series(first[:1]), facts.entities)[0] != ABSENT:
        return False
    if any(map(str.isdigit, first[0])) and body[:, 0].str.contains(r"\d").all():
        return False
    recurs = any(
        cell and (column == cell).sum() > 1 for cell, column in zip(first, body, strict=True)
    )
    long = (
        first[1:] and all(first) and max(len(cell.split()) for cell in first) > _MOST_HEADER_WORDS
    )
    return not (recurs or long)


def _entity_column(cells: pl.DataFrame, facts: Facts, where: str) -> str:
    """The first, unless another names far more of the entities, as `id` after `name` does."""
    plain = [name for name, kind in cells.schema.items() if not kind.is_nested()]
    names = [name for name in plain if not is_index(name) or name.casefold() == "id"] or plain
    shared = dict[str, int]()
    for name in names:
        distinct = as_text_column(cells[name].unique())
        shared[name] = int((encode_names(distinct, facts.entities) != ABSENT).sum())
        if 2 * shared[name] >= min(len(cells), len(facts.entities)):
            return name
    return next(name for name in names if 2 * shared[name] >= max(shared.values()))


def _check_shared(entity: pl.Series, facts: Facts, where: str) -> None:
    if not entity.is_in(facts.entities.implode()).any():
        raise InputError(
            f"{where}: none of its entities, such as {entity[0]!r:.60}, is in the facts, which "
            f"have names such as {facts.entities[0]!r:.60}."
        )


def _is_long(entity: pl.Series, others: pl.DataFrame, headed: bool) -> bool:
    """Whether the rows are `entity attribute value`."""
    if not headed:
        return entity.n_unique() < len(entity) or others[:, 0].n_unique() == 1
    middle, last = ("".join(words_of(name)) for name in others.columns)
    as_facts = header_roles(["head", *others.columns]).complete and last != "target"
    return as_facts or (middle in _ATTRIBUTE_WORDS and last in ("value", "object"))


def _of_rows(rows: pl.DataFrame) -> Iterator[_Column]:
    """From RDF, the literals; from Prolog, facts such as `age(ann, 17)`."""
    is_rdf = "datatype" in rows.columns
    rows = rows.drop_nulls("datatype") if is_rdf else rows
    refuse(rows, pl.col("arguments").list.len() != 2, "an attribute has an entity and a value.")
    for (name,), part in (
        rows.sort("relation", maintain_order=True).partition_by("relation", as_dict=True).items()
    ):
        entity, values = (part["arguments"].list.get(i) for i in (0, 1))
        declared = _rdf_type(part["datatype"]) if is_rdf else None
        source, lines = part["source"][0], None if is_rdf else part["line"]
        values = part["text"] if is_rdf else values
        yield _Column(entity, Cells("", str(name), values, source, lines, is_rdf, declared))


def _rdf_type(datatypes: pl.Series) -> str | None:
    """None, so that the values decide, if the literals differ in type or have an unusual one."""
    names = [iri.rpartition("#")[2] for iri in datatypes.unique()]
    fitting = (x for x, pattern in _XSD.items() if all(re.fullmatch(pattern, n) for n in names))
    return next(fitting, None)


def _without_literals(facts: Facts, rows: pl.DataFrame) -> Facts:
    """If one RDF file gives both the facts and the attributes, a literal is only an attribute."""
    if "datatype" not in rows.columns:
        return facts
    ids = facts.find(facts.encode(rows.drop_nulls("datatype")))
    if (ids == ABSENT).all():
        return facts
    if not len(rest := facts.without(ids[ids != ABSENT])):
        raise InputError("All of the facts are literals, so nothing links the entities.")
    return rest.trimmed()


def _attribute(column: _Column, typed: Typed) -> tuple[str, Attribute]:
    """A column of text with no header is called `text`, or `name` if it is short."""
    filled, name = typed.values.is_not_null(), column.cells.name
    entity, values = column.entity.filter(filled), typed.values.filter(filled)
    type_: Any = typed.type
    if column.unnamed and type_ == "text":
        short = 2 * (values.str.len_chars() <= _LONGEST_NAME).sum() > len(values)
        name = type_ = "name" if short else "text"
    return name, Attribute(type_, entity, values)


def _merged(name: str, parts: list[Attribute]) -> Attribute:
    """In the order of the entities, so that the order of the rows leaves no trace."""
    if len({part.value.dtype for part in parts}) > 1 or len({x.type == "date" for x in parts}) > 1:
        raise InputError(f"The attribute {name!r} has different types in different tables.")
    rows = pl.concat(pl.DataFrame({"entity": x.entity, "value": x.value}) for x in parts)
    if parts[0].type == "vector":
        rows = rows.unique("entity", keep="first").sort("entity")
    else:
        rows = rows.unique().sort("entity", "value")
    if parts[0].is_ordered and (several := rows["entity"].is_duplicated()).any():
        some = rows["entity"].filter(several).unique(maintain_order=True)
        log.warning(
            f"{name!r} has several values for {counted(len(some), 'entity')}, such as "
            f"{some[0]!r:.60}. The middle one is taken."
        )
        rows = rows.group_by("entity", maintain_order=True).agg(
            pl.col("value").quantile(0.5, "lower")
        )
    return Attribute(parts[0].type, rows["entity"], rows["value"])


def _report(attributes: dict[str, Attribute], entities: int, new: int) -> None:
    by_type = dict[str, list[str]]()
    for name, attribute in attributes.items():
        by_type.setdefault(_PLURALS.get(attribute.type, f"{attribute.type}s"), []).append(
            repr(name)
        )
    taken = "; ".join(f"{join_words(names)} as {type_}" for type_, names in by_type.items())
    log.info(
        f"Attributes: took {taken or 'none'}."
        + f" {new:,} of the {entities:,} entities have attributes and no facts." * (new > 0)
    )
