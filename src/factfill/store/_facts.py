"""The immutable fact store."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
import polars as pl

from ..errors import InputError
from ._attributes import Attribute
from ._claims import Claims, EncodedQueries, NamedClaims
from ._evidence_names import MARK
from ._good_turing import GoodTuring
from ._index import Graph, Lookup, build_graph, find_groups, hash64, query_keys
from ._neighbours import Neighbours
from ._numbering import ABSENT, distinct_rows, encode_names, name_hashes, vocabulary_of
from ._ranges import Lists, expand_ranges, offsets
from ._schema import Schema
from ._structure import shuffled_by_structure

_FRAME_ROWS = 1 << 18  # as text, some tens of megabytes


class Fact(tuple[str, ...]):
    """`(relation, *arguments)`. Its type tells `read` that it is not `(head, relation, tail)`."""

    __slots__ = ()


class Facts:
    """A set of facts of any arity, as made by `factfill.read`.

    Entities are numbered in the order of their names, and the facts of a relation are sorted, so
    the order of the input rows leaves no trace. Iterating yields `(relation, *arguments)`.
    """

    def __init__(
        self,
        schema: Schema,
        entities: pl.Series,
        relation: np.ndarray,
        arguments: np.ndarray,
        attributes: Mapping[str, Attribute] | None = None,
    ) -> None:
        """Wrap distinct facts. `arguments` lists the incidences, fact after fact."""
        self.schema = schema
        self.entities = entities
        self.relation = relation
        self.arguments = arguments
        self.attributes = attributes or {}  # of its entities, by the name of their column
        self._aligned: dict[Schema, Facts] = {}

    @staticmethod
    def from_rows(rows: pl.DataFrame) -> "Facts":
        """Number the columns `relation` (text) and `arguments` (list of text)."""
        relations = rows["relation"].unique().sort()
        relation = encode_names(rows["relation"], relations)
        arities = np.zeros(len(relations), int)
        arities[relation] = rows["arguments"].list.len().to_numpy()
        schema = Schema(tuple(relations), tuple(arities.tolist()))
        entities, entity = vocabulary_of(rows["arguments"].explode().alias("entity"))
        return Facts.from_numbers(schema, entities, relation, entity)

    @staticmethod
    def from_numbers(
        schema: Schema, entities: pl.Series, relation: np.ndarray, entity: np.ndarray
    ) -> "Facts":
        """From facts that may repeat, in any order."""

        pointers = offsets(schema.arity[relation])
        relation_parts, entity_parts = [], []
        for width in sorted(set(schema.arities)):
            which = np.flatnonzero(schema.arity[relation] == width)
            starts = pointers[which]
            table = distinct_rows([relation[which], *(entity[starts + i] for i in range(width))])
            relation_parts.append(table[:, 0])
            entity_parts.append(table[:, 1:].ravel())
        return Facts(schema, entities, np.concatenate(relation_parts), np.concatenate(entity_parts))

    @staticmethod
    def from_claims(schema: Schema, entities: pl.Series, claims: Claims) -> "Facts":
        """Take distinct claims as facts, in the order they come in."""
        return Facts(
            schema, entities, claims.relation, claims.arguments[claims.arguments != ABSENT]
        )

    def __len__(self) -> int:
        return len(self.relation)

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        return (Fact((relation, *names)) for relation, names in self.to_frame().iter_rows())

    def __repr__(self) -> str:
        return (
            f"<Facts: {len(self):,} facts, {len(self.entities):,} entities, "
            f"{len(self.schema.names):,} relations>"
        )

    def to_frame(self) -> pl.DataFrame:
        """The facts by name, in the columns `relation` and `arguments`."""
        return self.name(self.claims())

    def frames(self) -> Iterator[pl.DataFrame]:
        """As `to_frame`, in pieces of bounded size."""
        for first in range(0, max(1, len(self)), _FRAME_ROWS):
            yield self.name(self.claims(np.arange(first, min(first + _FRAME_ROWS, len(self)))))

    def name(self, claims: Claims) -> pl.DataFrame:
        """Claims by name, in the columns `relation` and `arguments`."""
        rows, relation = claims.arguments, self.schema.vocabulary.gather(claims.relation)
        if not len(rows):
            return pl.DataFrame(schema={"relation": pl.String, "arguments": pl.List(pl.String)})
        arguments = self.all_names[rows.ravel()].reshape(rows.shape).arr.to_list()
        arguments = arguments.list.drop_nulls() if rows.min() == ABSENT else arguments
        return pl.DataFrame({"relation": relation, "arguments": arguments})

    def claims(self, which: np.ndarray | None = None) -> Claims:
        """The facts with these ids (by default all), as padded rows."""
        which = np.arange(len(self)) if which is None else which
        if len(self.arguments) == len(self) * self.schema.max_arity:  # nothing to pad
            rows = self.arguments.reshape(-1, self.schema.max_arity)
            return Claims(self.relation[which], rows.take(which, axis=0))
        row, incidence = expand_ranges(self.pointers[which], self.pointers[which + 1])
        arguments = np.full((len(which), self.schema.max_arity), ABSENT, np.int32)
        arguments[row, incidence - self.pointers[which][row]] = self.arguments[incidence]
        return Claims(self.relation[which], arguments)

    def encode(self, rows: pl.DataFrame) -> Claims:
        """Number rows in this graph's terms. Unknown relations and entities become ABSENT."""
        return self.encode_named(NamedClaims.of(rows))

    def encode_named(self, named: NamedClaims) -> Claims:
        """As `encode`. Arguments beyond the schema's widest relation are left out."""
        entity = encode_names(named.arguments, self.entities)
        position = np.arange(self.schema.max_arity)
        picked = entity.take(offsets(named.arity)[:-1, None] + position, mode="clip")
        arguments = np.where(position < named.arity[:, None], picked, np.int32(ABSENT))
        return Claims(encode_names(named.relation, self.schema.vocabulary), arguments)

    def joined(self, other: "Facts") -> "Facts":
        """The facts of both, as if they had been read together."""
        schema, ids = Schema.union([self.schema, other.schema]), other.renumbering(self)[:-1]
        new = other.entities.filter(ids == ABSENT)
        ids[ids == ABSENT] = len(self.entities) + np.arange(len(new))
        names = pl.concat([self.entities, new], rechunk=True)
        order = names.arg_sort().to_numpy()
        first, second = self.aligned(schema), other.aligned(schema)
        relation = np.concatenate([first.relation, second.relation])
        entity = order.argsort().astype(np.int32)[np.append(first.arguments, ids[second.arguments])]
        result = Facts.from_numbers(schema, names.gather(order).set_sorted(), relation, entity)
        result.attributes = {**self.attributes, **other.attributes}
        if "name_hashes" in vars(self):  # hashing all the names again would take longest
            result.name_hashes = np.append(self.name_hashes, name_hashes(new))[order]
        return result

    def described(self, attributes: Mapping[str, Attribute]) -> "Facts":
        """These facts with other attributes. An entity that only those have is added."""
        new = [x.entity.filter(x.owners(self.entities) == ABSENT) for x in attributes.values()]
        if not any(map(len, new)):
            return Facts(self.schema, self.entities, self.relation, self.arguments, attributes)
        names, number = vocabulary_of(pl.concat([self.entities, *new]))
        return Facts(self.schema, names, self.relation, number[self.arguments], attributes)

    def subset(self, keep: np.ndarray) -> "Facts":
        """The facts where the mask `keep` is true, over the same entities and relations."""
        arguments = self.arguments[np.repeat(keep, np.diff(self.pointers))]
        return Facts(self.schema, self.entities, self.relation[keep], arguments, self.attributes)

    def without(self, ids: Iterable[int]) -> "Facts":
        keep = np.ones(len(self), bool)
        keep[list(ids)] = False
        return self.subset(keep)

    def trimmed(self) -> "Facts":
        """These facts without the entities and relations that they do not mention."""
        used, names = self.degree > 0, self.schema.names
        kept = self.aligned(self.schema.only([names[r] for r in np.unique(self.relation).tolist()]))
        ids = np.cumsum(used, dtype=np.int32) - 1
        return Facts(kept.schema, self.entities.filter(used), kept.relation, ids[kept.arguments])

    def only(self, relations: Iterable[str]) -> "Facts":
        """The facts of the relations with these names."""
        ids = [self.schema.ids[name] for name in relations if name in self.schema.ids]
        return self.subset(np.isin(self.relation, ids))

    def aligned(self, schema: Schema) -> "Facts":
        """These facts in another schema's numbering, without the relations that it lacks."""
        if schema == self.schema:
            return self
        if schema not in self._aligned:
            ids = np.array([schema.ids.get(name, ABSENT) for name in self.schema.names], np.int32)
            arity = np.append(schema.arity, 0)[ids]
            for i in np.flatnonzero((ids != ABSENT) & (arity != self.schema.arity)):
                raise InputError(
                    f"The relation {self.schema.names[i]!r} has {self.schema.arity[i]} arguments "
                    f"here, but {arity[i]} in the facts that the model learns from."
                )
            kept = self.subset(ids[self.relation] != ABSENT)
            self._aligned[schema] = Facts(
                schema, self.entities, ids[kept.relation], kept.arguments, self.attributes
            )
        return self._aligned[schema]

    def renumbering(self, graph: "Facts") -> np.ndarray:
        """Maps these entities to those of the graph by name, and ABSENT (index -1) to itself."""
        same = self.entities is graph.entities
        ids = np.arange(len(self.entities)) if same else encode_names(self.entities, graph.entities)
        return np.append(ids, ABSENT).astype(np.int32)

    def within(self, graph: "Facts") -> "Facts":
        """The facts whose relations and entities the graph has, in its numbering."""
        relation, arguments = self.aligned(graph.schema).claims()
        claims = Claims(relation, self.renumbering(graph)[arguments])
        return Facts.from_claims(
            graph.schema, graph.entities, claims.take(claims.complete(graph.schema))
        )

    @cached_property
    def pointers(self) -> np.ndarray:
        """CSR pointers from facts to `arguments`."""
        return offsets(self.schema.arity[self.relation])

    @cached_property
    def real_entities(self) -> int:
        """How many there are. Any others, such as words, are only evidence, and come last."""
        return (
            bisect_left(self.entities, MARK)
            if self.schema.is_evidence.any()
            else len(self.entities)
        )

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of facts of each relation."""
        return np.bincount(self.relation, minlength=len(self.schema.names))

    @cached_property
    def name_hashes(self) -> np.ndarray:
        """Of the entities."""
        return name_hashes(self.entities)

    @cached_property
    def all_names(self) -> pl.Series:
        """The entities, then the relations, and last a null, which ABSENT picks."""
        return pl.concat([self.entities, pl.Series([*self.schema.names, None], dtype=pl.String)])

    @cached_property
    def shuffled(self) -> np.ndarray:
        """The ids of the facts, in an order that looks random and that renaming does not change."""
        return shuffled_by_structure(self)

    @cached_property
    def degree(self) -> np.ndarray:
        """The number of incidences of each entity."""
        return np.bincount(self.arguments, minlength=len(self.entities))

    @property
    def slots(self) -> np.ndarray:
        """The slot of each incidence."""
        shift = (self.schema.first_slot[self.relation] - self.pointers[:-1]).astype(np.int32)
        incidence = np.arange(len(self.arguments), dtype=np.int32)
        return incidence + shift.repeat(np.diff(self.pointers))

    @cached_property
    def graph(self) -> Graph:
        return build_graph(
            self.schema, len(self.entities), self.pointers, self.arguments, self.slots
        )

    @cached_property
    def typical_group(self) -> np.ndarray:
        """For each slot, the mean size of the group that one of its facts is in."""
        squares = np.square(self.graph.group_size, dtype=float)
        totals = np.bincount(self.graph.group_slot, squares, self.schema.slots)
        return totals / np.maximum(self.sizes[self.schema.slot_relation], 1)

    def entities_in(self, slot: int) -> np.ndarray:
        """The distinct entities that stand in the slot, ascending."""
        groups = np.flatnonzero(self.graph.group_slot == slot)
        return (self.graph.entity_groups.searchsorted(groups, side="right") - 1).astype(np.int32)

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.graph, self.arguments)

    @cached_property
    def good_turing(self) -> GoodTuring:
        return GoodTuring(self.schema, len(self.entities), self.queries_of)

    def answers(self, queries: EncodedQueries) -> Lists:
        """For each query, the entities that complete it to one of these facts, ascending."""
        if not self.schema.only_pairs:
            return self._answers[query_keys(self.schema, *queries)]
        # Among pairs alone, they are the far ends of one group's links.
        graph, slot = self.graph, self.schema.other_end[queries.slot]
        group = find_groups(
            graph, EncodedQueries(slot, queries.arguments).answers(self.schema), slot
        )
        start = graph.group_links[group]  # for ABSENT the last pointer, which makes an empty list
        return Lists(start, np.maximum(start, graph.group_links[group + 1]), graph.link_entity)

    def queries_of(self, slot: int) -> tuple[np.ndarray, np.ndarray]:
        """For each fact of the slot's relation: a number for its query there, and its answer."""
        schema = self.schema
        rows = self.claims(np.flatnonzero(self.relation == schema.slot_relation[slot])).arguments
        keys = query_keys(schema, np.full(len(rows), slot), rows)
        return np.unique(keys, return_inverse=True)[1], rows[:, schema.slot_position[slot]]

    def between(self, claims: Claims) -> Lists:
        """For each claim, the ids of all facts over the same entities, in any order or relation."""
        return self._between[_entity_set_keys(claims)]

    def find(self, claims: Claims) -> np.ndarray:
        """The id of each claim among these facts, or ABSENT."""
        claim, fact = self.between(claims).pairs()
        other = self.claims(fact)
        same = (other.arguments == claims.arguments[claim]).all(axis=1)
        same &= other.relation == claims.relation[claim]
        found = np.full(len(claims.relation), ABSENT, np.int32)
        found[claim[same]] = fact[same]
        return found

    @cached_property
    def _answers(self) -> Lookup:
        _, queries = self.claims().queries(self.schema)
        return Lookup(query_keys(self.schema, *queries), self.arguments)

    @cached_property
    def _between(self) -> Lookup:
        return Lookup(_entity_set_keys(self.claims()), np.arange(len(self)))


def _entity_set_keys(claims: Claims) -> np.ndarray:
    return hash64(claims.arguments - ABSENT).sum(axis=1, dtype=np.uint64)
