"""Labelled examples, divided three ways, and what a network makes of the held-out ones."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..evaluation import LabelCounts, LabelledPredictions, Predictions, entity_kinds
from ..inference import LOWEST, Deriver
from ..memory import TooLarge
from ..stopping import OutOfTime
from ..store import Facts, Labels

_PARTS = 6
"""One of this many parts of the entities chooses among weights, and another tests the choice."""
_FEWEST_LABELS = 30
"""Of either class. With fewer, a held-out part has under five, and could show nothing."""


class HeldOutLabels(NamedTuple):
    """The tuples that begin with the entities in the mask `first`, and their labels."""

    first: np.ndarray
    labels: Labels
    tallies: list[LabelCounts]  # of each target, for all entities


@dataclass(frozen=True)
class Examples:
    """Tuples are divided by their first argument, so that a held-out entity's labels are unseen.

    `choosing` picks the weights, the network and the threshold. The best of many tries looks
    better there than it is, so the figure that is reported comes from `testing`.
    """

    facts: Facts
    labels: Labels  # in the numbering of `facts`
    targets: list[int]
    training: np.ndarray  # a mask of entities
    choosing: HeldOutLabels
    testing: HeldOutLabels
    order: np.ndarray  # all entities, shuffled

    @staticmethod
    def divide(
        facts: Facts,
        labels: Labels,
        targets: list[int],
        valid: Labels | None,
        rng: np.random.Generator,
    ) -> "Examples":
        """`valid` is for testing. A target with too few labels both trains and chooses on all."""
        names, kinds = [facts.schema.names[target] for target in targets], entity_kinds(facts)
        tallies = [LabelCounts.of(labels, name, facts, kinds) for name in names]
        order = rng.permutation(len(facts.entities))
        part = _dealt(tallies, order)
        if valid is None:
            testing = HeldOutLabels(part == 1, labels, tallies)
        else:
            joined = labels.joined(valid)
            own = [LabelCounts.of(joined, name, facts, kinds) for name in names]
            testing = HeldOutLabels(_tested_by(valid, labels, order), joined, own)
        given = tallies if valid is None else [each.among(~testing.first) for each in tallies]
        scarce = list(filter(_is_scarce, given))
        shared = np.full(len(order), len(scarce) == len(tallies))
        for each in scarce:
            shared |= each.positives > 0
            shared |= (each.rivals > 0) & (np.count_nonzero(each.rivals) < _FEWEST_LABELS)
        if valid is None:
            testing = testing._replace(first=testing.first & ~shared)
        training, choosing = (~testing.first & (shared | side) for side in (part > 0, part == 0))
        return Examples(
            facts,
            labels,
            targets,
            training,
            HeldOutLabels(choosing, labels, tallies),
            testing,
            order,
        )

    def judge(
        self, deriver: Deriver, parts: Sequence[HeldOutLabels], most: int
    ) -> list[list[LabelledPredictions]]:
        """What `infer` would derive on the whole graph, for each part and each target.

        If time or memory runs out, or the deriver has visited `most` entities over all its
        queries, the result is for a random sample of the first arguments, which may be empty.
        """
        labelled = sum(x.first * (t.positives + t.negatives > 0) for x in parts for t in x.tallies)
        first, done = self.order[np.asarray(labelled)[self.order] > 0], np.zeros_like(self.training)
        found = [list[Predictions]() for _ in parts]
        runs = deriver.derive_runs(self.targets, first, LOWEST, most, self._wanted)
        with suppress(OutOfTime, TooLarge):
            for run, batches in runs:
                for claims, logit in batches:
                    for part, outcomes in zip(parts, found, strict=True):
                        own = part.first[claims.arguments[:, 0]]
                        outcomes.append(Predictions.of(part.labels, claims.take(own), logit[own]))
                done[run] = True
        return [
            [
                LabelledPredictions(
                    each.take(done[each.first] & (each.relation == target)),
                    tally.among(done & part.first),
                )
                for target, tally in zip(self.targets, part.tallies, strict=True)
            ]
            for part, each in zip(parts, map(Predictions.joined, found), strict=True)
        ]

    @cached_property
    def _wanted(self) -> dict[int, np.ndarray]:
        listed = self.testing.labels.listed()
        return {target: listed[target] for target in self.labels.partial_ids if target in listed}


def _dealt(tallies: list[LabelCounts], order: np.ndarray) -> np.ndarray:
    """A part for each entity. Entities with like labels are dealt out in turn, like cards."""
    strata = [(side > 0)[order] for each in tallies for side in (each.rivals, each.positives)]
    part = np.empty(len(order), int)
    part[order[np.lexsort(strata)]] = np.arange(len(order)) % _PARTS
    return part


def _is_scarce(tally: LabelCounts) -> bool:
    fewest = min(tally.positives.sum(), tally.rivals.sum())
    return bool(fewest < _FEWEST_LABELS or np.count_nonzero(tally.positives) < _PARTS)


def _tested_by(valid: Labels, labels: Labels, order: np.ndarray) -> np.ndarray:
    """A mask of the first arguments of `valid`, and of a like share of those that begin no label.

    Where every unlisted tuple is false, wrong tuples of the latter would otherwise go unseen.
    """
    held, given = (
        np.bincount(x.first_arguments(), minlength=len(order)) > 0 for x in (valid, labels)
    )
    if not valid.partial and not labels.partial:
        silent = order[~(held | given)[order]]
        held[silent[: len(silent) * held.sum() // (held | given).sum()]] = True
    return held
