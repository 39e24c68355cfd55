"""`factfill.inspect` and `factfill.split`: the verbs that need no model, and so no PyTorch."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from .errors import InputError, suggest
from .io import ReadOptions, Source, read_facts, read_true_rows
from .progress import counted, log
from .store import Facts, all_mirrors, by_relation, distinct, divide, hold_out_with_mirrors, survey

_MOST_COMPARED = 12
_NEW_SHARE = 1 / 3


def inspect(*sources: Source, reading: ReadOptions | None = None) -> dict[str, Any]:
    """Describe the facts of these sources, and what in them may mislead; see docs/commands.md."""
    if not sources:
        raise InputError("There are no facts: the input is empty.")
    rows = [read_true_rows(source, reading) for source in sources]
    facts = (
        read_facts([each.select("relation", "arguments") for each in rows])
        if len(rows) > 1
        else Facts.from_rows(rows[0])
    )
    names = [
        str(s) if isinstance(s, str | os.PathLike) else f"source {i}"
        for i, s in enumerate(sources, 1)
    ]
    files, count = {}, sum(map(len, rows))
    if 1 < len(rows) <= _MOST_COMPARED:
        files = {
            n: Facts.from_rows(each).within(facts) for n, each in zip(names, rows, strict=True)
        }
    del rows
    relations, arities = survey.relation_counts(facts), Counter[str]()
    for each in sorted(relations, key=lambda each: each["arity"]):
        arities[str(each["arity"])] += each["facts"]
    mirrored = survey.mirrored(facts)
    return {
        "facts": len(facts),
        "entities": len(facts.entities),
        "relations": len(relations),
        "arities": dict(arities),
        "duplicates": count - len(facts),
        "self_loops": survey.self_loops(facts),
        "by_relation": relations,
        "hubs": survey.hubs(facts),
        "similar_entities": survey.near_identical(facts.entities),
        "similar_relations": survey.near_identical(pl.Series(facts.schema.names)),
        **survey.values(facts.entities),
        "symmetric": [each for each in mirrored if each["relation"] == each["mirror"]],
        "inverse": [each for each in mirrored if each["relation"] != each["mirror"]],
        "overlap": survey.overlaps(files),
    }


def split(
    facts: Source,
    *,
    valid: float = 0.1,
    test: float = 0.1,
    target: str | Sequence[str] | None = None,
    inductive: bool = False,
    seed: int = 0,
    reading: ReadOptions | None = None,
) -> dict[str, Facts]:
    """Divide the facts into `train`, `valid` and `test`, each relation in these shares.

    Every entity and relation of a held-out fact is also in `train`, so a sparse graph yields fewer.
    A fact and its mirror, such as `spouse(a, b)` and `spouse(b, a)`, stay on one side. With
    `target`, only facts of those relations are held out, and their mirrors.
    With `inductive`, the test facts come from a second graph, `inference`, of other entities. The
    facts that join the two graphs, or whose relation only the second has, are in `unused`.
    """
    if not (valid >= 0 and test >= 0 and 0 < valid + test < 1):
        raise InputError(
            f"--valid-share is {valid} and --test-share is {test}; "
            "together they must lie between 0 and 1."
        )
    if seed < 0:
        raise InputError(f"--seed is {seed}; it must not be negative.")
    facts, rng = read_facts(facts, reading), np.random.default_rng(seed)
    names = [target] if isinstance(target, str) else target or facts.schema.names
    for name in names:
        if name not in facts.schema.ids:
            raise InputError(
                f"--target: there are no facts of {name!r}.{suggest(name, facts.schema.names)}"
            )
    targets, mirrors = [facts.schema.ids[name] for name in names], all_mirrors(facts)

    def hold(graph: Facts, share: float) -> tuple[np.ndarray, np.ndarray]:
        ids = np.flatnonzero(np.isin(graph.relation, targets))
        wanted = max(round(share * len(ids)), share > 0)
        held, leader = hold_out_with_mirrors(graph, ids, wanted, mirrors, rng)
        if (count := held[ids].sum()) < 0.9 * wanted:
            log.warning(
                f"Only {counted(count, 'fact')} could be held out, of {wanted:,}: without any "
                "of the others, an entity or a relation would have no fact left."
            )
        return held, leader

    if not inductive:
        held, leader = hold(facts, valid + test)
        ids, tested = by_relation(facts, distinct(leader[held]), rng), np.zeros_like(held)
        tested[ids] = np.diff(np.ceil(np.arange(len(ids) + 1) * test / (valid + test))) > 0
        tested = tested[leader]
        parts = {
            "train": facts.subset(~held),
            "valid": facts.subset(held & ~tested),
            "test": facts.subset(tested),
        }
    else:
        first, second = divide(facts, _NEW_SHARE, rng)
        second &= np.isin(facts.relation, facts.relation[first])  # or no model would know them
        if not (first.any() and second.any()):
            raise InputError(
                "--inductive: these facts do not divide into two graphs that share relations "
                "but no entity."
            )
        old, new = facts.subset(first), facts.subset(second)
        held, tested = hold(old, valid)[0], hold(new, test)[0]
        parts = {
            "train": old.subset(~held),
            "valid": old.subset(held),
            "inference": new.subset(~tested),
            "test": new.subset(tested),
            "unused": facts.subset(~first & ~second),
        }
    return {name: part.trimmed() for name, part in parts.items()}
