"""Queries and claims as users give them: checked, then numbered."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress

import numpy as np
import polars as pl

from ..attributes import entities_called, name_attribute
from ..engines import Engine
from ..errors import InputError, suggest
from ..io import ReadOptions, Source, format_query, join_words, parse_query, place, read_rows
from ..progress import counted
from ..store import (
    ABSENT,
    Claims,
    EncodedQueries,
    Facts,
    NamedClaims,
    Schema,
    attributes_of,
    encode_names,
    offsets,
)

_NOTATION = re.compile(r".*\(.*\)[\s.]*", re.DOTALL)
_MOST_COMPARED = 20_000  # names; difflib takes about a tenth of a second for so many


@dataclass(frozen=True)
class Queries:
    """Queries or claims by name, in input order. What is asked for is null."""

    named: NamedClaims
    origin: Callable[[int], str]  # where each one came from, for messages

    @staticmethod
    def parse(texts: Sequence[str]) -> "Queries":
        relations, arguments = zip(*map(_parse, texts), strict=True)
        names = (relations, list(chain.from_iterable(arguments)))
        relation, flat = (pl.Series(values=column, dtype=pl.String) for column in names)
        named = NamedClaims(relation, flat, np.array(list(map(len, arguments))))
        return Queries(named, lambda i: f"Query {texts[i]!r}")

    @staticmethod
    def read(source: Source, options: ReadOptions | None, *, blanks: bool = True) -> "Queries":
        """From text in query notation, a list of such texts, or any source of facts.

        With `blanks`, a cell that holds `?` is asked for.
        """
        if isinstance(source, Queries):
            return source
        texts = [source] if isinstance(source, str) else source
        if isinstance(texts, list | tuple) and texts and all(map(_is_notation, texts)):
            return Queries.parse(texts)
        rows = read_rows(source, options)
        if blanks:
            rows = rows.with_columns(
                pl.col("relation").replace("?", None),
                pl.col("arguments").list.eval(pl.element().replace("?", None)),
            )
        return Queries(NamedClaims.of(rows), lambda i: place(rows["source"][i], rows["line"][i]))

    @cached_property
    def texts(self) -> list[str]:
        return [format_query(*row) for row in self.named.rows()]

    def take(self, which: np.ndarray) -> "Queries":
        result = Queries(self.named.take(which), lambda i: self.origin(int(which[i])))
        if "texts" in vars(self):
            vars(result)["texts"] = [self.texts[i] for i in which.tolist()]
        return result

    def with_ids(self, facts: Facts) -> "Queries":
        """With the entity's id in place of each display name. Its `texts` stay as they were."""
        if name_attribute(facts) is None:
            return self
        owner = np.arange(len(self.named.arity)).repeat(self.named.arity)
        ids = resolve_names(self.named.arguments, facts, lambda at: self.origin(int(owner[at])))
        result = replace(self, named=self.named._replace(arguments=ids))
        vars(result)["texts"] = self.texts
        return result

    def with_each_relation(self, graph: Facts, targets: np.ndarray) -> tuple[np.ndarray, Claims]:
        """For queries like `?(ann, bob)`: the index of the query, and a claim for each target."""
        schema, arity = graph.schema, self.named.arity
        fits = targets[:-1] & (schema.arity == arity[:, None])
        for i in np.flatnonzero(~fits.any(axis=1))[:1].tolist():
            problem = f"the model predicts no relation of {counted(arity[i], 'argument')}."
            raise InputError(f"{self.origin(i)}: {problem}")
        query, relation = fits.nonzero()
        asked = self.take(query)
        named = asked.named._replace(relation=schema.vocabulary.gather(relation))
        return query, replace(asked, named=named).claims(graph, targets)

    def claims(self, graph: Facts, targets: np.ndarray, blanks: int = 0) -> Claims:
        """Number the rows. Each must have `blanks` null arguments, and no unknown name.

        `targets` is a mask of the relations that the model predicts, and then False for ABSENT.
        """
        named, schema = self.named, graph.schema
        claims = graph.encode_named(named)
        wrong = ~targets[claims.relation] | (schema.arity[claims.relation] != named.arity)
        wrong |= (claims.arguments != ABSENT).sum(axis=1) != named.arity - blanks
        # Without this, an unknown name would pass for the blank of a query that has none.
        if wrong.any() or named.arguments.null_count() != blanks * len(wrong):
            nulls = np.add.reduceat(
                named.arguments.is_null().to_numpy() * 1, offsets(named.arity)[:-1]
            )
            first = np.flatnonzero(wrong | (nulls != blanks))[:1]
            names = list(compress(schema.names, targets))
            problem = _diagnose(*next(named.take(first).rows()), graph, names, blanks)
            raise InputError(f"{self.origin(int(first[0]))}: {problem}")
        return claims

    def encoded(self, graph: Facts, targets: np.ndarray) -> EncodedQueries:
        relation, arguments = self.claims(graph, targets, blanks=1)
        position = (arguments == ABSENT).argmax(axis=1)
        return EncodedQueries(graph.schema.first_slot[relation] + position, arguments)


