"""`factfill.inspect` and `factfill.split`: the commands that need no model."""

import os
from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from .errors import InputError, suggest, without_passwords
from .io import ReadOptions, Source, read_facts, read_true_rows, rows_or_database, with_attributes
from .io.databases import Database, as_graph
from .options import option
from .progress import counted, log
from .store import Facts, all_mirrors, by_relation, distinct, divide, hold_out_with_mirrors, survey

_MAX_COMPARED = 12  # sources: every two are compared, so the work and the report grow as the square
_NEW_SHARE = 1 / 3  # of the facts for the inference graph; a round guess that leaves most to train
_WARN_BELOW = 0.9  # of the facts asked for; a smaller shortfall is not worth a warning


def inspect(
    *sources: Source, attributes: Source = None, reading: ReadOptions | None = None
) -> dict[str, Any]:
    """Describe the facts of these sources, and what in them may mislead; see docs/commands.md."""
    if not sources:
        raise InputError("There are no facts: the input is empty.")
    reading = reading or ReadOptions()
    rows, described_tables = [], list[dict[str, Any]]()
    for source in sources:
        if isinstance(found := rows_or_database(source, reading), Database):
            described_tables += found.description()
            found = read_true_rows(as_graph(found), reading)
        rows.append(found)
    tables = [table.select("relation", "arguments") for table in rows]
    facts = read_facts(tables) if len(rows) > 1 else Facts.from_rows(rows[0])
    files, count = {}, sum(map(len, rows))
    for i, source in enumerate(sources if 1 < len(rows) <= _MAX_COMPARED else ()):
        name = (
            without_passwords(str(source))
            if isinstance(source, str | os.PathLike)
            else f"source {i + 1}"
        )
        files[name] = Facts.from_rows(rows[i]).within(facts)
    del rows, tables
    relations, arities = survey.relation_counts(facts), Counter[str]()
    for relation in sorted(relations, key=itemgetter("arity")):
        arities[str(relation["arity"])] += relation["facts"]
    mirrored, described = survey.mirrored(facts), with_attributes(facts, attributes, reading)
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
        "symmetric": [pair for pair in mirrored if pair["relation"] == pair["mirror"]],
        "inverse": [pair for pair in mirrored if pair["relation"] != pair["mirror"]],
        "overlap": survey.overlaps(files),
        "tables": described_tables,
        "attributes": [
            {"name": name, "type": x.type, "entities": x.entity.n_unique()}
            for name, x in described.attributes.items()
        ],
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
            f"{option('valid', flag='--valid-share')} is {valid} and "
            f"{option('test', flag='--test-share')} is {test}; "
            "together they must lie between 0 and 1."
        )
    if seed < 0:
        raise InputError(f"{option('seed')} is {seed}; it must not be negative.")
    facts, rng = read_facts(facts, reading), np.random.default_rng(seed)
    names = [target] if isinstance(target, str) else target or facts.schema.names
    for name in names:
        if name not in facts.schema.ids:
            hint = suggest(name, facts.schema.names)
            raise InputError(f"{option('target')}: there are no facts of {name!r}.{hint}")
    targets, mirrors = [facts.schema.ids[name] for name in names], all_mirrors(facts)

    def hold(graph: Facts, share: float) -> tuple[np.ndarray, np.ndarray]:
        ids = np.flatnonzero(np.isin(graph.relation, targets))
        wanted = max(round(share * len(ids)), share > 0)
        held, leader = hold_out_with_mirrors(graph, ids, wanted, mirrors, rng)
        if (count := held[ids].sum()) < _WARN_BELOW * wanted:
            log.warning(
                f"Only {counted(count, 'fact')} could be held out, of {wanted:,}: without any "
                "of the others, an entity or a relation would have no fact left."
            )
        return held, leader

    if not inductive:
        held, leader = hold(facts, valid + test)
        ids, tested = by_relation(facts, distinct(leader[held]), rng), np.zeros_like(held)
        tested[ids] = np.diff(np.ceil(np.arange(len(ids) + 1) * test / (valid + test))) > 0
        tested = tested[leader]  # an evenly spaced share of each relation, with their mirrors
        masks = {"train": ~held, "valid": held & ~tested, "test": tested}
        parts = {name: facts.subset(mask) for name, mask in masks.items()}
    else:
        first, second = divide(facts, _NEW_SHARE, rng)
        second &= np.isin(facts.relation, facts.relation[first])  # or no model would know them
        if not (first.any() and second.any()):
            raise InputError(
                f"{option('inductive', True)}: these facts do not divide into two graphs that "
                "share relations but no entity."
            )
        old, new = facts.subset(first), facts.subset(second)
        held, tested = hold(old, valid)[0], hold(new, test)[0]
        parts = {"train": old.subset(~held), "valid": old.subset(held)}
        parts |= {"inference": new.subset(~tested), "test": new.subset(tested)}
        parts["unused"] = facts.subset(~first & ~second)
    return {name: part.trimmed() for name, part in parts.items()}
