"""The ways in which numbers and dates are written. A column may fit several."""

import polars as pl

from ..store import SECONDS_A_DAY

_POINT = r"(?:\d+|[1-9]\d{0,2}(?:[, ']\d{3})+)(?:\.\d*)?|\.\d+"
_COMMA = r"(?:\d+|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,\d+)?"
_UNIT = r"[$€£¥₹%]"
NUMBER_FORMATS = {"1,234.5": (_POINT, "."), "1.234,5": (_COMMA, ",")}

_CLOCK = r"[ T](\d\d?):(\d\d)(?::(\d\d(?:\.\d*)?))? ?([AaPp][Mm])? ?(?:Z|UTC|([-+]\d\d):?(\d\d)?)?$"
_ORDERS = "%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d"
_WITH_WORDS = "%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%B-%Y", "%d-%B-%y"
DATE_FORMATS = [order.replace("-", mark) for mark in "-/." for order in _ORDERS] + [*_WITH_WORDS]
_SHAPES = {
    "%Y": r"\d{4}",
    "%y": r"\d\d",
    "%m": r"\d\d?",
    "%d": r"\d\d?",
    "%B": r"\p{L}+",
    ".": r"\.",
}


def read_as(cells: pl.Series, form: str) -> pl.Series:
    """The cells as numbers, or as days since 1970. One that does not fit the format is null."""
    cells = cells.str.normalize("NFKC")  # for full-width digits, and spaces of any width
    return _numbers(cells, form) if form in NUMBER_FORMATS else _days(cells, form)


def _numbers(cells: pl.Series, form: str) -> pl.Series:
    """A sign of currency or of percent is left out, if all that have one have the same."""
    digits, point = NUMBER_FORMATS[form]
    cells = cells.str.replace("\u2212", "-")
    if cells.str.extract(f"({_UNIT})").drop_nulls().n_unique() == 1:
        cells = cells.str.replace(rf"\s?{_UNIT}\s?", "")
    fits = cells.str.contains(rf"^[-+]?(?:{digits})(?:[eE][-+]?\d\d?\d?)?$")
    plain = cells.str.replace_all(rf"[^-+\deE{point}]", "").str.replace(",", ".")
    numbers = plain.cast(pl.Float64, strict=False)
    return pl.select(pl.when(fits & numbers.is_finite()).then(numbers)).to_series()


def _days(cells: pl.Series, form: str) -> pl.Series:
    """A time of day may follow the date. With a time zone, it is converted to UTC."""
    shape, day = form, cells.str.replace(_CLOCK, "")
    for code, pattern in _SHAPES.items():
        shape = shape.replace(code, pattern)
    fits = day.str.contains(f"^{shape}$") if form in DATE_FORMATS else day.is_not_null()
    hour, minute, second, half, zone, zone_minutes = cells.str.extract_groups(
        _CLOCK
    ).struct.unnest()
    hours, minutes, seconds, ahead, minutes_ahead = (
        part.cast(pl.Float64).fill_null(0) for part in (hour, minute, second, zone, zone_minutes)
    )
    on_half_clock = hours % 12 + 12 * (half.str.to_lowercase() == "pm").cast(pl.Float64)
    hours = on_half_clock.fill_null(hours) - ahead - ahead.sign() * minutes_ahead / 60
    days = day.str.to_date(form, strict=False).cast(pl.Int32)
    moments = days + (3600 * hours + 60 * minutes + seconds) / SECONDS_A_DAY
    return pl.select(pl.when(fits).then(moments)).to_series()