def _parse(text: str) -> tuple[str | None, list[str | None]]:
    relation, arguments = parse_query(text)
    return None if relation == "?" == text.lstrip()[0] else relation, arguments


def _is_notation(item: object) -> bool:
    """Whether `item` is a query, as opposed to the name of a file."""
    return isinstance(item, str) and ("?" in item or bool(_NOTATION.fullmatch(item)))


def resolve_names(names: pl.Series, facts: Facts, origin: Callable[[int], str]) -> pl.Series:
    """A name that is no entity's id, and is the display name of one, becomes that id."""
    unknown = pl.Series(encode_names(names, facts.entities) == ABSENT)
    called = entities_called(facts, names.filter(unknown))
    for name, ids in called.items():
        if len(ids) > 1:
            listed = join_words(list(map(repr, ids)), joint="or")
            where = origin(int((names == name).arg_true()[0]))
            raise InputError(f"{where}: {len(ids):,} entities are called {name!r}. Use {listed}.")
    return names.replace({name: ids[0] for name, ids in called.items()}) if called else names


def unknown_entity(name: str, graph: Facts) -> str:
    names, attribute = graph.entities[: graph.real_entities], name_attribute(graph)
    names = pl.concat([names, attribute.value]) if attribute else names
    if len(names) > _MOST_COMPARED:  # compare only the names that share the most pieces with it
        pieces = list({name[i : i + 3] for i in range(max(1, len(name) - 2))})[:64]
        found = names.str.extract_many(pieces, ascii_case_insensitive=True, overlapping=True)
        likeness = found.list.len() / (names.str.len_chars() + len(name))
        names = names.gather(likeness.arg_sort(descending=True)[:200])
    return f"there is no entity {name!r} in the facts.{suggest(name, names)}"


def only_as_answer(attribute: str) -> str:
    return f"{attribute!r} is a number or a date. Ask for it as in {attribute}(NAME, ?)."


def needs_all_attributes(asked: Queries, facts: Facts, engine: Engine) -> np.ndarray:
    """A mask of those that ask for a class, or about an entity that the engine knows nothing of."""
    (relation, arguments, arity), graph = asked.named, engine.facts
    linking = {name: x for name, x in facts.attributes.items() if not x.is_ordered}
    if not linking:
        return np.zeros(len(arity), bool)
    classes = [x for x in linking if linking[x].type == "class" and x not in graph.schema.ids]
    mask = relation.is_in(classes).fill_null(False).to_numpy()
    if not engine.takes_facts_as_incomplete or linking.keys() <= attributes_of(graph.schema.names):
        return mask
    entity = encode_names(arguments, graph.entities)
    alone = np.add.reduceat(
        1 * ((entity != ABSENT) & (graph.degree[entity] == 0)), offsets(arity)[:-1]
    )
    return mask | (alone > 0) & relation.is_in(list(engine.targets)).fill_null(True).to_numpy()


def check_target(relation: str, schema: Schema, targets: Sequence[str]) -> str | None:
    """Why a model with this schema and these targets cannot predict the relation, if it cannot."""
    if relation not in schema.ids:
        return f"the model knows no relation {relation!r}.{suggest(relation, schema.real_names)}"
    if relation not in targets:
        listed = ", ".join(map(repr, targets[:10]))
        return f"the model was trained to predict {listed}, and not {relation!r}."
    return None


def _diagnose(
    relation: str | None, names: list[str | None], graph: Facts, targets: Sequence[str], blanks: int
) -> str:
    schema = graph.schema
    if relation is None:
        return "a claim cannot have a ?."
    if problem := check_target(relation, schema, targets):
        return problem
    arity = schema.arities[schema.ids[relation]]
    if len(names) != arity:
        return (
            f"{relation!r} takes {arity} arguments, not {len(names)}. "
            "A name that holds a comma needs double quotes around it."
        )
    if names.count(None) != blanks:
        return (
            "a query needs exactly one ?."
            if blanks
            else "a claim cannot have a ?, nor a query two."
        )
    given = pl.Series([name for name in names if name is not None])
    return unknown_entity(given[int(np.argmin(encode_names(given, graph.entities)))], graph)
