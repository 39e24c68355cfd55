"""What entities say about themselves: text, numbers, dates, classes and vectors."""

import datetime
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from ._numbering import encode_names

AttributeType = Literal["name", "text", "class", "number", "date", "vector"]

SECONDS_A_DAY = 86_400
_EPOCH = datetime.datetime(1970, 1, 1)


@dataclass(frozen=True, eq=False)
class Attribute:
    """The values of one column, without its blanks. A date is a number of days since 1970.

    An entity has at most one number, date or vector, but may have several texts or classes.
    """

    type: AttributeType
    entity: pl.Series  # by name, so that it holds for any numbering
    value: pl.Series
    _last: list[tuple[pl.Series, np.ndarray]] = field(default_factory=list, repr=False)

    @staticmethod
    def of(
        type_: AttributeType, entities: pl.Series, ids: np.ndarray, value: pl.Series
    ) -> "Attribute":
        """For the entities with these indexes."""
        return Attribute(type_, entities.gather(ids), value, [(entities, ids)])

    @property
    def is_ordered(self) -> bool:
        return self.type in ("number", "date")

    def owners(self, entities: pl.Series) -> np.ndarray:
        """The index of each value's entity among these, or ABSENT."""
        for known, ids in self._last[:1]:
            if known is entities:
                return ids
        ids = encode_names(self.entity, entities)
        self._last[:] = [(entities, ids)]
        return ids

    def numbers(self, entities: pl.Series) -> np.ndarray:
        """The number or date of each of these entities, or NaN."""
        values = np.full(len(entities) + 1, np.nan)  # the last cell takes those that are ABSENT
        values[self.owners(entities)] = self.value.to_numpy()
        return values[:-1]


def native_value(number: float, type_: str) -> int | float | datetime.date:
    """A number or a date, as Python would hold it. A time of day is rounded to the second."""
    if type_ != "date":
        return int(number) if float(number).is_integer() and abs(number) < 2**53 else float(number)
    moment = _EPOCH + datetime.timedelta(seconds=round(number * SECONDS_A_DAY))
    return moment if moment.time() != datetime.time() else moment.date()
