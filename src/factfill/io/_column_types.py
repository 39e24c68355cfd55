"""The type of each column of a wide table, and its blanks. A doubt ends in a message."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, get_args

import polars as pl

from ..errors import InputError, suggest
from ..options import as_written, option
from ..progress import log
from ..store import SECONDS_A_DAY, AttributeType
from ._number_formats import DATE_FORMATS, NUMBER_FORMATS, read_as
from ._rows import ReadOptions, join_words, place
from ._tables import as_text_column

IGNORE, STRING = "ignore", "string"  # a string is a name, a text or a class, whatever it looks like
_TYPES = *get_args(AttributeType), IGNORE, *NUMBER_FORMATS

_SURE_BLANKS = ["NULL", "\\N", "#N/A"]  # unless the table writes its blanks in another way
_LIKELY_BLANKS = ["NA", "N/A", "n/a", "null", "NaN", "nan", "<NA>", "NaT"]
_BLANKS = [*_SURE_BLANKS, *_LIKELY_BLANKS, "None", "none", "nil", "-", "--", "?", "."]
_BLANKS += ["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "inf", "-inf"]  # no number, in any case
_MOSTLY = 0.9  # of the cells; if so many are numbers or dates, the others are taken for slips
_TRIED_FIRST = 200  # cells, which rule out most formats at no cost
_CODE_WORDS = "id|zip|zipcode|postcode|postal|plz|code|phone|telephone|fax|ssn|isbn|ean|sku|key"
_NAME_WORDS = "(?:display|full|pref)?(?:name|label|title)"
_CODE_DIGITS, _FEWEST_ALIKE = 5, 8  # so many whole numbers of one such length may be postcodes
_LONGEST_CLASS = 60  # characters; longer values are text, even if they recur


class Cells(NamedTuple):
    """One column as it was read."""

    table: str
    name: str
    values: pl.Series
    source: str
    lines: pl.Series | None
    marks_blanks: bool  # as for `WideTable`
    declared: str | None = None  # the type that its format gives it


class Typed(NamedTuple):
    """Both series have nulls for blanks."""

    type: str  # an AttributeType, or IGNORE
    values: pl.Series  # numbers for a number or a date, and otherwise text
    written: pl.Series  # as it was read


def words_of(name: str) -> list[str]:
    """`ShipPostalCode` and `ship_postal_code` have the same."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def type_columns(columns: Sequence[Cells], options: ReadOptions) -> list[Typed]:
    """The columns of one source settle each other's doubts, as they are written alike."""
    names = [key for cells in columns for key in (cells.name, f"{cells.table}.{cells.name}")]
    for key, type_ in options.types.items():
        if key not in names:
            raise InputError(f"{_type_option()}: there is no column {key!r}.{suggest(key, names)}")
        if type_ not in _TYPES and "%" not in type_:
            raise InputError(
                f"{_type_option()}: {type_!r} is no type. Use {', '.join(_TYPES)}, or a "
                "format of dates such as %d/%m/%Y."
            )
    readers = [_Reader(cells, options) for cells in columns]
    habits = _Habits(
        {mark for reader in readers if reader.readings for mark in reader.marks},
        {reader.cells.table for reader in readers if reader.has_empty},
        {next(iter(reader.readings)) for reader in readers if len(reader.readings) == 1},
    )
    return [reader.typed(habits) for reader in readers]


def _type_option(column: str | None = None, type_: str = "") -> str:
    if column is None:
        return option("types", flag="--type")
    return as_written(f"types={ {column: type_}!r}", option("type", f"{column}={type_}"))


class _Habits(NamedTuple):
    """What the clear columns of a source show."""

    blanks: set[str]  # those that stand among numbers or dates
    with_empty_cells: set[str]  # tables
    formats: set[str]


