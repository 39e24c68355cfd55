"""Answers that are numbers or dates, such as that of `born(ann, ?)`."""

import datetime
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from ..attributes import shown
from ..cells import FEWEST_KNOWN, Column, Filler, Surroundings, facts_behind, filler_for
from ..errors import InputError
from ..explain import FACT_LIST, REASON_SEPARATOR, atom_text
from ..progress import log
from ..store import ABSENT, Facts, encode_names, native_value
from ._queries import Queries, only_as_answer, unknown_entity

Record = dict[str, Any]
_LOCK = threading.Lock()  # a filler draws on caches that only one thread may fill


class ValueAnswers:
    """Estimates the numbers and dates of a graph's entities. It needs no model but its own."""

    def __init__(self, facts: Facts) -> None:
        self._facts, self._around = facts, Surroundings(facts)
        self._fillers = dict[str, Filler]()

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what it has learned, which is learned again when it is needed."""
        return ValueAnswers, (self._facts,)

    def table(self, asked: Queries, keep_known: bool, explain: bool) -> pl.DataFrame:
        """A row for each query: its given value if that is kept, and otherwise an estimate."""
        entities, records = self._entities(asked), dict[int, Record]()
        for name in asked.named.relation.unique().sort():
            index = np.flatnonzero((asked.named.relation == name).to_numpy())
            with _LOCK:
                found = dict(self._answers(name, np.unique(entities[index]), keep_known, explain))
            records |= {i: found[entities[i]] | {"relation": name} for i in index.tolist()}
        rows = [records[i] for i in range(len(entities))]
        frame = pl.DataFrame({"query": asked.texts, "rank": 1}).cast({"rank": pl.Int64})
        frame = frame.with_columns(
            **value_columns({key: [row[key] for row in rows] for key in ("value", "low", "high")}),
            known=pl.Series([row["known"] for row in rows]),
            index=pl.int_range(pl.len()),
            relation=asked.named.relation,
            head=self._facts.entities.gather(entities),
        )
        if not explain:
            return frame
        evidence = pl.Series([row["evidence"] for row in rows], dtype=FACT_LIST)
        return frame.with_columns(evidence=evidence, why=pl.Series([row["why"] for row in rows]))

    def _entities(self, asked: Queries) -> np.ndarray:
        for i, (relation, ends) in enumerate(asked.named.rows()):
            if len(ends) != 2 or ends[0] is None or ends[1] is not None:
                raise InputError(f"{asked.origin(i)}: {only_as_answer(str(relation))}")
        names = asked.named.arguments.drop_nulls()
        entities = encode_names(names, self._facts.entities)
        for i in np.flatnonzero(entities == ABSENT)[:1].tolist():
            raise InputError(f"{asked.origin(i)}: {unknown_entity(names[i], self._facts)}")
        return entities

    def _answers(
        self, name: str, entities: np.ndarray, keep_known: bool, explain: bool
    ) -> Iterator[tuple[int, Record]]:
        type_, given = self._facts.attributes[name].type, self._around.numbers(name)[entities]
        known = ~np.isnan(given)
        for entity, number in (
            zip(entities[known].tolist(), given[known], strict=True) if keep_known else ()
        ):
            values = dict.fromkeys(["value", "low", "high"], native_value(number, type_))
            yield entity, {**values, "known": True, "evidence": [], "why": "It is given."}
        if keep_known and known.all():
            return
        filler = self._filler(name)
        batches = [
            *filler.fill(entities[~known]),
            *filler.judge(entities[known & (not keep_known)]),
        ]
        for some, found in batches:
            for i, entity in enumerate(some.tolist()):
                numbers = {"value": found.value, "low": found.low, "high": found.high}
                record: Record = {key: native_value(x[i], type_) for key, x in numbers.items()}
                if explain:
                    behind = facts_behind(filler.column, entity, found.reasons(i))
                    record |= self._reasons(found.why(i), behind)
                yield entity, record | {"known": False}

    def _reasons(self, lines: list[str], behind: list[tuple[str, ...]]) -> Record:
        atoms = [
            atom_text((relation, *(shown(self._facts, x) for x in rest)))
            for relation, *rest in behind
        ]
        lines = [line.replace("|", "/") for line in lines] + [f"Facts: {', '.join(atoms)}"] * bool(
            atoms
        )
        evidence = [{"relation": relation, "arguments": rest} for relation, *rest in behind]
        return {"evidence": evidence, "why": REASON_SEPARATOR.join(lines)}

    def _filler(self, name: str) -> Filler:
        if name not in self._fillers:
            column = Column(self._around, name, np.empty(0, int))
            if len(column.known[0]) < FEWEST_KNOWN:
                raise InputError(
                    f"Only {len(column.known[0])} entities have {name!r}. It takes at least "
                    f"{FEWEST_KNOWN} to estimate it for others."
                )
            self._fillers[name] = filler = filler_for(column)
            log.info(f"{name}: {filler.summary}")
            if not filler.quality.predictable:
                log.warning(f"The estimates of {name!r} are not clearly better than its median.")
        return self._fillers[name]


def value_columns(columns: dict[str, Sequence[Any]]) -> dict[str, pl.Series]:
    """Series of one type: numbers, dates or, if the values are of several sorts, text."""
    sorts = {type(value) for values in columns.values() for value in values} - {type(None)}
    dtype: Any = pl.String
    if sorts and sorts <= {int, float}:
        dtype = pl.Float64 if float in sorts else pl.Int64
    elif sorts and sorts <= {datetime.date, datetime.datetime}:
        dtype = pl.Datetime if datetime.datetime in sorts else pl.Date
    if dtype == pl.String:
        columns = {key: [x if x is None else str(x) for x in columns[key]] for key in columns}
    return {key: pl.Series(values, dtype=dtype, strict=False) for key, values in columns.items()}
