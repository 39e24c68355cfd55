"""One target's labels: samples of them to search on, and a program's record on all of them."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...datalog import Clause, Program, as_claims
from ...evaluation import LabelCounts
from ...kernels import RowSet, number_rows
from ...stopping import StepBudget, TooCostly
from ...store import ABSENT, Claims, Facts, Labels, distinct
from ._description import Counts

_POSITIVES, _NEGATIVES = 600, 1400  # listed tuples in a first sample
_CLOSED_POSITIVES, _GUESSES = 250, 700  # if unlisted tuples are false, mistakes soon add more
_LONGEST_WALK = 6  # facts between the arguments of a guess, so that it is a near miss
_MOST_CHECKED = 1 << 19  # derived tuples; with more, the record is scaled up from those
_STEPS, _STEPS_PER_LABEL = 1e7, 500  # to check a program; one that needs more is running wild

Sample = tuple[np.ndarray, np.ndarray]
"""True tuples, and false ones."""


class Record(NamedTuple):
    """How a program does on the labels."""

    counts: Counts
    by_clause: np.ndarray  # [clauses, 2]: the false and the true tuples that each derives first
    mistakes: Sample  # true tuples that it misses, and false ones


class TargetLabels:
    """Those whose first argument is in the mask `first`."""

    def __init__(
        self,
        facts: Facts,
        labels: Labels,
        target: int,
        tally: LabelCounts,
        first: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.facts, self.target, self._first, self._rng = facts, target, first, rng
        self.true = self._tuples(labels.true)
        self.false = self._tuples(labels.false) if target in labels.partial_ids else None
        self._known, self._rivals = RowSet(self.true.shape[1]), float(tally.rivals[first].sum())
        self._known.add(self.true)

    def _tuples(self, labelled: Facts | None) -> np.ndarray:
        arity = self.facts.schema.arities[self.target]
        if labelled is None:
            return np.empty((0, arity), np.int32)
        tuples = labelled.subset(labelled.relation == self.target).arguments.reshape(-1, arity)
        return tuples[self._first[tuples[:, 0]]]

    @property
    def listed(self) -> np.ndarray:
        return self.true if self.false is None else np.vstack([self.true, self.false])

    @property
    def graph(self) -> Facts:
        """The facts, and the true tuples."""
        true = as_claims(self.facts, self.target, self.true[np.lexsort(self.true.T[::-1])])
        claims = Claims.joined([self.facts.claims(), true])
        return Facts.from_claims(self.facts.schema, self.facts.entities, claims)

    def some(self, tuples: np.ndarray, count: int) -> np.ndarray:
        return tuples[np.sort(self._rng.permutation(len(tuples))[:count])]

    def sample(self) -> Sample:
        if self.false is not None:
            return self.some(self.true, _POSITIVES), self.some(self.false, _NEGATIVES)
        true = self.some(self.true, _CLOSED_POSITIVES)
        guesses = number_rows(self._near_misses(true, 4 * _GUESSES))[0]
        guesses = guesses[(guesses < self.facts.real_entities).all(axis=1)]
        guesses = guesses[self._first[guesses[:, 0]] & (self._known.find(guesses) == ABSENT)]
        return true, self.some(guesses, _GUESSES)

    def _near_misses(self, true: np.ndarray, count: int) -> np.ndarray:
        """True tuples, with one argument replaced by where a random walk ends.

        It starts from another argument or, for one guess in four, from anywhere.
        """
        graph, rng, rows = self.facts.graph, self._rng, np.arange(count)
        guesses, arity = true[rng.integers(len(true), size=count)], true.shape[1]
        position = rng.integers(arity, size=count)
        entity = guesses[rows, (position + rng.integers(1, max(2, arity), count)) % arity]
        anywhere = rng.random(count) < (0.25 if arity > 1 else 0.75)
        entity[anywhere] = rng.integers(self.facts.real_entities, size=anywhere.sum())
        length = rng.integers(_LONGEST_WALK + 1, size=count) * ~anywhere
        for step in range(_LONGEST_WALK):
            start, stop = (graph.group_links[graph.entity_groups[entity + end]] for end in (0, 1))
            moves = (step < length) & (stop > start)
            entity[moves] = graph.link_entity[rng.integers(start[moves], stop[moves])]
        guesses[rows, position] = entity
        return guesses

    @property
    def empty_record(self) -> Record:
        counts = Counts(float(len(self.true)), self._rivals, 0.0, 0.0)
        return Record(counts, np.empty((0, 2), int), (self.true, self.true[:0]))

    def record(self, clauses: list[Clause]) -> Record | None:
        """None for a program that would take too long to run."""
        effort = StepBudget(_STEPS + _STEPS_PER_LABEL * len(self.listed))
        program = Program(self.facts, clauses, effort)
        arity = self.true.shape[1]
        parts = [(np.empty((0, arity), np.int32), np.empty(0, int))]
        done = np.zeros_like(self._first)
        with suppress(TooCostly):
            for prefixes in self._runs(program):
                parts += list(program.derive(prefixes))
                done[prefixes[:, 0]] = True
                if self.false is None and sum(len(tuples) for tuples, _ in parts) > _MOST_CHECKED:
                    break
        if not (checked := done[self.true[:, 0]]).any():
            return None
        derived, clause = map(np.concatenate, zip(*parts, strict=True))
        found, missed = self._known.find(derived), checked.copy()
        missed[found[right := found != ABSENT]] = False
        share = done[self._first].mean() if self.false is None else 1.0
        hits, wrong = right.sum() / checked.mean(), (~right).sum() / share
        counts = Counts(*map(float, (len(self.true), max(self._rivals, wrong), hits, wrong)))
        by_clause = np.bincount(2 * clause + right, minlength=2 * len(clauses)).reshape(-1, 2)
        return Record(counts, by_clause, (self.true[missed], derived[~right]))

    def _runs(self, program: Program) -> list[np.ndarray]:
        """The listed tuples or, if all others are false, first arguments in ever longer runs."""
        if self.false is not None:
            return [self.listed]
        first = np.random.default_rng(0).permutation(np.flatnonzero(self._first))
        some = distinct(
            self.true[:: len(self.true) // 8 + 1, 0]
        )  # so that the first run has true ones
        first = np.append(some, first[~np.isin(first, some)])[:, None]
        bounds = [bound for bound in (16 << 2 * i for i in range(14)) if bound < len(first)]
        return [first] if program.recursive else np.split(first, bounds)
