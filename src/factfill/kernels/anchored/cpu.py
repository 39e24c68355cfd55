"""The anchored network on Numba kernels, with NumPy arrays in and out."""

import threading
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ...store import Graph, Lists, offsets
from ..threads import in_parallel, thread_count
from ._driver import SCORE, TRACE, run
from ._simd import as_rows
from ._tape import Tape, make_tape, total_links
from .contract import RELATION_ROWS, Batch, Budget, Contrast, Scored, Tables, Trace

NO_CONTRAST = Contrast(Lists.shared(0), np.empty(0, np.float32))
NO_CONTRAST.excluded.values.setflags(write=False)  # see `_frozen`
_ROOM = 1 << 20  # logits per block: room for all that a budget allows would be mostly unused
_local = threading.local()


def score(graph: Graph, tables: Tables, batch: Batch, budget: Budget) -> Scored:
    """The logits of the entities that each query reaches or lists."""
    return Job(graph, tables, batch, budget).score()


def trace(graph: Graph, tables: Tables, batch: Batch, budget: Budget) -> Trace:
    """The messages of each query, and their effects on the logit of its answer."""
    return Job(graph, tables.per_query(len(batch.slot)), batch, budget).trace()


class Job:
    """One batch, in the form that the kernel takes."""

    def __init__(self, graph: Graph, tables: Tables, batch: Batch, budget: Budget) -> None:
        self.graph, self.batch, self.budget = Graph._make(map(_frozen, graph)), batch, budget
        self.arrays = Tables(*map(np.ascontiguousarray, tables))
        self.tables = _as_rows(self.arrays)
        depth, arity = len(tables.relation), batch.anchors.shape[1]
        most = arity + total_links(budget, depth) + batch.candidates.sizes
        self.most_rows = np.minimum(most, len(graph.entity_groups) - 1)
        self.lost = int(batch.hidden.sizes.max(initial=0)) * arity

    def tape(self) -> Tape:
        """This thread's tape. Sizes are rounded up, so that the last one usually serves again."""
        shape: dict[str, Any] = {
            "width": self.arrays.mix.shape[-1],
            "depth": len(self.arrays.relation),
            "budget": Budget(*self.budget[:3]),
            "rows": 1 << int(self.most_rows.max(initial=0)).bit_length(),
            "slots": len(self.graph.slot_arity),
            "lost": max(256, self.lost),  # a floor, so that small changes need no new tape
            "wide": self.batch.anchors.shape[1] > 2,
        }
        if getattr(_local, "shape", None) != shape:
            _local.tape, _local.shape = make_tape(**shape), shape
        return _local.tape

    def score(self) -> Scored:
        count, threads = len(self.batch.slot), thread_count()
        per_query = _per_query(count)

        def work(first: int, last: int) -> list[tuple[np.ndarray, ...]]:
            parts: list[tuple[np.ndarray, ...]] = []
            while first < last or not parts:
                most = self.most_rows[first:last]
                room = min(most.sum(), max(_ROOM, most.max(initial=0)))
                pointers = np.zeros(last - first + 1, np.int64)
                entity, logit = np.empty(room, np.int32), np.empty(room, np.float32)
                out = Scored(pointers, entity, logit, *per_query)
                stop = self._run(SCORE, first, last, NO_CONTRAST, out, self.tables)
                pointers, first = pointers[: stop - first + 1], stop
                parts.append(
                    (pointers[1:] - pointers[:-1], entity[: pointers[-1]], logit[: pointers[-1]])
                )
            return parts

        # Queries differ in cost, so a thread gets up to 6 shares. Those of one share reuse each
        # other's profiles, so the extra shares are kept to 32 queries or more.
        shares = min(6 * threads, max(threads, count // 32))
        parts = chain.from_iterable(in_parallel(work, count, threads, shares))
        sizes, entity, logit = map(np.concatenate, zip(*parts, strict=True))
        return Scored(offsets(sizes), entity, logit, *per_query)

    def trace(self) -> Trace:
        def work(first: int, last: int) -> list[np.ndarray]:
            d, tape, parts = _as_rows(Tables(*map(np.zeros_like, self.arrays))), self.tape(), []
            for b in range(first, last):
                self._run(TRACE, b, b + 1, NO_CONTRAST, room_for_losses(0), d)
                parts.append(tape.traced[: tape.counts["links"][0]].copy())
            return parts

        parts = list(chain.from_iterable(in_parallel(work, len(self.batch.slot), thread_count())))
        query = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        traced = np.concatenate(parts)
        return Trace(query, *(traced[name].copy() for name in Trace._fields[1:]))

    def gradients(self, mode: int, contrast: Contrast, scored: Scored) -> list[np.ndarray]:
        per_query = [np.zeros_like(array) for array in self.arrays[3:]]
        excluded = contrast.excluded._replace(values=_frozen(contrast.excluded.values))
        contrast = contrast._replace(excluded=excluded)

        def work(first: int, last: int) -> list[np.ndarray]:
            shared = [np.zeros_like(array) for array in self.arrays[:3]]
            d = _as_rows(Tables(*shared, *per_query))
            self._run(mode, first, last, contrast, scored, d)
            return shared

        totals, *others = in_parallel(work, len(self.batch.slot), thread_count())
        for other in others:
            for total, part in zip(totals, other, strict=True):
                total += part
        return [*totals, *per_query]

    @cached_property
    def _unmix(self) -> np.ndarray:
        return as_rows(self.arrays.mix.transpose(0, 2, 1).copy())

    def _run(self, mode: int, first: int, last: int, contrast: Contrast, out: Any, d: Any) -> int:
        unmix = self.tables.mix if mode == SCORE else self._unmix  # scoring does not read it
        shared = self.graph, self.tables, unmix, self.batch, contrast, self.budget
        return run(mode, first, last, *shared, self.tape(), out, d)


def _frozen(array: np.ndarray) -> np.ndarray:
    """A graph in shared memory is read-only. Numba would compile a second time for that type."""
    view = array.view()
    view.setflags(write=False)
    return view


def _per_query(count: int) -> list[np.ndarray]:
    """Room for the fields of `Scored` from `traffic` on."""
    return [np.empty(count, kind) for kind in (np.float32, bool, np.int32, np.float32)]


def room_for_losses(count: int) -> Scored:
    """Room for one number per query, in place of the logits."""
    return Scored(np.empty(0, "i8"), np.empty(0, "i4"), np.empty(count, "f4"), *_per_query(0))


def _as_rows(arrays: Tables) -> Tables:
    depth, entries, _, width = arrays.relation.shape
    relation = arrays.relation.reshape(depth, entries * RELATION_ROWS, width)
    return Tables(*map(as_rows, arrays._replace(relation=relation)))
