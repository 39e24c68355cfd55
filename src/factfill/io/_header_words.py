"""The words of headers, and the roles that they give to columns."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

# Names for the head and the tail, in three ranks. Those of a lower rank have other meanings too:
# `source` may say where a fact comes from, and `start` since when it holds.
_PAIRS = (
    "head/tail subject/object subj/obj sub/obj h/t s/o lhs/rhs",
    "source/target source/destination source/dest src/dst src/dest src/tgt from/to startid/endid",
    "start/end",
)
_RELATIONS = (  # words that surely mean the relation, and words that may
    "relation predicate relationship rel pred property verb interaction attribute r",
    "type edge link label kind p",
)
_RANKED_PAIRS = [[pair.split("/") for pair in rank.split()] for rank in _PAIRS]
_HEADS, _TAILS = ({pair[i] for rank in _RANKED_PAIRS for pair in rank} for i in (0, 1))
_ROLE_WORDS = {*_HEADS, *_TAILS, *" ".join(_RELATIONS).split()} - {"kind"}  # too often a name
# What may follow a word, as in `head_id`. Where a table has several, the earlier one is taken.
_ENTITY_SUFFIXES = "", "id", "entity", "node", "nodeid", "entityid", "uri", "iri", "name", "label"
_RELATION_SUFFIXES = "", "type", "id", "uri", "iri", "name", "label"
_SUFFIX = re.compile(f"(?<=.)(?:{'|'.join(_ENTITY_SUFFIXES[1:])}|type)$")
_ARGUMENT = re.compile(r"(?:argument|arg|entity|node|e)(\d{1,4})(?:id)?")
_GENERIC_WORD = re.compile(
    r"(?!ida$)"  # a name, and not `id A`
    r"(?:relation|predicate|entity|subject|object|column|col|argument|arg|node|id|name|value|key)"
    r"(?:\d+|[ab]|s)?"
)
_TIME = r"time|timestamp|timeset|date|datetime|day|month|year|since|until"
_INDEX = r"|id|index|idx|row|unnamed\d+"
_METADATA = re.compile(
    rf"{_INDEX}|{_TIME}|key|edgeid|weights?|count|distance|cost|length|rank|score|confidence"
    r"|probability|known|directed|direction|notes?|comments?|description|provenance|value"
)
_NUMBERED = re.compile(r"(|v|x|c|var|col|column|field|unnamed)(\d+)")
_NEO4J = re.compile(r".*:(START_ID|END_ID)(?:\((.*)\))?")


class HeaderRoles(NamedTuple):
    """The columns whose names fit each role best. Two for one role are a tie."""

    relations: list[int]
    pairs: list[list[int]]  # the arguments, which are not always two
    ragged: bool = False  # whether a row may end before its last argument column
    sure_of_relation: bool = False  # whether its name can mean nothing else
    sure_of_pair: bool = False

    @property
    def complete(self) -> bool:
        return bool(self.relations and self.pairs)


def normalise(name: str) -> str:
    """`Subject_ID` is `subjectid`."""
    neo4j = _NEO4J.fullmatch(name)
    return re.sub(r"[\W_]", "", (neo4j[1] if neo4j else name).casefold())


def header_roles(names: Sequence[str]) -> HeaderRoles:
    """`source,target,type` has the relations [2] and the pairs [[0, 1]]."""
    words = list(map(normalise, names))

    def find(word: str, suffixes: Sequence[str]) -> list[int]:
        best = next((word + suffix for suffix in suffixes if word + suffix in words), None)
        return [i for i, other in enumerate(words) if other == best]

    sure = [i for word in _RELATIONS[0].split() for i in find(word, _RELATION_SUFFIXES)]
    vague = [i for word in _RELATIONS[1].split() for i in find(word, ("", "type", "name", "label"))]
    if any(len(words[i]) > 1 for i in sure):  # then `r` is something else, such as a correlation
        sure = [i for i in sure if len(words[i]) > 1]
    # `relation_id` may number the rows, so it does not outrank `type`.
    relations = sure if any(not words[i].endswith("id") for i in sure) else sure + vague

    numbered = sorted((int(m[1]), i) for i, w in enumerate(words) if (m := _ARGUMENT.fullmatch(w)))
    numbers = [number for number, _ in numbered]
    entities = partial(find, suffixes=_ENTITY_SUFFIXES)
    for rank, partners in enumerate(_RANKED_PAIRS):
        found = {(i, j) for head, tail in partners for i in entities(head) for j in entities(tail)}
        if found:
            return HeaderRoles(relations, sorted(map(list, found)), False, bool(sure), rank == 0)
        if numbers and numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[-1] + 1)):
            ragged = relations == [0] or words[numbered[0][1]].startswith("arg")
            return HeaderRoles(relations, [[i for _, i in numbered]], ragged, bool(sure), True)
    # Words of two pairs, as in `subject,relation,target`, do only if nothing else could be meant.
    heads, tails = ({i for word in ends for i in entities(word)} for ends in (_HEADS, _TAILS))
    unexplained = {i for i, name in enumerate(names) if not is_metadata(name)} - heads - tails
    pairs = [] if unexplained - set(relations) else sorted([i, j] for i in heads for j in tails)
    return HeaderRoles(relations, pairs, False, bool(sure))


def is_header_word(cell: str) -> bool:
    word = normalise(cell)
    return bool({word, _SUFFIX.sub("", word)} & _ROLE_WORDS or _GENERIC_WORD.fullmatch(word))


def describes_argument(name: str) -> bool:
    """Whether it is a name such as `source_type` or `object_label`."""
    stem = _SUFFIX.sub("", word := normalise(name))
    return stem != word and stem in _HEADS | _TAILS


def is_metadata(name: str) -> bool:
    """Whether a column of this name is about the row, and plainly no part of its fact."""
    return bool(_METADATA.fullmatch(normalise(name)))


def is_index(name: str) -> bool:
    return bool(re.fullmatch(_INDEX, normalise(name)))


def is_auto_header(names: Sequence[str]) -> bool:
    """Whether these are the names that a program makes up: `0,1,2`, `V1,V2,V3`, `_c0,_c1,_c2`."""
    found = [_NUMBERED.fullmatch(normalise(name)) for name in names[not names[0] :]]
    parts = [(match[1], int(match[2]) - i) for i, match in enumerate(found) if match]
    counted = len(parts) == len(found) > 1 and len(set(parts)) == 1
    return counted and parts[0][1] <= bool(parts[0][0])  # bare numbers start from 0


def id_kind(name: str) -> str:
    """What a column of numbers counts, if its name tells: `album` for `AlbumId`."""
    if neo4j := _NEO4J.fullmatch(name):
        return neo4j[2] or ""
    if re.fullmatch(_TIME, word := normalise(name)):
        return word
    stem = re.fullmatch(r"(\w+?)\d*id\d*", word)
    return stem[1] if stem and not is_header_word(stem[1]) else ""
