"""Clues, and what they said about one cell, in words."""

from typing import Any, NamedTuple

import numpy as np

from ..attributes import shown
from ..progress import counted
from ..store import native_value
from ._column import Column
from ._surroundings import Key, Surroundings

FORMULAS = {"times": np.multiply, "divided by": np.divide, "plus": np.add, "minus": np.subtract}
_SUMMARIES = {"median": "median", "least": "lowest", "most": "highest", "sum": "sum"}


class Clue(NamedTuple):
    """One source of evidence for a column."""

    kind: str
    key: Key
    detail: Any = None  # a second key or clue, an attribute to multiply by, or a number of rows


class Reason(NamedTuple):
    clue: Clue
    code: int  # what the peers share with the row
    value: float  # for a class its votes, and for a number what the clue read
    size: float  # the rows or entities that it comes from


def route(around: Surroundings, key: Key) -> str:
    """Such as `Track.AlbumId → Album.Title`. A step against a foreign key's direction has `←`."""
    names = around.facts.schema.names
    parts = [
        ("← " if step.end < step.start else "→ ") + names[step.relation] for step in key.path.steps
    ]
    return " ".join([*parts, *[f"→ {key.attribute}"] * bool(key.attribute)]).removeprefix("→ ")


def number_text(value: float, type_: str, digits: int = 8) -> str:
    if type_ == "date":
        return str(native_value(round(value), type_))
    return f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def _shared(around: Surroundings, key: Key, code: int) -> str:
    if key.words:
        return f"the word “{around.words[str(key.attribute)][code]}” in {route(around, key)}"
    if code < around.size:
        value = shown(around.facts, around.facts.entities[code])
    elif (code := code - around.size) < len(around.texts):
        value = repr(around.texts[code][:60])
    else:
        type_ = around.attributes[str(key.attribute)].type
        value = number_text(around.amounts[code - len(around.texts)], type_)
    return f"{route(around, key)} = {value}"


def _read(around: Surroundings, clue: Clue) -> str:
    """What a clue of single numbers reads."""
    second = f" {clue.kind} {route(around, clue.detail)}" if clue.kind in FORMULAS else ""
    return route(around, clue.key) + second


def class_sentence(column: Column, reason: Reason | None) -> str:
    if reason is None:
        return "No single column decides it; it is usual for rows like this one."
    (kind, key, detail), code, votes, count = reason
    path, share = route(column.around, key), f"{votes:,.0f} of the {count:,.0f}"
    if kind == "copy":
        return f"It is the value of {path}." if count == 1 else f"It is {share} values of {path}."
    if kind == "match":
        return f"Its {route(column.around, detail)} matches this row's {path}."
    rows = {"order": f"nearest rows by {path}", "linked": f"rows linked by {path}"}.get(kind)
    rows = rows or f"other rows with {_shared(column.around, key, code)}"
    return f"It is the value of {share} {rows}."


def number_sentence(column: Column, reason: Reason, noun: str = "row") -> str:
    """The reason's `value` is in the units of what it read."""
    (kind, key, detail), code, value, count = reason
    around, path = column.around, route(column.around, key)
    if kind == "count":
        return f"It has {counted(round(count), noun)} by {path}."
    if kind in FORMULAS:
        return f"{_read(around, reason.clue)} is {number_text(value, column.type)}."
    if kind == "order":
        return f"The {count:.0f} nearest by {path} have about {number_text(value, column.type, 4)}."
    if kind == "peers":
        peers = f"{counted(round(count), f'other {noun}')} with {_shared(around, key, code)}"
        allowing = f", allowing for {_read(around, detail)}" if detail else ""
        return f"From {peers}{allowing}: about {number_text(value, column.type, 4)}."
    text = number_text(value, around.attributes[str(key.attribute)].type)
    if kind == "value" or (count == 1 and not detail):
        return f"{path} is {text}."
    times = f" times {detail}" if detail else ""
    return (
        f"The {_SUMMARIES[kind]} of {path}{times}, over {counted(round(count), noun)}, is {text}."
    )
