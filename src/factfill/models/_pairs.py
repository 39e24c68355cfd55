"""What the models that predict only relations of two arguments share."""

from collections.abc import Iterator

import numpy as np

from ..errors import InputError
from ..options import option
from ..store import ABSENT, EncodedQueries, Schema


def pair_queries(
    schema: Schema, queries: EncodedQueries
) -> Iterator[tuple[int, bool, np.ndarray, np.ndarray]]:
    """Queries on pairs: (relation, whether tails are asked for, their indexes, their anchors)."""
    for slot in np.unique(queries.slot).tolist():
        relation, position = int(schema.slot_relation[slot]), int(schema.slot_position[slot])
        if schema.arities[relation] == 2:
            anchors = queries.arguments[:, 1 - position]
            which = np.flatnonzero((queries.slot == slot) & (anchors != ABSENT))
            yield relation, position == 1, which, anchors[which]


def refuse_other_arities(kind: str, schema: Schema, relations: np.ndarray) -> None:
    for relation in relations[schema.arity[relations] != 2][:1]:
        raise InputError(
            f"{option('model', kind)} predicts only relations of two arguments, and "
            f"{schema.names[relation]!r} has {schema.arities[relation]}. Name the others with "
            f"{option('target')}, or use {option('model', 'auto')}."
        )
