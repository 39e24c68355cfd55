"""Names for what attributes add to a graph: words, classes and values, and their relations.

These are *evidence* only, and never answers. Their names start with the last character of Unicode,
so they clash with no real name, and are numbered after all real ones.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from ._attributes import native_value

MARK = "\U0010ffff"
ALIKE = "alike"  # the role of the relation between entities whose texts share words
_WORD, _CLASS, _NUMBER, _DATE = (MARK + letter for letter in "wcnd")
_SIGN = np.uint64(1 << 63)


def evidence_relation(attribute: str, role: str = "") -> str:
    return MARK + attribute + (MARK + role if role else "")


def attributes_of(relations: Iterable[str]) -> set[str]:
    """The attributes that any of these relations come from."""
    return {relation.split(MARK)[1] for relation in relations if relation.startswith(MARK)}


def plain_relation(relation: str) -> str:
    """As users see it, such as `summary_word`."""
    return relation.removeprefix(MARK).replace(MARK, "_")


def word_names(words: pl.Series, copy: pl.Series) -> pl.Series:
    """A frequent word has several copies, each for some of its entities."""
    return _WORD + words + " " + copy.cast(pl.String)


def class_names(classes: pl.Series) -> pl.Series:
    return _CLASS + classes


def value_names(values: np.ndarray, type_: str) -> pl.Series:
    """They sort as the numbers do, so comparing two such entities compares their values."""
    bits = (values.astype(np.float64) + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
    ordered = np.where(bits & _SIGN, ~bits, bits | _SIGN)
    return (_DATE if type_ == "date" else _NUMBER) + pl.Series(ordered).cast(str).str.zfill(20)


def value_type(name: str) -> str | None:
    """`number` or `date`, if the entity is a value."""
    return {_NUMBER: "number", _DATE: "date"}.get(name[:2])


def value_of(name: str) -> float:
    ordered = np.uint64(int(name[2:]))
    return float((ordered ^ _SIGN if ordered & _SIGN else ~ordered).view(np.float64))


def is_word(name: str) -> bool:
    return name.startswith(_WORD)


def plain_entity(name: str) -> str:
    """The word, class or value itself. Any other name stays as it is."""
    if type_ := value_type(name):
        return str(native_value(value_of(name), type_))
    if is_word(name):
        return name[2:].rpartition(" ")[0]
    return name.removeprefix(_CLASS)
