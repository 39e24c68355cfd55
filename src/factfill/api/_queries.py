"""Queries and claims as users give them: checked, then numbered."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress

import numpy as np
import polars as pl

from ..errors import InputError, suggest
from ..io import ReadOptions, Source, format_query, parse_query, place, read_rows
from ..progress import counted
from ..store import (
    ABSENT,
    Claims,
    EncodedQueries,
    Facts,
    NamedClaims,
    Schema,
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
        return Queries(self.named.take(which), lambda i: self.origin(int(which[i])))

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


def unknown_entity(name: str, graph: Facts) -> str:
    names = graph.entities
    if len(names) > _MOST_COMPARED:  # compare only the names that share the most pieces with it
        pieces = list({name[i : i + 3] for i in range(max(1, len(name) - 2))})[:64]
        found = names.str.extract_many(pieces, ascii_case_insensitive=True, overlapping=True)
        likeness = found.list.len() / (names.str.len_chars() + len(name))
        names = names.gather(likeness.arg_sort(descending=True)[:200])
    return f"there is no entity {name!r} in the facts.{suggest(name, names)}"


def check_target(relation: str, schema: Schema, targets: Sequence[str]) -> str | None:
    """Why a model with this schema and these targets cannot predict the relation, if it cannot."""
    if relation not in schema.ids:
        return f"the model knows no relation {relation!r}.{suggest(relation, schema.names)}"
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
