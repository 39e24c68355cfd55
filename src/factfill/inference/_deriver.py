"""What a model with labels becomes on one graph: the tuples that it derives, with logits.

Only the tuples that its reasoning reaches get a logit. Any other tuple is false.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..datalog import Program
from ..kernels import number_rows
from ..store import Claims, Facts, distinct
from ._calibration import ClaimCalibration

FALSE = -6.0
"""The logit of a tuple that nothing speaks for."""
LOWEST = FALSE + 0.5
"""Tuples at or below this logit are never listed."""
Derived = Iterator[tuple[Claims, np.ndarray]]
Runs = Iterator[tuple[np.ndarray, list[tuple[Claims, np.ndarray]]]]
Wanted = Mapping[int, np.ndarray]
"""For some targets, the padded rows of the only tuples that matter. Others may be left out."""


class Deriver(ABC):
    """Derives the tuples of its target relations from the facts of the others."""

    facts: Facts
    one_pass = True  # whether it takes the whole graph at once, so that shards would save nothing

    @abstractmethod
    def derive(
        self, targets: Sequence[int], first: np.ndarray, lowest: float, wanted: Wanted | None = None
    ) -> Derived:
        """Batches of the tuples that start with one of `first`, and whose logit tops `lowest`."""

    def derive_runs(
        self,
        targets: Sequence[int],
        first: np.ndarray,
        lowest: float,
        most: int,
        wanted: Wanted | None = None,
    ) -> Runs:
        """As `derive`, for runs of `first` in their order, until `most` entities were visited.

        One pass cannot be divided, so by default there is one run, whatever it costs.
        """
        yield first, list(self.derive(targets, first, lowest, wanted))

    def on(self, facts: Facts) -> "Deriver":
        """The same deriver on other facts. One that caches anything of its facts overrides this."""
        other = copy.copy(self)
        other.facts = facts
        return other

    def program(self, target: int) -> tuple[Program, np.ndarray] | None:
        """If it is a program: the clauses of this target, and the logit of each."""
        return None

    def layer_sizes(self) -> list[tuple[int, int, int, int]] | None:
        """(layer, arity, tuples computed, tuples kept), if it has sparse layers."""
        return None


@dataclass(frozen=True)
class CalibratedDeriver:
    """A deriver whose tuples have probabilities."""

    deriver: Deriver
    calibrations: dict[int, ClaimCalibration]  # by target

    @property
    def facts(self) -> Facts:
        return self.deriver.facts

    def lowest_logit(self, target: int, probability: float) -> float:
        """Tuples at or below this logit do not reach the probability."""
        return (
            max(self.calibrations[target].score_for(probability), LOWEST) if probability else LOWEST
        )

    def derive(
        self, targets: Sequence[int], first: np.ndarray, least: float, wanted: Wanted | None = None
    ) -> Iterator[tuple[Claims, np.ndarray, np.ndarray]]:
        """Batches of (tuples, logits, probabilities), with a probability of at least `least`."""
        lowest = min((self.lowest_logit(target, least) for target in targets), default=LOWEST)
        for claims, logit in self.deriver.derive(targets, first, lowest, wanted):
            probability = np.empty(len(logit))
            for target in targets:
                rows = claims.relation == target
                probability[rows] = self.calibrations[target].probability(logit[rows])
            kept = probability >= least
            yield claims.take(kept), logit[kept], probability[kept]

    def score(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        """The logit and the probability of each claim."""
        rows, back = number_rows(np.column_stack(claims))
        relation, arguments = rows[:, 0], rows[:, 1:]
        score = np.full(len(rows), FALSE)
        probability = np.array([self.calibrations[target].rest for target in relation.tolist()])
        wanted = {target: arguments[relation == target] for target in distinct(relation).tolist()}
        asked = Facts.from_claims(
            self.facts.schema, self.facts.entities, Claims(relation, arguments)
        )
        for found, logit, chance in self.derive(
            list(wanted), distinct(arguments[:, 0]), 0.0, wanted
        ):
            at = asked.find(found)
            score[at[at >= 0]], probability[at[at >= 0]] = logit[at >= 0], chance[at >= 0]
        return score[back], probability[back]
