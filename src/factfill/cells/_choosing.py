"""The filler that suits a column."""

from ._class_filler import ClassFiller
from ._column import Column
from ._filler import Filler
from ._number_filler import NumberFiller


def filler_for(column: Column) -> Filler:
    return (ClassFiller if column.type == "class" else NumberFiller)(column)
