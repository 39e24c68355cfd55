"""The facts behind the reasons for one entity's number."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from ..store import native_value
from ._column import Column
from ._reasons import Reason
from ._surroundings import Path, Rows, entries

_SHOWN = 2  # entities for each reason

Fact = tuple[str, ...]


def facts_behind(column: Column, entity: int, reasons: list[Reason]) -> list[Fact]:
    """The paths that lead to the numbers which were read, and those numbers."""
    return list(dict.fromkeys(x for reason in reasons for x in _facts_of(column, entity, reason)))


def _facts_of(column: Column, entity: int, reason: Reason) -> Iterator[Fact]:
    around, (kind, key, _) = column.around, reason.clue
    if kind == "peers":
        rows = column.known[0]
        sharing = rows[entries(around.read(key, Rows.blank(rows))[:, [reason.code]])[0]]
        peers = sharing[sharing != entity]
        for row in [entity, *_closest(peers, around.numbers(column.name), reason.value)]:
            walks = (
                x for x in _walks(column, row, key.path) if key.attribute or x[0] == reason.code
            )
            yield from next(walks, (row, []))[1]
            if row != entity:
                yield _value(column, column.name, row)
    elif kind != "order" and key.attribute:
        walks_to = dict(islice(_walks(column, entity, key.path), 1000))
        ends = np.array(
            [end for end in walks_to if (end, key.attribute) != (entity, column.name)], int
        )
        for end in _closest(ends, around.numbers(key.attribute), reason.value):
            yield from [*walks_to[end], _value(column, key.attribute, end)]


def _closest(entities: np.ndarray, numbers: np.ndarray, value: float) -> list[int]:
    entities = entities[~np.isnan(numbers[entities])]
    return entities[np.abs(numbers[entities] - value).argsort(kind="stable")[:_SHOWN]].tolist()


def _value(column: Column, name: str, entity: int) -> Fact:
    around = column.around
    value = native_value(around.numbers(name)[entity], around.attributes[name].type)
    return name, around.facts.entities[entity], str(value)


def _walks(column: Column, entity: int, path: Path) -> Iterator[tuple[int, list[Fact]]]:
    """Where the path ends, and the facts on the way."""
    if not path.steps:
        yield entity, []
        return
    facts, (relation, start, end) = column.around.facts, path.steps[0]
    rows = facts.claims(np.flatnonzero(facts.relation == relation)).arguments
    for row in rows[rows[:, start] == entity, : facts.schema.arities[relation]]:
        fact = facts.schema.names[relation], *facts.entities.gather(row)
        for last, rest in _walks(column, int(row[end]), Path(path.steps[1:])):
            yield last, [fact, *rest]