class _Reader:
    def __init__(self, cells: Cells, options: ReadOptions) -> None:
        self.cells, keys = cells, (f"{cells.table}.{cells.name}", cells.name)
        self._asked = _first(options.types, keys)
        self._declared = self._asked or cells.declared or _first(options.usual_types, keys)
        own = [
            x.partition("=")[2] for x in options.blanks if x.partition("=")[0] in keys and "=" in x
        ]
        self._given_blanks = own or [mark for mark in options.blanks if "=" not in mark]
        values = cells.values.fill_nan(None) if cells.values.dtype.is_float() else cells.values
        self._native = values
        self._is_text = not (values.dtype.is_numeric() or values.dtype.is_nested())
        self._is_text &= values.dtype not in (pl.Date, pl.Datetime, pl.Binary)
        self.has_empty = self._is_text and bool((self._text.fill_null("") == "").any())

    @cached_property
    def _text(self) -> pl.Series:
        return as_text_column(self._native)

    @cached_property
    def marks(self) -> list[str]:
        """Its cells that may stand for a blank."""
        return (
            self._text.filter(self._text.is_in(_BLANKS)).unique().sort().to_list()
            if self._is_text
            else []
        )

    def _without(self, marks: Sequence[str]) -> pl.Series:
        blank = self._text.is_in(["", *marks, *self._given_blanks])
        return pl.select(pl.when(~blank).then(self._text)).to_series()

    @cached_property
    def readings(self) -> dict[str, pl.Series]:
        """By format, the different ways to read it as numbers or dates. Each fits nearly all."""
        if not self._is_text or self._declared in ("name", "text", "class", IGNORE, STRING):
            return {}
        cells, forms = self._without(_BLANKS), [*NUMBER_FORMATS, *DATE_FORMATS]
        if self._declared in ("number", "date"):
            forms = [*NUMBER_FORMATS] if self._declared == "number" else DATE_FORMATS
        elif self._declared:
            return {self._declared: read_as(cells, self._declared)}
        filled = cells.drop_nulls()
        some = filled.gather_every(len(filled) // _TRIED_FIRST + 1)
        if not some.str.contains(r"\d").any():
            return {}
        found = {x: read_as(cells, x) for x in forms if read_as(some, x).count() >= len(some) / 2}
        most = max((values.count() for values in found.values()), default=0)
        different = dict[str, pl.Series]()
        for form, values in found.items():
            fits = values.count() == most and (
                self._declared or most >= min(_MOSTLY * len(filled), max(2, len(filled) - 1))
            )
            if fits and not any(map(values.equals, different.values())):
                different[form] = values
        return different

    def typed(self, habits: _Habits) -> Typed:
        native = self._native
        if self._declared == IGNORE or not native.count():
            return Typed(IGNORE, native, native)
        if native.dtype == pl.Binary:  # sixteen bytes are a UUID, and anything else is opaque
            is_id = (native.bin.size() == 16).all()
            return (
                Typed("class", self._without([]), self._without([]))
                if is_id
                else Typed(IGNORE, native, native)
            )
        if native.dtype.is_nested():
            return self._vectors()
        if self._declared not in ("name", "text", "class", STRING) and not self._is_code():
            if not self._is_text:
                return self._checked(
                    _as_numbers(native), "number" if native.dtype.is_numeric() else "date", native
                )
            if self.readings:
                return self._read(habits)
            if self._declared and self._without(_BLANKS).count():
                self._refuse_stray(self._without(_BLANKS).is_not_null(), self._declared)
        text = self._without([mark for mark in self.marks if self._is_blank(mark, habits)])
        if not text.count():
            return Typed(IGNORE, text, text)
        type_ = (
            self._declared if self._declared in ("name", "text", "class") else self._sort_of(text)
        )
        return Typed(type_, text, text if self._is_text else native)

    def _is_code(self) -> bool:
        """Whether it has digits that only identify something, as a postcode's do."""
        if self._declared or not (self._native.dtype.is_numeric() or self.readings):
            return False
        if self._is_text and self._text.str.contains(r"^0\d+$").any():
            return True
        named = any(re.fullmatch(_CODE_WORDS, word) for word in words_of(self.cells.name)[-2:])
        return named and not self._text.str.contains(r"^\d+[.,]\d+$").any()

    def _read(self, habits: _Habits) -> Typed:
        forms, written = list(self.readings), self._without(_BLANKS)
        usual = [form for form in forms if _habit_of(form) in map(_habit_of, habits.formats)]
        if len(usual) == 1 or (len(forms) > 1 and self._has_only_points(written)):
            forms = usual if len(usual) == 1 else forms[:1]
        values = self.readings[forms[0]]
        if len(forms) > 1:
            at = int((values != self.readings[forms[1]]).arg_true()[0])
            remedies = join_words(
                [_type_option(self.cells.name, form) for form in forms], joint="or"
            )
            raise InputError(
                f"{self._where(at)}: {written[at]!r} in {self.cells.name!r} can be read in "
                f"several ways, and no other cell shows which is meant. Pass {remedies}."
            )
        type_ = "number" if forms[0] in NUMBER_FORMATS else "date"
        self._refuse_stray(values.is_null() & written.is_not_null(), type_)
        if "%y" in forms[0]:
            log.warning(f"{self._where()}: took the years of {self.cells.name!r} for 1970 to 2069.")
        if forms[0] == "1.234,5" and not self._asked:
            log.info(f"{self._where()}: took the comma in {self.cells.name!r} for a decimal point.")
        return self._checked(values, type_, written)

    def _has_only_points(self, written: pl.Series) -> bool:
        """Where nothing has a decimal comma, 1.234 means what it means to a program."""
        return "1,234.5" in self.readings and not written.str.contains(",").any()

    def _checked(self, values: pl.Series, type_: str, written: pl.Series) -> Typed:
        if type_ == "number" and not self._declared:
            distinct = set(values.drop_nulls().unique()[:3])
            two_ways = (
                len(distinct) == 2 and distinct <= {*range(10)} and values.count() >= _FEWEST_ALIKE
            )
            if two_ways or distinct == {0, 1}:  # a code for yes and no, or the like
                return Typed("class", values.cast(pl.Int8).cast(pl.String), written)
        if type_ == "number" and not self._declared and values.count() >= _FEWEST_ALIKE:
            low, high = values.drop_nulls().sort().gather([0, -1])
            alike = low >= 10 ** (_CODE_DIGITS - 1) and high < 10**_CODE_DIGITS
            if alike and (values % 1 == 0).all() and (values % 10 != 0).any():
                log.warning(
                    f"{self._where()}: took {self.cells.name!r} for amounts. If they are codes, "
                    f"such as postcodes, pass {_type_option(self.cells.name, 'class')}."
                )
        return Typed(type_, values, written)

    def _refuse_stray(self, stray: pl.Series, type_: str) -> None:
        if stray.any():
            cell, name = self._text[at := int(stray.arg_true()[0])], self.cells.name
            raise InputError(
                f"{self._where(at)}: {cell!r:.60} is no {type_}, though {name!r} seems to hold "
                f"those. Correct it, pass {_blank_option(cell[:60])} if it stands for a blank, "
                f"or pass {_type_option(name, 'class')} if the column holds codes."
            )

    def _is_blank(self, mark: str, habits: _Habits) -> bool:
        """Whether a cell of text, such as `NA`, stands for a blank."""
        if self.cells.marks_blanks or self._given_blanks:
            return False
        others = self._without(_BLANKS).drop_nulls()
        may_be_value = mark == "NA" and len(others) and others.str.contains("^[A-Z]{2}$").all()
        if mark in habits.blanks and not may_be_value:
            return True
        elsewhere = habits.blanks or self.cells.table in habits.with_empty_cells
        if mark not in habits.blanks and elsewhere and mark in _SURE_BLANKS + _LIKELY_BLANKS:
            log.warning(
                f"{self._where()}: took {mark!r} in {self.cells.name!r} for a value, as blanks are "
                f"written in another way. If it is a blank, pass {_blank_option(mark)}."
            )
            return False
        if mark in _LIKELY_BLANKS:
            at, name = int((self._text == mark).arg_true()[0]), self.cells.name
            raise InputError(
                f"{self._where(at)}: {mark!r} in {name!r} could be a blank or a value, and nothing "
                f"else shows which. Pass {_blank_option(f'{name}={mark}')} if it is a blank, or "
                f"{_blank_option(f'{name}=')} if only empty cells are."
            )
        return mark in _SURE_BLANKS

    def _sort_of(self, text: pl.Series) -> str:
        """A class has values that recur. A name is known by the column's own name."""
        filled, last = text.drop_nulls(), re.split("[/#]", self.cells.name)[-1]
        distinct, short = filled.n_unique(), (filled.str.len_chars() <= _LONGEST_CLASS).all()
        recurs = 2 * distinct <= len(filled)
        if re.fullmatch(_NAME_WORDS, "".join(words_of(last))) and not recurs:
            return "name"
        one_word = distinct < len(filled) and not filled.str.contains(r"\s").any()
        is_code = not filled.str.contains(r"\p{L}").any()
        return "class" if short and (recurs or one_word or is_code) else "text"

    def _vectors(self) -> Typed:
        native = self._native
        lists = native.arr.to_list() if isinstance(native.dtype, pl.Array) else native
        if not (isinstance(lists.dtype, pl.List) and lists.dtype.inner.is_numeric()):
            return Typed(IGNORE, native, native)
        sizes = lists.list.len().drop_nulls().unique()
        if (
            len(sizes) > 1
            or not sizes[0]
            or not lists.drop_nulls().explode().cast(float).is_finite().fill_null(False).all()
        ):
            raise InputError(
                f"{self._where()}: the vectors of {self.cells.name!r} must all have one length, "
                f"and no blanks. To leave them out, pass {_type_option(self.cells.name, IGNORE)}."
            )
        return Typed("vector", lists.cast(pl.Array(pl.Float32, sizes[0])), native)

    def _where(self, row: int | None = None) -> str:
        lines = self.cells.lines
        return place(self.cells.source, None if row is None or lines is None else lines[row])


def _first(settings: Mapping[str, str], keys: Sequence[str]) -> str | None:
    return next((settings[key] for key in keys if key in settings), None)


def _blank_option(mark: str) -> str:
    return as_written(f"blanks={[mark]!r}", option("blank", mark))


def _habit_of(form: str) -> str:
    """Formats that differ only in the length of the year show the same habit."""
    return form.replace("%y", "%Y")


def _as_numbers(values: pl.Series) -> pl.Series:
    if values.dtype.is_numeric():
        exact = values.cast(pl.String) if values.dtype == pl.Float32 else values  # so 0.1 stays 0.1
        numbers = exact.cast(pl.Float64)
        return pl.select(pl.when(numbers.is_finite()).then(numbers)).to_series()
    return values.dt.epoch("ms") / (1000 * SECONDS_A_DAY)
