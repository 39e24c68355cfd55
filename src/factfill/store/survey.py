"""What a set of facts looks like, and what in it may mislead a model or its scores."""

from itertools import permutations
from typing import Any

import numpy as np
import polars as pl

from ._facts import Facts
from ._numbering import ABSENT

_EXAMPLES = 5
_HUB_FACTS = 100
_FEWEST_MIRRORED = 5
_MIRRORED_SHARE = 0.8
_MOST_MIRRORED = 200_000
_KINDS = {
    "numbers": r"^[-+]?(?:\d[\d,]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?$",
    "dates": r"^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2})"
    r"(?:[T ]\d\d?:\d\d.*)?$",
}


def relation_counts(facts: Facts) -> list[dict[str, Any]]:
    """For each relation, the most frequent first: its facts, and its entities in each position."""
    schema, sizes = facts.schema, np.bincount(facts.relation, minlength=len(facts.schema.names))
    groups = pl.DataFrame({"slot": facts.slots, "entity": facts.arguments})
    counts = groups.group_by("slot").agg(pl.col("entity").n_unique())
    distinct = np.bincount(counts["slot"], counts["entity"], schema.slots).astype(int).tolist()
    return [
        {
            "relation": schema.names[r],
            "arity": arity,
            "facts": int(sizes[r]),
            "entities": distinct[first : first + arity],
        }
        for r in np.argsort(-sizes, kind="stable").tolist()
        for first, arity in [(schema.first_slot[r], schema.arities[r])]
    ]


def hubs(facts: Facts) -> list[dict[str, Any]]:
    """The busiest entities, if they have ten times the usual number of facts."""
    degree = facts.degree
    busy = np.flatnonzero(degree >= min(_HUB_FACTS, 10 * np.median(degree)))
    busy = busy[degree[busy] >= 3 * np.median(degree)]
    best = busy[np.argsort(-degree[busy], kind="stable")[:_EXAMPLES]].tolist()
    return [{"entity": facts.entities[entity], "facts": int(degree[entity])} for entity in best]


def self_loops(facts: Facts) -> int:
    rows = np.sort(facts.claims().arguments, axis=1)
    return int(((rows[:, 1:] == rows[:, :-1]) & (rows[:, 1:] != ABSENT)).any(axis=1).sum())


def near_identical(names: pl.Series) -> dict[str, Any]:
    """Groups of names that differ only in case, accents, spacing, punctuation or leading zeros."""
    name = pl.col("name")
    plain = (
        name.str.normalize("NFKD")
        .str.to_lowercase()
        .str.replace_all(r"[\p{M}\p{Cf}\s_'\u2019.,-]", "")
    )
    number = name.str.strip_chars().str.replace(r"^0+(\d)", "$1").str.replace(r"\.0*$", "")
    key = pl.when(name.str.contains(r"^[\s\d.,+-]+$")).then(number).otherwise(plain)
    keyed = names.to_frame("name").with_columns(key=key).filter(pl.col("key") != "")
    alike = (
        keyed.filter(pl.col("key").is_duplicated()).group_by("key", maintain_order=True).agg(name)
    )
    return {
        "count": len(alike),
        "examples": alike["name"].head(_EXAMPLES).list.head(_EXAMPLES).to_list(),
    }


def values(names: pl.Series) -> dict[str, Any]:
    """The names that look like numbers, and like dates."""
    found = {kind: names.filter(names.str.contains(pattern)) for kind, pattern in _KINDS.items()}
    return {k: {"count": len(x), "examples": x.head(_EXAMPLES).to_list()} for k, x in found.items()}


def mirrored(facts: Facts) -> list[dict[str, Any]]:
    """Relations whose pairs nearly all hold of a `mirror` in reverse: of itself, if symmetric.

    A large relation is judged on an evenly spaced sample.
    """
    pairs = _pairs(facts)
    size = pl.len().over("relation")
    asked = pairs.filter(size >= _FEWEST_MIRRORED)
    stride = size // (_MOST_MIRRORED // max(1, asked["relation"].n_unique()) + 500) + 1
    asked = asked.filter(pl.int_range(pl.len()) % stride == 0).with_columns(size=size)
    joined = asked.join(pairs.select(back="key", mirror="relation"), on="back")
    shares = joined.group_by("relation", "mirror").agg(share=pl.len() / pl.col("size").first())
    found, names = (
        shares.filter(pl.col("share") >= _MIRRORED_SHARE).sort("relation", "mirror"),
        facts.schema.names,
    )
    return [
        {"relation": names[r], "mirror": names[m], "share": share}
        for r, m, share in found.iter_rows()
    ]


def _pairs(facts: Facts) -> pl.DataFrame:
    """The facts of two different entities, with a key of the pair and one of its reverse."""
    first = facts.pointers[:-1][two := facts.schema.arity[facts.relation] == 2]
    head, tail = (facts.arguments[first + i].astype(np.int64) for i in (0, 1))
    columns = {"relation": facts.relation[two], "key": head << 32 | tail, "back": tail << 32 | head}
    return pl.DataFrame(columns).filter(pl.col("key") != pl.col("back"))


def overlaps(files: dict[str, Facts]) -> list[dict[str, Any]]:
    """For each file and each larger one, how much of it the other gives away.

    The files have one numbering.
    """
    rows = []
    for (name, facts), (other, given) in permutations(files.items(), 2):
        if (len(facts), other) < (len(given), name):
            pairs, theirs = _pairs(facts), _pairs(given)["key"].implode()
            rows.append(
                {
                    "file": name,
                    "other": other,
                    "facts": len(facts),
                    "shared": int((given.find(facts.claims()) != ABSENT).sum()),
                    "reversed": int(pairs["back"].is_in(theirs).sum()),
                    "new_entities": int(((facts.degree > 0) & (given.degree == 0)).sum()),
                }
            )
    return rows
