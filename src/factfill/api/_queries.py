"""Queries and claims as users give them: checked, then numbered."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ..errors import InputError, suggest
from ..io import ReadOptions, Source, format_query, parse_query, place, read_rows
from ..progress import counted
from ..store import ABSENT, Claims, EncodedQueries, Facts, Schema, encode_names

_NOTATION = re.compile(r".*\(.*\)[\s.]*", re.DOTALL)
_MOST_COMPARED = 20_000


@dataclass(frozen=True)
class Queries:
    """Queries or claims by name, in input order. What is asked for is null."""

    rows: pl.DataFrame

    @staticmethod
    def parse(texts: Iterable[str]) -> "Queries":
        rows = [(f"Query {text!r}", None, *_parse(text)) for text in texts]
        schema = {"source": str, "line": int, "relation": str, "arguments": list[str]}
        return Queries(pl.DataFrame(rows, schema=schema, orient="row"))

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
        return Queries(rows)

    @cached_property
    def texts(self) -> pl.Series:
        pairs = self.rows.select("relation", "arguments").iter_rows()
        return pl.Series("query", [format_query(*pair) for pair in pairs])

    def take(self, which: np.ndarray) -> "Queries":
        return self if len(which) == len(self.rows) else Queries(self.rows[which])

    def with_each_relation(self, graph: Facts, targets: Sequence[str]) -> tuple[np.ndarray, Claims]:
        """For queries like `?(ann, bob)`: a claim for each target that fits, and its query."""
        schema = graph.schema
        arities = {"relation": targets, "arity": [schema.arities[schema.ids[x]] for x in targets]}
        rows = self.rows.with_row_index("query").with_columns(
            arity=pl.col("arguments").list.len().cast(int)
        )
        for row in (
            rows.filter(~pl.col("arity").is_in(arities["arity"])).head(1).iter_rows(named=True)
        ):
            problem = f"the model predicts no relation of {counted(row['arity'], 'argument')}."
            raise InputError(f"{place(row['source'], row['line'])}: {problem}")
        rows = rows.drop("relation").join(
            pl.DataFrame(arities), on="arity", maintain_order="left_right"
        )
        return rows["query"].to_numpy(), Queries(rows.select(self.rows.columns)).claims(
            graph, targets
        )

    def claims(self, graph: Facts, targets: Sequence[str], blanks: int = 0) -> Claims:
        """Number the rows. Each must have `blanks` null arguments, and no unknown name."""
        claims, arguments = graph.encode(self.rows), self.rows["arguments"].list
        given, arity = arguments.drop_nulls().list.len().to_numpy(), arguments.len().to_numpy()
        wrong = ~self.rows["relation"].is_in(list(targets)).fill_null(False).to_numpy()
        wrong |= (graph.schema.arity[claims.relation] != arity) | (arity != given + blanks)
        wrong |= (claims.arguments != ABSENT).sum(axis=1) != given
        if wrong.any():
            source, line, relation, names = self.rows.row(int(wrong.argmax()))[:4]
            problem = _diagnose(relation, names, graph, targets, blanks)
            raise InputError(f"{place(source, line)}: {problem}")
        return claims

    def queries(self, graph: Facts, targets: Sequence[str]) -> EncodedQueries:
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
