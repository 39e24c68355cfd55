"""Predicting with the additive model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...additive import Context, Solution, find_components
from ...files import under
from ...inference import DensePart
from ...store import EncodedQueries, Facts
from .._pairs import pair_queries


@dataclass(frozen=True, eq=False)
class AdditivePart(DensePart):
    """One logistic additive model for each target; see `factfill.additive`.

    Its features come from the graph at hand. A query costs O(entities * rank), and a look at each
    entity within two facts of its anchor.
    """

    reads_facts = True

    def __post_init__(self) -> None:
        for _, chosen in self.settings["chosen"]:
            find_components(chosen)  # so that `load` tells of one that is not registered

    @cached_property
    def _solutions(self) -> dict[int, Solution]:
        return {
            relation: Solution.restore(under(f"{relation}.", self.arrays), chosen)
            for relation, chosen in self.settings["chosen"]
        }

    def prepare(self, facts: Facts) -> Context:
        return Context(facts)

    def logits(self, context: Context, queries: EncodedQueries) -> np.ndarray:
        frames = [self.arrays[f"frame.{i}"] for i in range(3)]
        logit = np.zeros((len(queries.slot), context.size), np.float32)
        for relation, tails, which, anchors in pair_queries(self.schema, queries):
            if (solution := self._solutions.get(relation)) is None or not len(which):
                continue
            order = slice(None, None, 1 if tails else -1)
            near, far = solution.low_rank(frames)[order]
            logit[which] = near[anchors] @ far.T + solution.parameters.bias
            everywhere = np.ones((0 if solution.local else len(which), context.size), bool)
            row, other = context.near(anchors) if solution.local else everywhere.nonzero()
            ends = (anchors[row], other)[order]
            logit[which[row], other] += solution.feature_logits(context, relation, *ends)
        return logit
