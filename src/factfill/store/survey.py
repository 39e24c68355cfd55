"""What a set of facts looks like, and what in it may mislead a model or its scores."""

from itertools import permutations
from typing import Any

import numpy as np
import polars as pl

from ._facts import Facts
from ._mirrors import mirror_shares, pair_keys
from ._numbering import ABSENT

_EXAMPLES = 5  # of each finding, so that the report stays short
_HUB_FACTS = 100  # a round guess at what is busy even in a dense graph; it only affects the report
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
    counted = []
    for r in np.argsort(-sizes, kind="stable").tolist():
        first, arity = schema.first_slot[r], schema.arities[r]
        about = {"relation": schema.names[r], "arity": arity, "facts": int(sizes[r])}
        counted.append(about | {"entities": distinct[first : first + arity]})
    return counted


def hubs(facts: Facts) -> list[dict[str, Any]]:
    """The busiest entities: with 10 times the median number of facts, or 3 times and 100 facts."""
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
    folded = name.str.normalize("NFKD").str.to_lowercase()
    plain = folded.str.replace_all(r"[\p{M}\p{Cf}\s_'\u2019.,-]", "")
    number = name.str.strip_chars().str.replace(r"^0+(\d)", "$1").str.replace(r"\.0*$", "")
    key = pl.when(name.str.contains(r"^[\s\d.,+-]+$")).then(number).otherwise(plain)
    keyed = names.to_frame("name").with_columns(key=key).filter(pl.col("key") != "")
    alike = keyed.filter(pl.col("key").is_duplicated())
    groups = alike.group_by("key", maintain_order=True).agg(name)["name"]
    return {"count": len(groups), "examples": groups.head(_EXAMPLES).list.head(_EXAMPLES).to_list()}


def values(names: pl.Series) -> dict[str, Any]:
    """The names that look like numbers, and like dates."""
    report = {}
    for kind, pattern in _KINDS.items():
        found = names.filter(names.str.contains(pattern))
        report[kind] = {"count": len(found), "examples": found.head(_EXAMPLES).to_list()}
    return report


def mirrored(facts: Facts) -> list[dict[str, Any]]:
    """The symmetric and the inverse relations, by name."""
    names, shares = facts.schema.names, mirror_shares(facts)
    return [{"relation": names[r], "mirror": names[m], "share": shares[r, m]} for r, m in shares]


def overlaps(files: dict[str, Facts]) -> list[dict[str, Any]]:
    """How much of each file is given away by each larger one. All share one numbering."""
    rows = []
    for (name, facts), (other, given) in permutations(files.items(), 2):
        if (len(facts), other) < (len(given), name):
            pairs, theirs = pair_keys(facts), pair_keys(given)["key"].implode()
            row = {"file": name, "other": other, "facts": len(facts)}
            row["shared"] = int((given.find(facts.claims()) != ABSENT).sum())
            row["reversed"] = int(pairs["back"].is_in(theirs).sum())
            row["new_entities"] = int(((facts.degree > 0) & (given.degree == 0)).sum())
            rows.append(row)
    return rows
