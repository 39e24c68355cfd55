"""One target's derived tuples beside its labels, and whether they are better than a guess."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..store import ABSENT, Claims, Facts, Labels
from ._figures import Figure, Verdict, gain_is_clear, verdict_of
from ._labelled import Confusion, average_precision, best_f1, judge

_FEWEST_RIVALS = 0.1
"""Per true tuple. With fewer, the kinds of the arguments are themselves the rule to be learned."""
_Z_OF_CHANCE = 3.0
"""Guessing goes this many standard errors above its mean about once in 700 tries."""


class Predictions(NamedTuple):
    """Derived tuples that are true or false by the labels."""

    relation: np.ndarray
    first: np.ndarray  # the first argument
    logit: np.ndarray
    true: np.ndarray

    @staticmethod
    def of(labels: Labels, claims: Claims, logit: np.ndarray) -> "Predictions":
        true, false = judge(labels, claims)
        return Predictions(claims.relation, claims.arguments[:, 0], logit, true).take(true | false)

    @staticmethod
    def joined(parts: Iterable["Predictions"]) -> "Predictions":
        nothing = (np.empty(0, kind) for kind in (np.int32, np.int32, np.float32, bool))
        return Predictions(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, which: np.ndarray) -> "Predictions":
        return Predictions(*(each[which] for each in self))


class LabelCounts(NamedTuple):
    """For each first argument, the number of a target's tuples of each sort.

    `rivals` are the false tuples that a guess would pick from: the listed ones or, if every
    unlisted tuple is false, those whose arguments are of the same kinds as the true tuples'.
    """

    positives: np.ndarray
    negatives: np.ndarray
    rivals: np.ndarray

    @staticmethod
    def of(labels: Labels, name: str, graph: Facts, kinds: np.ndarray) -> "LabelCounts":
        """Entities that the graph lacks come after its own. `kinds` is its `entity_kinds`."""
        true, entities = _rows(labels.true, name, graph)
        if labels.false is not None and name in labels.partial:
            false, others = _rows(labels.false, name, graph)
            size = max(entities, others)
            positives, negatives = (np.bincount(x[:, 0], minlength=size) for x in (true, false))
            return LabelCounts(positives, negatives, negatives)
        positives = np.bincount(true[:, 0], minlength=entities)
        negatives = float(entities) ** (true.shape[1] - 1) - positives
        kinds = np.pad(kinds, (0, entities - len(kinds)), constant_values=ABSENT)
        first, *further = (np.isin(kinds, kinds[column]) for column in true.T)
        rivals = first * np.prod([float(each.sum()) for each in further]) - positives
        enough = rivals.sum() >= _FEWEST_RIVALS * len(true)
        return LabelCounts(positives, negatives, rivals if enough else negatives)

    def among(self, first: np.ndarray) -> "LabelCounts":
        return LabelCounts(*(each * first for each in self))


def _rows(labelled: Facts, name: str, graph: Facts) -> tuple[np.ndarray, int]:
    """A relation's tuples in the graph's numbering, extended, and the count of all entities."""
    ids, known = labelled.renumbering(graph)[:-1], len(graph.entities)
    new = ids == ABSENT
    ids[new] = known + np.arange(new.sum())
    arity = graph.schema.arities[graph.schema.ids[name]]
    return ids[labelled.only([name]).arguments].reshape(-1, arity), known + int(new.sum())


def entity_kinds(facts: Facts) -> np.ndarray:
    """A number for each entity. Those that stand in one slot, or are linked so, share it."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    graph, entities = facts.graph, len(facts.entities)
    owner = np.repeat(np.arange(entities), np.diff(graph.entity_groups))
    size = entities + facts.schema.slots
    edges = coo_array(
        (np.ones(len(owner), bool), (owner, entities + graph.group_slot)), (size, size)
    )
    return csgraph.connected_components(edges, directed=False)[1][:entities]


@dataclass(frozen=True)
class LabelledPredictions:
    """A tuple with no outcome was not derived. `taken` masks the outcomes that are said to hold."""

    outcomes: Predictions
    tally: LabelCounts

    def joined(self, other: "LabelledPredictions") -> "LabelledPredictions":
        """With the tuples of other first arguments."""
        tally = LabelCounts(*map(np.add, self.tally, other.tally))
        return LabelledPredictions(Predictions.joined([self.outcomes, other.outcomes]), tally)

    @property
    def positives(self) -> int:
        return int(self.tally.positives.sum())

    @property
    def cases(self) -> int:
        """The rarer class limits what can be told, however many there are of the other."""
        return int(2 * min(self.positives, self.tally.rivals.sum()))

    def best_f1(self) -> float:
        return best_f1(self.outcomes.logit, self.outcomes.true, self.positives)

    def confusion(self, taken: np.ndarray) -> Confusion:
        positives, negatives, rivals = self.tally
        hits = int((taken & self.outcomes.true).sum())
        cluster = max(1.0, float(np.square(positives, dtype=float).sum()) / max(1, self.positives))
        counts = self.positives, int(negatives.sum()), hits, int(taken.sum()) - hits
        return Confusion(*counts, rivals=float(rivals.sum()), cluster=cluster)

    def figures(self, taken: np.ndarray) -> dict[str, Figure]:
        """Those of `Confusion`, and `auc_pr`."""
        confusion, (_, _, logit, true) = self.confusion(taken), self.outcomes
        area = average_precision(
            logit, true, self.positives, confusion.prevalence, confusion.cluster
        )
        return {**confusion.figures(), "auc_pr": area}

    def verdict(self, taken: np.ndarray) -> Verdict:
        """Learned, if F1 tops its baseline and true tuples are taken clearly more often than false.

        That has to hold both with each tuple as a case, and with each first argument as one.
        """
        confusion = self.confusion(taken)
        if not self.beats_chance(taken):
            return verdict_of(False, self.cases)
        f1 = confusion.figures()["f1"]
        if f1.value > f1.baseline and self._holds_across_entities(taken):
            return verdict_of(True, self.cases)
        return verdict_of(False, int(self.cases / confusion.cluster))

    def beats_chance(self, taken: np.ndarray) -> bool:
        """The test of two proportions, on the shares of the true and the false tuples taken."""
        if not self.cases:
            return False
        true, false = float(self.positives), float(self.tally.rivals.sum())
        hits, share = (taken & self.outcomes.true).sum(), min(1, taken.sum() / (true + false))
        error = np.sqrt(share * (1 - share) * (1 / true + 1 / false))
        return bool(hits / true - (taken.sum() - hits) / false > _Z_OF_CHANCE * error)

    def _holds_across_entities(self, taken: np.ndarray) -> bool:
        """The same difference of shares, with each first argument's influence on it as a case."""
        positives, _, rivals = self.tally
        hits, slips = (
            np.bincount(self.outcomes.first[taken & side], minlength=len(positives))
            for side in (self.outcomes.true, ~self.outcomes.true)
        )
        true, false = positives.sum(), rivals.sum()
        recall, fallout = hits.sum() / true, slips.sum() / false
        influence = (hits - recall * positives) / true - (slips - fallout * rivals) / false
        influence = influence[positives + rivals + slips > 0]
        gains = recall - fallout + len(influence) * influence
        return gain_is_clear(gains, np.arange(len(gains)))


def joint_verdict(verdicts: Sequence[Verdict]) -> Verdict:
    """The verdict on a model of several targets. Nothing was learned only if none of them was."""
    return next(x for x in ("learned", "too little to tell", "not learned") if x in verdicts)
