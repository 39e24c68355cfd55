"""Labels, divided into training, selection and test sets, and a network's results on them."""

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

_FOLDS = 6  # one selects and one tests, which leaves two thirds to train on
_FEWEST_LABELS = 30  # of either class; with fewer, a fold has under five and could show nothing


class HeldOutLabels(NamedTuple):
    """The tuples that begin with the entities in the mask `first`, and their labels."""

    first: np.ndarray
    labels: Labels
    tallies: list[LabelCounts]  # of each target, for all entities


@dataclass(frozen=True)
class Examples:
    """Tuples are divided by their first argument, so that a held-out entity's labels are unseen.

    `choosing`, the selection set, picks the weights, the network and the threshold. The best of
    many tries looks better there than it is, so the figure that is reported comes from `testing`.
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
        fold = _stratified_folds(tallies, order)
        if valid is None:
            testing = HeldOutLabels(fold == 1, labels, tallies)
        else:
            joined = labels.joined(valid)
            counts = [LabelCounts.of(joined, name, facts, kinds) for name in names]
            testing = HeldOutLabels(_tested_by(valid, labels, order), joined, counts)
        given = tallies if valid is None else [tally.among(~testing.first) for tally in tallies]
        scarce = list(filter(_is_scarce, given))
        shared = np.full(len(order), len(scarce) == len(tallies))  # both train and choose
        for tally in scarce:
            shared |= tally.positives > 0
            shared |= (tally.rivals > 0) & (np.count_nonzero(tally.rivals) < _FEWEST_LABELS)
        if valid is None:
            testing = testing._replace(first=testing.first & ~shared)
        training, selects = (~testing.first & (shared | side) for side in (fold > 0, fold == 0))
        choosing = HeldOutLabels(selects, labels, tallies)
        return Examples(facts, labels, targets, training, choosing, testing, order)

    @property
    def usable(self) -> np.ndarray:
        """A mask of the first arguments to learn from in the end: all but those of `valid`."""
        return ~self.testing.first | (self.testing.labels is self.labels)

    def judge(
        self, deriver: Deriver, parts: Sequence[HeldOutLabels], most: int
    ) -> list[list[LabelledPredictions]]:
        """What `infer` would derive on the whole graph, for each part and each target.

        If time or memory runs out, or the deriver has visited `most` entities over all its
        queries, the result is for a random sample of the first arguments, which may be empty.
        """
        labelled, done = np.zeros((2, len(self.order)), bool)
        for part in parts:
            for tally in part.tallies:
                labelled |= part.first & (tally.positives + tally.negatives > 0)
        first = self.order[labelled[self.order]]
        found = [list[Predictions]() for _ in parts]
        runs = deriver.derive_runs(self.targets, first, LOWEST, most, self._wanted)
        with suppress(OutOfTime, TooLarge):
            for run, batches in runs:
                for claims, logit in batches:
                    for part, outcomes in zip(parts, found, strict=True):
                        held = part.first[claims.arguments[:, 0]]
                        outcomes.append(Predictions.of(part.labels, claims.take(held), logit[held]))
                done[run] = True
        results = [list[LabelledPredictions]() for _ in parts]
        for part, outcomes, judged in zip(parts, found, results, strict=True):
            derived = Predictions.joined(outcomes)
            for target, tally in zip(self.targets, part.tallies, strict=True):
                of_target = derived.take(done[derived.first] & (derived.relation == target))
                judged.append(LabelledPredictions(of_target, tally.among(done & part.first)))
        return results

    @cached_property
    def _wanted(self) -> dict[int, np.ndarray]:
        listed = self.testing.labels.listed()
        return {target: listed[target] for target in self.labels.partial_ids if target in listed}


def _stratified_folds(tallies: list[LabelCounts], order: np.ndarray) -> np.ndarray:
    """A fold for each entity, such that true and false labels are spread evenly over the folds."""
    strata = [(side > 0)[order] for tally in tallies for side in (tally.rivals, tally.positives)]
    fold = np.empty(len(order), int)
    fold[order[np.lexsort(strata)]] = np.arange(len(order)) % _FOLDS
    return fold


def _is_scarce(tally: LabelCounts) -> bool:
    fewest = min(tally.positives.sum(), tally.rivals.sum())
    return bool(fewest < _FEWEST_LABELS or np.count_nonzero(tally.positives) < _FOLDS)


def _tested_by(valid: Labels, labels: Labels, order: np.ndarray) -> np.ndarray:
    """A mask of the first arguments of `valid`, and of the same share of the unlabelled entities.

    Where every unlisted tuple is false, a tuple that is derived for one of those is an error too.
    """
    held, given = np.zeros((2, len(order)), bool)
    held[valid.first_arguments()] = given[labels.first_arguments()] = True
    if not valid.partial and not labels.partial:
        unlabelled = order[~(held | given)[order]]
        held[unlabelled[: len(unlabelled) * held.sum() // (held | given).sum()]] = True
    return held
