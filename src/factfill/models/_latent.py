"""The additive model and RESCAL, fitted to all their target relations, as parts of a blend."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..files import under
from ..store import ABSENT, EncodedQueries, Facts, Schema

if TYPE_CHECKING:
    from ..additive import Context, Solution


def _by_slot(
    schema: Schema, queries: EncodedQueries
) -> Iterator[tuple[int, bool, np.ndarray, np.ndarray]]:
    """Queries on pairs: (relation, whether tails are asked for, their indexes, their anchors)."""
    for slot in np.unique(queries.slot).tolist():
        relation, position = int(schema.slot_relation[slot]), int(schema.slot_position[slot])
        if schema.arities[relation] == 2:
            anchors = queries.arguments[:, 1 - position]
            which = np.flatnonzero((queries.slot == slot) & (anchors != ABSENT))
            yield relation, position == 1, which, anchors[which]


class Rescal:
    """The logit of `r(x, y)` is proportional to `a_x R_r a_y`; see `additive.fit_rescal`."""

    kind = "rescal"

    def __init__(
        self, schema: Schema, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> None:
        self.schema, self.settings, self.arrays = schema, dict(settings), dict(arrays)

    def logits(self, graph: Facts, queries: EncodedQueries) -> np.ndarray:
        entity, core = self.arrays["entity"], self.arrays["core"]
        vectors = np.zeros((len(queries.slot), entity.shape[1]), np.float32)
        for relation, tails, which, anchors in _by_slot(self.schema, queries):
            vectors[which] = entity[anchors] @ (core[relation] if tails else core[relation].T)
        return vectors @ entity.T


class Additive:
    """One logistic additive model for each target; see `factfill.additive`.

    Its features come from the graph at hand. A query costs O(entities * rank), and a look at each
    entity within two facts of its anchor.
    """

    kind = "additive"

    def __init__(
        self, schema: Schema, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> None:
        from ..additive import Solution, find_components  # SciPy is slow to import

        self.schema, self.settings, self.arrays = schema, dict(settings), dict(arrays)
        self._frames = [arrays[f"frame.{i}"] for i in range(3)]
        self._solutions = {}
        for relation, chosen in settings["chosen"]:
            find_components(chosen)
            self._solutions[relation] = Solution.restore(under(f"{relation}.", arrays), chosen)
        self._context: Context | None = None

    @staticmethod
    def of(
        schema: Schema,
        settings: Mapping[str, Any],
        frames: list[np.ndarray],
        solutions: Mapping[int, "Solution"],
    ) -> "Additive":
        arrays = {f"frame.{i}": frame for i, frame in enumerate(frames)}
        for relation, each in solutions.items():
            arrays |= {f"{relation}.{name}": array for name, array in each.arrays.items()}
        chosen = [[relation, each.chosen] for relation, each in solutions.items()]
        return Additive(schema, {**settings, "chosen": chosen}, arrays)

    def logits(self, graph: Facts, queries: EncodedQueries) -> np.ndarray:
        from ..additive import Context

        if self._context is None or self._context.facts is not graph:
            self._context = Context(graph)
        context = self._context
        logit = np.zeros((len(queries.slot), context.size), np.float32)
        for relation, tails, which, anchors in _by_slot(self.schema, queries):
            if (solution := self._solutions.get(relation)) is None or not len(which):
                continue
            order = slice(None, None, 1 if tails else -1)
            near, far = solution.low_rank(self._frames)[order]
            logit[which] = near[anchors] @ far.T + solution.parameters.bias
            everywhere = np.ones((0 if solution.local else len(which), context.size), bool)
            row, other = context.near(anchors) if solution.local else everywhere.nonzero()
            ends = (anchors[row], other)[order]
            logit[which[row], other] += solution.of_features(context, relation, *ends)
        return logit
