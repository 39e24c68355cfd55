"""A database's columns as `cells` sees them, and their proposals in the terms of the tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..attributes import display_names, name_attribute
from ..cells import FEWEST_KNOWN, Column, Filler, Proposals, Surroundings, filler_for
from ..errors import InputError, suggest
from ..io.databases import Database, ForeignKey, Table, as_rows
from ..options import option
from ..progress import counted, log
from ..store import Attribute, encode_names, native_value
from ._values import Record

# Classes are not worth a reader's time if they are this unlikely on average, and so few are likely.
_LEAST_CHANCE, _LEAST_LIKELY = 0.2, 0.05


class TableColumns:
    def __init__(self, database: Database) -> None:
        self.database, self.columns = database, list[TableColumn]()
        self._tables = [table for table in database.tables.values() if not database.is_link(table)]
        for table in self._tables:
            own = [
                TableColumn(self, table, x.columns, x)
                for x in table.foreign
                if x.columns != table.key
            ]
            own += [
                TableColumn(self, table, (x,), None)
                for x in table.plain_columns
                if table.columns[x].type != "vector"
            ]
            self.columns += sorted(own, key=lambda x: list(table.columns).index(x.cells[0]))

    def find(self, name: str) -> "TableColumn":
        """By `Table.Column` or, if only one table has it, by the column alone, in any case."""
        every = [
            (table, column) for table in self.database.tables.values() for column in table.columns
        ]
        for spell in (str, str.casefold):
            found = [(t, x) for t, x in every if spell(t.full_name(x)) == spell(name)]
            if found := found or [(t, x) for t, x in every if spell(x) == spell(name)]:
                break
        names, where = [table.full_name(x) for table, x in found or every], option("column")
        if not found:
            raise InputError(f"{where}: there is no column {name!r}.{suggest(name, names)}")
        usable = [x for x in self.columns if any((x.table, cell) in found for cell in x.cells)]
        if len({x.table for x in usable}) > 1:
            raise InputError(f"{where}: {name!r} could be {' or '.join(x.name for x in usable)}.")
        if not usable:
            raise InputError(
                f"{where}: {names[0]} cannot be predicted. It identifies its rows, belongs to a "
                "table that only links others, or has no values that can be read."
            )
        return usable[0]

    @cached_property
    def around(self) -> Surroundings:
        """Each row also has its place in the order of its table's keys."""
        facts, orders = as_rows(self.database), {}
        self.ids = {x: encode_names(x.entities, facts.entities) for x in self._tables}
        for table, ids in self.ids.items():
            places = pl.Series(np.arange(1.0, table.rows + 1))
            orders[order_of(table)] = Attribute.of(
                "number", facts.entities, ids[table.order], places
            )
        facts.attributes = {**orders, **facts.attributes}
        return Surroundings(facts, set(orders))


def order_of(table: Table) -> str:
    return f"the row order of {table.name}"


