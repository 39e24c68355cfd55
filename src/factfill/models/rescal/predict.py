"""Predicting with RESCAL."""

import numpy as np

from ...inference import DensePart
from ...store import EncodedQueries, Facts
from .._pairs import pair_queries


class RescalPart(DensePart):
    """The logit of `r(x, y)` is proportional to `a_x R_r a_y`; see `additive.fit_rescal`."""

    def logits(self, prepared: Facts, queries: EncodedQueries) -> np.ndarray:
        entity, core = self.arrays["entity"], self.arrays["core"]
        vectors = np.zeros((len(queries.slot), entity.shape[1]), np.float32)
        for relation, tails, which, anchors in pair_queries(self.schema, queries):
            vectors[which] = entity[anchors] @ (core[relation] if tails else core[relation].T)
        return vectors @ entity.T
