"""One target's derived tuples beside its labels, and whether they are better than a guess."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..store import ABSENT, Claims, Facts, Labels
from ._classification import Confusion, average_precision, best_f1, truth_masks
from ._figures import Z_OF_A_GAIN, Figure, Verdict, gain_is_clear, verdict_of

# Plausible false tuples per true one. With fewer, the kinds of the arguments are themselves the
# rule to be learned, and the baseline must not be told them.
_FEWEST_PLAUSIBLE = 0.1


class Predictions(NamedTuple):
    """Derived tuples that are true or false by the labels."""

    relation: np.ndarray
    first: np.ndarray  # the first argument
    logit: np.ndarray
    true: np.ndarray

    @staticmethod
    def of(labels: Labels, claims: Claims, logit: np.ndarray) -> "Predictions":
        true, false = truth_masks(labels, claims)
        return Predictions(claims.relation, claims.arguments[:, 0], logit, true).take(true | false)

    @staticmethod
    def joined(parts: Iterable["Predictions"]) -> "Predictions":
        nothing = (np.empty(0, kind) for kind in (np.int32, np.int32, np.float32, bool))
        return Predictions(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, which: np.ndarray) -> "Predictions":
        return Predictions(*(column[which] for column in self))


class LabelCounts(NamedTuple):
    """For each first argument, the numbers of a target's true and false tuples.

    `rivals` are the plausible false tuples, for the baseline to pick from: the listed ones or,
    if every unlisted tuple is false, those with arguments of the same kinds as the true tuples'.
    """

    positives: np.ndarray
    negatives: np.ndarray
    rivals: np.ndarray

    @staticmethod
    def of(labels: Labels, name: str, graph: Facts, kinds: np.ndarray) -> "LabelCounts":
        """Entities that the graph lacks come after its own. `kinds` is its `entity_kinds`."""
        true, entities = _tuples(labels.true, name, graph)
        if labels.false is not None and name in labels.partial:
            false, others = _tuples(labels.false, name, graph)
            size = max(entities, others)
            negatives = np.bincount(false[:, 0], minlength=size)
            return LabelCounts(np.bincount(true[:, 0], minlength=size), negatives, negatives)
        positives = np.bincount(true[:, 0], minlength=entities)
        negatives = float(entities) ** (true.shape[1] - 1) - positives
        kinds = np.pad(kinds, (0, entities - len(kinds)), constant_values=ABSENT)
        first, *further = (np.isin(kinds, kinds[column]) for column in true.T)
        plausible = first * np.prod([float(mask.sum()) for mask in further]) - positives
        enough = plausible.sum() >= _FEWEST_PLAUSIBLE * len(true)
        return LabelCounts(positives, negatives, plausible if enough else negatives)

    def among(self, first: np.ndarray) -> "LabelCounts":
        """With zeros for the first arguments that are not in this mask."""
        return LabelCounts(*(counts * first for counts in self))


def _tuples(labelled: Facts, name: str, graph: Facts) -> tuple[np.ndarray, int]:
    """A relation's tuples in the graph's numbering, extended, and the count of all entities."""
    ids, known = labelled.renumbering(graph)[:-1], len(graph.entities)
    new = ids == ABSENT
    ids[new] = known + np.arange(new.sum())
    arity = graph.schema.arities[graph.schema.ids[name]]
    return ids[labelled.only([name]).arguments].reshape(-1, arity), known + int(new.sum())


def entity_kinds(facts: Facts) -> np.ndarray:
    """A number for each entity. Entities that share a slot, even through others, have the same."""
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
    """One target's derived tuples and label counts. `predicted` masks those said to be true."""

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
        """Twice the size of the rarer class, as more of the other class add little certainty."""
        return int(2 * min(self.positives, self.tally.rivals.sum()))

    def best_f1(self) -> float:
        return best_f1(self.outcomes.logit, self.outcomes.true, self.positives)

    def confusion(self, predicted: np.ndarray) -> Confusion:
        positives, negatives, plausible = self.tally
        hits = int((predicted & self.outcomes.true).sum())
        cluster = max(1.0, float(np.square(positives, dtype=float).sum()) / max(1, self.positives))
        counts = self.positives, int(negatives.sum()), hits, int(predicted.sum()) - hits
        return Confusion(*counts, plausible=float(plausible.sum()), cluster=cluster)

    def figures(self, predicted: np.ndarray) -> dict[str, Figure]:
        """Those of `Confusion`, and `auc_pr`."""
        confusion, (_, _, logit, true) = self.confusion(predicted), self.outcomes
        area = average_precision(
            logit, true, self.positives, confusion.prevalence, confusion.cluster
        )
        return {**confusion.figures(), "auc_pr": area}

    def verdict(self, predicted: np.ndarray) -> Verdict:
        """Learned, if F1 tops its baseline and recall is clearly above the false positive rate.

        That has to hold both with each tuple as a case, and with each first argument as one.
        """
        confusion = self.confusion(predicted)
        if not self.beats_chance(predicted):
            return verdict_of(False, self.cases)
        f1 = confusion.figures()["f1"]
        if f1.value > f1.baseline and self._holds_across_entities(predicted):
            return verdict_of(True, self.cases)
        return verdict_of(False, int(self.cases / confusion.cluster))

    def beats_chance(self, predicted: np.ndarray) -> bool:
        """The z-test of two proportions, on recall and the false positive rate."""
        if not self.cases:
            return False
        true, false = float(self.positives), float(self.tally.rivals.sum())
        hits = (predicted & self.outcomes.true).sum()
        share = min(1, predicted.sum() / (true + false))
        error = np.sqrt(share * (1 - share) * (1 / true + 1 / false))
        return bool(hits / true - (predicted.sum() - hits) / false > Z_OF_A_GAIN * error)

    def _holds_across_entities(self, predicted: np.ndarray) -> bool:
        """As `beats_chance`, but all the tuples of one first argument count as one case."""
        positives, _, plausible = self.tally
        hits, wrong = (
            np.bincount(self.outcomes.first[predicted & side], minlength=len(positives))
            for side in (self.outcomes.true, ~self.outcomes.true)
        )
        true, false = positives.sum(), plausible.sum()
        recall, fallout = hits.sum() / true, wrong.sum() / false
        influence = (hits - recall * positives) / true - (wrong - fallout * plausible) / false
        influence = influence[positives + plausible + wrong > 0]
        gains = recall - fallout + len(influence) * influence
        return gain_is_clear(gains, np.arange(len(gains)))


def joint_verdict(verdicts: Sequence[Verdict]) -> Verdict:
    """The verdict on a model of several targets. Nothing was learned only if none of them was."""
    return min(verdicts, key=["learned", "too little to tell", "not learned"].index)
