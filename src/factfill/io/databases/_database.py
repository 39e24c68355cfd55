"""Tables, their keys, and the names of their rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._column_types import IGNORE, Typed
from .._tables import as_text_column


class ForeignKey(NamedTuple):
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    origin: str = "declared"  # or `inferred`, or `given`


@dataclass(eq=False)
class Table:
    name: str
    columns: dict[str, Typed]
    rows: int
    key: tuple[str, ...] = ()  # without one, a row is known by its number
    key_origin: str = "declared"
    foreign: list[ForeignKey] = field(default_factory=list)
    _texts: dict[str, pl.Series] = field(default_factory=dict)

    def text(self, columns: Sequence[str]) -> pl.Series:
        """One text for each row, by which keys are compared. It is null if a cell is blank."""
        for name in columns:
            if name not in self._texts:  # pandas writes 1.0 for 1 in a column that has blanks
                written = self.columns[name].written
                text = as_text_column(written).set(written.is_null(), None)
                self._texts[name] = text.str.replace(r"^(-?\d+)\.0+$", "${1}")
        parts = [self._texts[name] for name in columns]
        if len(parts) == 1:
            return parts[0]
        escaped = (pl.lit(x).str.replace_all(r"[\\/]", r"\$0") for x in parts)
        return pl.select(pl.concat_str(escaped, separator="/")).to_series()

    def native(self, name: str) -> pl.Series:
        """A key or a class as it is handed back: whole numbers if it has only those, else text."""
        text = self.text([name])
        numbers = text.cast(pl.Int64, strict=False)
        return numbers if numbers.cast(pl.String).equals(text) else text

    @cached_property
    def keys(self) -> pl.DataFrame:
        if not self.key:
            return pl.select(row=pl.int_range(1, self.rows + 1))
        return pl.DataFrame({str(i): self.native(name) for i, name in enumerate(self.key)})

    @cached_property
    def entities(self) -> pl.Series:
        """The name of each row in a graph, such as `Album:1`."""
        return f"{self.name}:" + (self.text(self.key) if self.key else self.keys["row"].cast(str))

    @cached_property
    def order(self) -> np.ndarray:
        """The rows in the order of their keys, which is the same in any format."""
        return self.keys.select(pl.arg_sort_by(self.keys.columns)).to_series().to_numpy()

    @property
    def plain_columns(self) -> list[str]:
        """Those that describe a row: not its own id, and no foreign key."""
        keys = {name for key in self.foreign for name in key.columns}
        keys |= set(self.key) if len(self.key) == 1 else set()
        return [x for x, typed in self.columns.items() if x not in keys and typed.type != IGNORE]

    def full_name(self, *columns: str) -> str:
        return f"{self.name}.{','.join(columns)}"


@dataclass(eq=False)
class Database:
    tables: dict[str, Table]

    def parent_rows(self, table: Table, key: ForeignKey) -> np.ndarray:
        """For each row, that of its parent; -1 if the cell is blank, or names no parent."""
        theirs = self.tables[key.parent].text(key.parent_columns).to_frame("key").with_row_index()
        own, theirs = table.text(key.columns).to_frame("key"), theirs.unique("key", keep="first")
        found = own.join(theirs, on="key", how="left", maintain_order="left")["index"]
        return found.cast(pl.Int64).fill_null(-1).to_numpy()

    def is_link(self, table: Table) -> bool:
        """Whether its rows only join rows of other tables, so that each is one fact."""
        referred = any(key.parent == table.name for x in self.tables.values() for key in x.foreign)
        if len(table.foreign) < 2 or table.plain_columns or referred:
            return False
        return all((self.parent_rows(table, key) >= 0).all() for key in table.foreign)

    def description(self) -> list[dict[str, Any]]:
        """For `inspect`."""
        return [
            {
                "table": table.name,
                "rows": table.rows,
                "key": list(table.key),
                "key_origin": table.key_origin if table.key else None,
                "foreign_keys": [
                    {
                        name: list(x) if isinstance(x, tuple) else x
                        for name, x in key._asdict().items()
                    }
                    for key in table.foreign
                ],
                "columns": [
                    {
                        "name": name,
                        "type": typed.type
                        if name in table.plain_columns or typed.type == IGNORE
                        else "key",
                        "blanks": typed.written.null_count(),
                    }
                    for name, typed in table.columns.items()
                ],
            }
            for table in self.tables.values()
        ]
