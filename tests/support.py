"""Graphs, networks and command runs that several test files need."""

import contextlib
import io
import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import clingo
import numpy as np
import torch

import factfill
from factfill import cli, datasets
from factfill.datalog import fact_text
from factfill.io import ReadOptions, read_rows
from factfill.models import AnchoredNetwork, AnchoredShape
from factfill.sampling import make_batch
from factfill.store import Facts, Lists

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def relatives(people, seed):
    relations = "father", "mother", "son", "daughter", "grandparent", "uncle"
    return Facts.from_rows(datasets.family(people, seed=seed).rows(*relations))


def rows_of(rows):
    return read_rows(rows, ReadOptions("relation-first", header=False))


def facts_of(rows):
    return Facts.from_rows(rows_of(rows))


def random_rows(seed, arities=(2, 2, 2), entities=25, count=120):
    """Rows `(relation, *arguments)` with skewed degrees, repeats and self-loops."""
    rng = np.random.default_rng(seed)
    names = [[f"n{int(entities * u**2)}" for u in rng.random(max(arities))] for _ in range(count)]
    return [
        (f"k{i % len(arities)}", *row[: arities[i % len(arities)]]) for i, row in enumerate(names)
    ]


def untrained(schema, seed=0, **shape):
    torch.manual_seed(seed)
    return AnchoredNetwork(schema, AnchoredShape(**{"depth": 3, **shape})).eval()


def dense(scored, entities):
    """`Scored` as a matrix, with NaN for the entities that it does not list."""
    query = np.repeat(np.arange(len(scored.pointers) - 1), np.diff(scored.pointers))
    matrix = torch.full((len(scored.pointers) - 1, entities), torch.nan, device=scored.logit.device)
    return matrix.index_put(
        tuple(torch.tensor(x).long() for x in (query, scored.entity)), scored.logit
    )


def all_logits(network, facts, queries, hidden=None):
    """Every entity's logit, straight from the network: no backgrounds and no batching."""
    everyone = Lists.shared(len(queries.slot), np.arange(len(facts.entities)))
    batch = make_batch(facts.schema, queries, hidden=hidden, candidates=everyone)
    with torch.no_grad():
        return dense(network(facts.graph, batch), len(facts.entities)).numpy()


def write_triples(path, facts):
    Path(path).write_text("".join(f"{x}\t{r}\t{y}\n" for r, x, y in facts), "utf-8")


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


def command(*arguments):
    """Run the command line in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    status = 0
    with (
        mock.patch.object(sys, "argv", ["factfill", *map(str, arguments)]),
        mock.patch.multiple(factfill.progress.log, handlers=[], level=0),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            cli.main()
        except SystemExit as stop:
            status = stop.code
    out.seek(0)
    return Run(status, out.read(), err.getvalue())


def clubs(seed, members=40):
    """Given and missing facts. Members like most of their own club, and met a few others."""
    rng = np.random.default_rng(seed)
    club, pairs = rng.permutation(members) % 5, np.ndindex(members, members)
    rows = [
        ("likes" if club[i] == club[j] else "met", f"m{i}", f"m{j}")
        for i, j in pairs
        if rng.random() < (0.9 if club[i] == club[j] else 0.03)
    ]
    missing = [row for row in rows if row[0] == "likes"][::9]
    return facts_of([row for row in rows if row not in missing]), facts_of(missing)


def changed(model, **fields):
    """The model with other fields in its predictor, such as no blend."""
    return factfill.Model(replace(model.predictor, **fields), model.summary)


def run_clingo(program):
    """The atoms of the program's one model, as (relation, *arguments)."""
    control = clingo.Control(["--warn=none"])
    control.add("base", [], program)
    control.ground([("base", [])])
    with control.solve(yield_=True) as models:
        atoms = [
            (s.name, *(a.string for a in s.arguments))
            for s in next(iter(models)).symbols(atoms=True)
        ]
    return {atom[1:] if atom[0] == "fact" else atom for atom in atoms}


def with_facts(rules, facts):
    return "\n".join([*rules, *(fact_text(relation, rest) for relation, *rest in facts)])
