"""The components that are features of a pair of entities."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from ..errors import InputError, suggest
from ..options import option
from ._context import Context

Residuals = Iterable[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]
"""Blocks of training cells: their heads, tails, centred labels and weights."""

LATENT = ("subject", "object", "rescal")  # components that are bases of entities, and not features


class Component:
    """Features of a pair, each of which gets one penalised weight. Subclass it to add your own.

    A cell's features must not depend on whether that cell is true.
    """

    local = False
    """Whether the features are zero unless at most two facts join the pair."""

    def choose(self, context: Context, relation: int, residuals: Residuals) -> Any:
        """Look at the training cells. The result goes to `features`, and is saved as JSON."""
        return None

    def features(
        self, context: Context, relation: int, chosen: Any, heads: np.ndarray, tails: np.ndarray
    ) -> np.ndarray | sparse.sparray:
        """A row for each pair. Entities and relations are numbered as in `context.facts`."""
        raise NotImplementedError


def _links(context: Context, relation: int, heads: np.ndarray, tails: np.ndarray) -> Any:
    """The slots that link each pair, without the cell that is being predicted."""
    links, target = context.slots_between(heads, tails), context.facts.schema.first_slot[relation]
    loop = np.repeat(heads == tails, np.diff(links.indptr))
    links.data[(links.indices == target) | (loop & (links.indices == target + 1))] = 0
    links.eliminate_zeros()
    return links


def _strongest(inner: np.ndarray, squares: np.ndarray, count: int) -> list[list[int]]:
    """The indexes of the features g with the highest `|<g, R>| / sqrt(|g|^2 + 1)`."""
    found = np.argwhere(squares > 0)
    strength = np.abs(inner[*found.T]) / np.sqrt(squares[*found.T] + 1)
    return found[np.argsort(-strength, kind="stable")[:count]].tolist()


class _Pair(Component):
    """The other relations of (i, j) or, in `reverse`, the relations of (j, i) and i = j."""

    local = True

    def __init__(self, *, reverse: bool) -> None:
        self.reverse = reverse

    def features(
        self, context: Context, relation: int, chosen: Any, heads: np.ndarray, tails: np.ndarray
    ) -> Any:
        slots = np.flatnonzero((context.facts.schema.slot_position > 0) == self.reverse)
        links = _links(context, relation, heads, tails)[:, slots]
        same = sparse.csr_array((heads == tails)[:, None])
        return sparse.hstack([links, same], format="csr") if self.reverse else links


class _Totals(Component):
    """How many relations hold in each direction, and whether the target holds in reverse.

    Such features matter to most relations, so they are scaled up, which lightens their penalty.
    """

    local, scale = True, 3.0

    def features(
        self, context: Context, relation: int, chosen: Any, heads: np.ndarray, tails: np.ndarray
    ) -> np.ndarray:
        links, schema = _links(context, relation, heads, tails), context.facts.schema
        back = schema.slot_position > 0
        mirror = np.arange(schema.slots) == schema.first_slot[relation] + 1
        counts = links @ np.column_stack([~back, back, mirror]).astype(np.float32)
        return self.scale * np.log2(1 + counts)


class _Products(Component):
    """Two relations that both hold of the pair, in either direction."""

    local, count = True, 16  # of all pairs of slots; more cost time, and mostly fit noise

    def choose(self, context: Context, relation: int, residuals: Residuals) -> list[list[int]]:
        sums = np.zeros((2, *[context.facts.schema.slots] * 2))
        for heads, tails, residual, weight in residuals:
            links = _links(context, relation, heads, tails)
            for total, factor in zip(sums, (residual * weight, weight), strict=True):
                total += (links.T @ links.multiply(factor[:, None])).toarray()
        return _strongest(sums[0], np.triu(sums[1], 1), self.count)

    def features(
        self, context: Context, relation: int, chosen: Any, heads: np.ndarray, tails: np.ndarray
    ) -> Any:
        links = _links(context, relation, heads, tails)
        a, b = np.array(chosen, int).reshape(-1, 2).T
        return links[:, a].multiply(links[:, b])


class _Paths(Component):
    """log(1 + n) for the n paths from i to j over two given relations, in either direction."""

    local, count = True, 32  # of all pairs of slots; more cost time, and mostly fit noise

    def choose(self, context: Context, relation: int, residuals: Residuals) -> list[list[int]]:
        slots = context.facts.schema.slots
        column = np.arange(slots**2, dtype=np.int32).reshape(slots, slots)
        sums = np.zeros((2, slots**2))
        for heads, tails, residual, weight in residuals:
            first, weighted = 0, (residual * weight).astype(np.float32)
            for paths in context.two_hops(heads, tails, column):
                span, first = slice(first, first + paths.shape[0]), first + paths.shape[0]
                np.log1p(paths.data, out=paths.data)
                sums[0] += weighted[span] @ paths
                paths.data **= 2
                sums[1] += weight[span].astype(np.float32) @ paths
        return _strongest(sums[0].reshape(column.shape), sums[1].reshape(column.shape), self.count)

    def features(
        self, context: Context, relation: int, chosen: Any, heads: np.ndarray, tails: np.ndarray
    ) -> Any:
        column = np.full([context.facts.schema.slots] * 2, -1, np.int32)
        column[*np.array(chosen, int).reshape(-1, 2).T] = np.arange(len(chosen))
        paths = sparse.vstack(list(context.two_hops(heads, tails, column)), format="csr")
        np.log1p(paths.data, out=paths.data)
        return paths


_BUILT_IN = {
    "pair": _Pair(reverse=False),
    "reverse": _Pair(reverse=True),
    "totals": _Totals(),
    "products": _Products(),
    "paths": _Paths(),
}
_registered: dict[str, Component] = dict(_BUILT_IN)


def register_component(name: str, component: Component) -> None:
    """Make `component` available by name, to `fit` and to the models that were fitted with it."""
    if name in LATENT or name in _BUILT_IN:
        raise InputError(f"{name!r} is a built-in component. Choose another name.")
    _registered[name] = component


def find_components(names: Iterable[str]) -> dict[str, Component]:
    """Those of the named components that are features."""
    known = [*LATENT, *_registered]
    for name in names:
        if name not in known:
            raise InputError(
                f"{option('components')}: there is no component {name!r}.{suggest(name, known)} "
                f"There are {', '.join(known)}; `factfill.additive.register_component` adds others."
            )
    return {name: _registered[name] for name in names if name not in LATENT}


def gather_features(
    context: Context, relation: int, chosen: dict[str, Any], heads: np.ndarray, tails: np.ndarray
) -> list[sparse.csc_array]:
    """Each component's features. By column, a cell without any takes no memory."""
    parts = []
    for name, component in find_components(chosen).items():
        part = sparse.csc_array(component.features(context, relation, chosen[name], heads, tails))
        if part.shape[0] != len(heads) or not np.isfinite(part.data).all():
            raise InputError(f"The component {name!r} must give each pair a row of finite numbers.")
        parts.append(part.astype(np.float32))
    return parts
