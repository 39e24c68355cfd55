"""A batch of induced subgraphs, as one graph of separate worlds."""

from dataclasses import dataclass

import numpy as np

from ..kernels import find_rows
from ..logic import Domain
from ..store import ABSENT, Claims, Facts, Lists, expand_ranges, offsets


@dataclass(frozen=True)
class Subgraphs:
    """Members are numbered through all subgraphs. `origin` maps them to the graph's entities."""

    sizes: np.ndarray
    origin: np.ndarray

    @staticmethod
    def of(members: Lists) -> "Subgraphs":
        return Subgraphs(members.sizes, members.pairs()[1])

    @property
    def world(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def local(self, world: np.ndarray, arguments: np.ndarray) -> np.ndarray:
        """The member numbers of rows of entities, each in its world; ABSENT for a non-member."""
        asked = np.column_stack([np.repeat(world, arguments.shape[1]), arguments.ravel()])
        return find_rows(np.column_stack([self.world, self.origin]), asked).reshape(arguments.shape)

    def induce(self, facts: Facts, hidden: np.ndarray | None = None) -> tuple[Facts, np.ndarray]:
        """The facts that lie wholly within a subgraph, over its members, and the id of each.

        `hidden` is one fact id per subgraph to leave out, or ABSENT.
        """
        neighbours, world, bounds = facts.neighbours, self.world, offsets(self.sizes)
        # A member looks through its neighbours or its fellow members, whichever are fewer.
        is_hub = neighbours.degree[self.origin] > self.sizes[world]
        others, hubs = np.flatnonzero(~is_hub), np.flatnonzero(is_hub)
        owner, neighbour = neighbours.lists.take(self.origin[others]).pairs()
        hub, fellow = expand_ranges(bounds[world[hubs]], bounds[world[hubs] + 1])
        member = np.concatenate([others[owner], hubs[hub], others])
        highest = np.concatenate([neighbour, self.origin[fellow], self.origin[others]])
        ordered = self.origin[member] <= highest
        member = member[ordered]
        pair, fact = neighbours.facts_spanning(self.origin[member], highest[ordered]).pairs()

        claims, where = facts.claims(fact), world[member[pair]]
        local = self.local(where, claims.arguments)
        inside = ((local == ABSENT) == (claims.arguments == ABSENT)).all(axis=1)
        if hidden is not None:
            inside &= fact != hidden[where]
        names = facts.entities.gather(self.origin)
        induced = Claims(claims.relation, local).take(inside)
        return Facts.from_claims(facts.schema, names, induced), fact[inside]

    def domain(self, induced: Facts) -> Domain:
        return Domain(self.sizes, induced.neighbours.lists)
