"""Labelled examples, divided for validation, and what a network makes of the held-out ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..evaluation import best_f1, judge
from ..facts import Claims, Facts, Labels
from ..models import ClaimOdds, Derived
from ._calibration import regress

_HELD_SHARE = 0.2
_FEWEST_HELD = 5


class Verdicts(NamedTuple):
    """One target's listed validation tuples, and how many true and false ones there are in all."""

    logit: np.ndarray
    true: np.ndarray
    positives: int
    negatives: float

    def f1(self) -> float:
        return best_f1(self.logit, self.true, self.positives)

    def odds(self) -> ClaimOdds:
        """Where the classes separate, a weak prior puts the threshold in the gap between them."""
        listed = int(self.true.sum())
        rest = (self.positives - listed + 0.5) / (
            self.positives + self.negatives - len(self.true) + 1
        )
        line = regress(self.logit, self.true, np.full(len(self.true), 100.0))
        return ClaimOdds(line.slope, line.intercept, min(rest, 0.49))


@dataclass(frozen=True)
class Examples:
    """Tuples are divided by their first argument, so that a held-out entity's labels are unseen."""

    facts: Facts
    labels: Labels  # in the numbering of `facts`
    targets: list[int]
    training: np.ndarray  # masks of entities
    validating: np.ndarray

    @staticmethod
    def divide(
        facts: Facts,
        labels: Labels,
        targets: list[int],
        held: np.ndarray | None,
        rng: np.random.Generator,
    ) -> "Examples":
        """`held` is drawn if it is not given. With too few examples, all serve both ends."""
        if held is None:
            held = rng.random(len(facts.entities)) < _HELD_SHARE
            inside = held[labels.true.claims().arguments[:, 0]]
            sides = (np.bincount(labels.true.relation, side)[targets] for side in (inside, ~inside))
            if min(side.min() for side in sides) < _FEWEST_HELD:
                return Examples(facts, labels, targets, np.ones_like(held), np.ones_like(held))
        return Examples(facts, labels, targets, ~held, held)

    def verdicts(
        self, derived: Derived, labels: Labels, first: np.ndarray, tuples: np.ndarray
    ) -> list[Verdicts]:
        """Judge tuples derived from the entities in the mask `first`.

        `tuples[r]` is the number of all such tuples of arity r.
        """
        nothing = labels.true.claims(np.empty(0, int)), np.empty(0, np.float32)
        parts, logits = zip(nothing, *derived, strict=True)
        claims, logit = Claims.joined(parts), np.concatenate(logits)
        true, false = judge(labels, claims)

        def count(facts: Facts, target: int) -> int:
            return int(first[facts.arguments[facts.pointers[:-1][facts.relation == target]]].sum())

        result = []
        for target in self.targets:
            own, positives = (
                (claims.relation == target) & (true | false),
                count(labels.true, target),
            )
            everything = float(tuples[self.facts.schema.arities[target]])
            negatives = (
                everything - positives if labels.false is None else count(labels.false, target)
            )
            result.append(Verdicts(logit[own], true[own], positives, negatives))
        return result
