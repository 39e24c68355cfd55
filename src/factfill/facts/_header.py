"""Recognising a header row, and what it says each column holds."""

import re
from typing import NamedTuple

_WORDS = {
    "head": "head subject source from src subj sub start h s lhs",
    "relation": "relation predicate type relationship rel pred property edge link label verb r p",
    "tail": "tail object target to dst dest destination obj tgt end t o rhs",
}
_ROLE = {word: role for role, words in _WORDS.items() for word in words.split()}
_ARGUMENT = re.compile(r"(?:argument|arg|entity|node|e)(\d{1,4})")
_QUALIFIER = re.compile(r"(?<=.)(?:id|name|label|entity|node|type)$")
_VAGUE = re.compile(
    r"(?:relation|predicate|entity|subject|object|column|col|argument|arg|node|id|name|value|key)"
    r"(?:\d+|[ab]|s)?"
)


class Columns(NamedTuple):
    """Where the parts of a fact stand in a row."""

    relation: int | str  # a column, or the name of the relation of all rows
    arguments: list[int]
    ragged: bool  # whether a row may end before its last argument column
    label: int | None = None


def _normal(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def recognise(cells: list[str]) -> Columns | None:
    """The columns that this row names, if it is a header that factfill understands."""
    words = [_normal(cell) for cell in cells]

    def find(role: str) -> int | None:
        """An exact name beats a qualified one (`head_id`), and `relation` beats `label`."""
        for names in (words, [_QUALIFIER.sub("", word) for word in words]):
            for word in _WORDS[role].split():
                if word in names:
                    return names.index(word) if names.count(word) == 1 else None
        return None

    head, relation, tail = map(find, _WORDS)
    if relation is None:
        return None
    label = next((i for i, word in enumerate(words) if word == "label" and i != relation), None)
    if head is not None and tail is not None:
        return Columns(relation, [head, tail], False, label)
    numbered = sorted((int(m[1]), i) for i, w in enumerate(words) if (m := _ARGUMENT.fullmatch(w)))
    numbers = [number for number, _ in numbered]
    if numbers and numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[-1] + 1)):
        return Columns(
            relation,
            [i for _, i in numbered],
            relation == 0 or words[numbered[0][1]].startswith("arg"),
            label,
        )
    return None


def is_header_word(cell: str) -> bool:
    """Whether headers use this word."""
    word = _normal(cell)
    return bool({word, _QUALIFIER.sub("", word)} & _ROLE.keys() or _VAGUE.fullmatch(word))