@dataclass(eq=False)
class TableColumn:
    """One column, or the several of a composite foreign key."""

    source: TableColumns
    table: Table
    cells: tuple[str, ...]
    key: ForeignKey | None

    @property
    def name(self) -> str:
        return self.table.full_name(*self.cells)

    @cached_property
    def blank_rows(self) -> np.ndarray:
        blank = [self.table.columns[x].values.is_null().to_numpy() for x in self.cells]
        return self.table.order[np.any(blank, axis=0)[self.table.order]]

    def filled(self) -> Iterator[Record]:
        """In the order of the keys."""
        rows, what = self.blank_rows, counted(len(self.blank_rows), "blank")
        if filler := self._filler(rows, what):
            yield from (x for batch in filler.fill(self._ids[rows]) for x in self._blanks(*batch))

    def _blanks(self, entities: np.ndarray, found: Proposals) -> Iterator[Record]:
        for record in self._records(entities, found, np.arange(len(entities))):
            if record.pop("given") is None:
                yield record

    def doubtful(self, below: float) -> Iterator[Record]:
        """A foreign key that names no row is surely wrong, whatever can be predicted."""
        filled = np.setdiff1d(np.arange(self.table.rows), self.blank_rows)
        dangling = filled[:0]
        if self.key:
            dangling = filled[self.source.database.parent_rows(self.table, self.key)[filled] < 0]
        filler = self._filler(filled[:0], counted(len(filled), "cell"))
        if len(dangling):
            yield from self._dangling(dangling, filler)
        for entities, found in filler.judge(filler.column.known[0]) if filler else ():
            given = filler.column.known[1][filler.column.known[0].searchsorted(entities)]  # type: ignore[union-attr]
            inside = (found.low <= given) & (given <= found.high)
            which = np.flatnonzero((found.plausibility < below) & (found.value != given) & ~inside)
            for record in self._records(entities, found, which, judged=True):
                if record["value"] != record["suggestion"]:
                    yield record

    def _dangling(self, rows: np.ndarray, filler: Filler | None) -> Iterator[Record]:
        lacking = f"{self.key and self.key.parent} has no such row."
        if filler is None:
            for name in self.cells:
                for record, value in zip(self._places(rows), self.given(name, rows), strict=True):
                    yield record | {
                        "column": name,
                        "value": value,
                        "probability": 0.0,
                        "suggestion": None,
                        "why": lacking,
                    }
            return
        for entities, found in filler.fill(self._ids[rows]):
            for record in self._records(entities, found, np.arange(len(entities)), judged=True):
                yield record | {"probability": 0.0, "why": f"{lacking} {record['why']}"}

    @property
    def _ids(self) -> np.ndarray:
        """The entity of each row."""
        _ = self.source.around
        return self.source.ids[self.table]

    def _filler(self, blank_rows: np.ndarray, what: str) -> Filler | None:
        """None, with a note, if the column cannot be predicted."""
        around, ids, declined = self.source.around, self._ids, f"{self.name}, {what}: declined"
        parent = self.key and self.source.ids[self.source.database.tables[self.key.parent]]
        column = Column(around, self.name, np.sort(ids[blank_rows]), order_of(self.table), parent)
        exists = self.name in around.attributes or self.name in around.facts.schema.ids
        if not exists or len(column.known[0]) < FEWEST_KNOWN:
            log.warning(f"{declined}, as it has under {FEWEST_KNOWN} values to learn from.")
            return None
        if (filler := filler_for(column)).is_hopeless:
            log.warning(
                f"{declined}, as nearly all of its values differ, and no other column has them."
            )
            return None
        if not filler.quality.predictable:
            log.warning(f"{declined}, as it is not clearly better than guessing: {filler.summary}")
            return None
        chances = filler.chances_on(column.blanks)
        if chances.mean() < _LEAST_CHANCE and np.mean(chances > 0.5) < _LEAST_LIKELY:
            log.warning(
                f"{declined}, as only {chances.mean():.0%} of its proposals would be right."
            )
            return None
        log.info(f"{self.name}, {what}: {filler.summary}")
        return filler

    def _places(self, rows: np.ndarray) -> list[Record]:
        keys = self.table.keys[rows].iter_rows()
        return [
            {"table": self.table.name, "key": list(key), "row": row}
            for key, row in zip(keys, rows.tolist(), strict=True)
        ]

    def given(self, name: str, rows: np.ndarray) -> list[Any]:
        type_, values, _ = self.table.columns[name]
        if self.key or type_ not in ("number", "date"):
            return self.table.native(name)[rows].to_list()
        return [x if x is None else native_value(x, type_) for x in values[rows]]

    def _records(
        self, entities: np.ndarray, found: Proposals, which: np.ndarray, *, judged: bool = False
    ) -> Iterator[Record]:
        """For the proposals with these indexes, a record for each of the column's cells."""
        rows, type_ = _positions(self._ids, entities[which]), self.table.columns[self.cells[0]].type
        proposed, names = self._proposed(found.value[which])
        given = {name: self.given(name, rows) for name in self.cells}
        for i, (at, place) in enumerate(zip(which.tolist(), self._places(rows), strict=True)):
            figures = {"low": found.low[at], "high": found.high[at]}
            if np.isnan(found.probability[at]):
                about: Record = {field: native_value(x, type_) for field, x in figures.items()}
            else:
                about = {
                    "suggestion_probability" if judged else "probability": float(
                        found.probability[at]
                    )
                }
            about |= {"name": names[i]} if names and names[i] else {}
            for name in self.cells:
                own = {"value": proposed[name][i], "given": given[name][i]}
                if judged:
                    own = {
                        "value": given[name][i],
                        "probability": float(found.plausibility[at]),
                        "suggestion": proposed[name][i],
                    }
                yield place | {"column": name} | own | about | {"why": " ".join(found.why(at))}

    def _proposed(self, values: np.ndarray) -> tuple[dict[str, list[Any]], list[str | None]]:
        """For each of the column's cells its values; and the names of the rows that they name."""
        around, type_ = self.source.around, self.table.columns[self.cells[0]].type
        if self.key:
            parent = self.source.database.tables[self.key.parent]
            attribute = name_attribute(around.facts)
            rows = _positions(self.source.ids[parent], values)
            pairs = zip(self.cells, self.key.parent_columns, strict=True)
            names = display_names(attribute, parent.entities[rows]).to_list() if attribute else []
            return {own: parent.native(theirs)[rows].to_list() for own, theirs in pairs}, names
        if type_ in ("number", "date"):
            return {self.cells[0]: [native_value(x, type_) for x in values.tolist()]}, []
        texts = around.texts[values - around.size]
        whole = texts.cast(self.table.native(self.cells[0]).dtype, strict=False)
        return {
            self.cells[0]: [x if y is None else y for x, y in zip(texts, whole, strict=True)]
        }, []


def _positions(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    position = np.empty(ids.max() + 1, int)
    position[ids] = np.arange(len(ids))
    return position[wanted]
