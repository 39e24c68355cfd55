"""A database as a graph. A row is an entity, a foreign key a pair, and the rest describe rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from ...errors import InputError
from ...store import Attribute, Facts, Schema, vocabulary_of
from .._column_types import words_of
from ._database import Database, Table


def as_rows(database: Database) -> Facts:
    """Every row as an entity, with the foreign keys as facts and other columns as attributes."""
    tables = [table for table in database.tables.values() if not database.is_link(table)]
    names, number = vocabulary_of(pl.concat(table.entities for table in tables))
    bounds = np.cumsum([table.rows for table in tables])[:-1]
    ids = dict(zip((table.name for table in tables), np.split(number, bounds), strict=True))
    relations = dict(sorted(_relations(database, ids), key=lambda pair: pair[0]))
    schema = Schema(tuple(relations), tuple(rows.shape[1] for rows in relations.values()))
    relation = np.arange(len(relations), dtype=np.int32).repeat(list(map(len, relations.values())))
    arguments = np.concatenate([number[:0], *(rows.ravel() for rows in relations.values())])
    facts = (
        Facts.from_numbers(schema, names, relation, arguments)
        if relations
        else Facts(schema, names, relation, arguments)
    )
    facts.attributes = {
        name: x for table in tables for name, x in _attributes(table, ids[table.name], names)
    }
    return facts


def as_graph(database: Database) -> Facts:
    """As `as_rows`, but a class is a fact too, so that it can be predicted."""
    facts = as_rows(database)
    classes = [
        pl.DataFrame({"relation": name, "head": x.entity, "tail": _class_names(name, x.value)})
        for name, x in facts.attributes.items()
        if x.type == "class"
    ]
    if not (classes or len(facts)):
        raise InputError("The tables have no foreign keys and no classes, so they give no facts.")
    facts.attributes = {name: x for name, x in facts.attributes.items() if x.type != "class"}
    if not classes:
        return facts
    rows = pl.concat(classes).select("relation", arguments=pl.concat_list("head", "tail"))
    return facts.joined(Facts.from_rows(rows))


def _class_names(column: str, values: pl.Series) -> pl.Series:
    """`Brazil` is one thing wherever it stands, but 1 in one column is not 1 in another."""
    return f"{column}:" + values if values.str.contains(r"^\d+$").all() else values


def _relations(database: Database, ids: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    for table in database.tables.values():
        parents = [
            np.append(ids[x.parent], -1)[database.parent_rows(table, x)] for x in table.foreign
        ]
        if table.name not in ids:
            yield table.name, np.column_stack(parents)
            continue
        for key, parent in zip(table.foreign, parents, strict=True):
            if (parent >= 0).any():
                yield table.full_name(*key.columns), np.c_[ids[table.name], parent][parent >= 0]


def _attributes(table: Table, ids: np.ndarray, names: pl.Series) -> Iterator[tuple[str, Attribute]]:
    """The first text that is called a name, such as `companyName`, labels the rows."""
    order, columns = ids.argsort(), table.plain_columns
    labels = [x for x in columns if table.columns[x].type == "name"]
    labels += [
        x for x in columns if table.columns[x].type == "text" and words_of(x)[-1:] == ["name"]
    ]
    for name in columns:
        type_: Any = "name" if name in labels[:1] else table.columns[name].type
        values = table.text([name]) if type_ == "class" else table.columns[name].values
        filled = order[values.is_not_null().to_numpy()[order]]
        attribute = Attribute.of(
            type_ if name in labels[:1] or type_ != "name" else "text",
            names,
            ids[filled],
            values[filled],
        )
        yield table.full_name(name), attribute
