"""Whether evidence is a proof, whether it carries the prediction, and whether rules are exact.

It needs `pip install clingo`.
"""

import time
from argparse import Namespace
from statistics import median
from typing import Any

import clingo
import numpy as np
from grail import fitted
from harness import Cells, parser, print_table

import factfill
from factfill.datalog import fact_text
from factfill.datasets import TARGETS, family
from factfill.io import format_query
from factfill.kernels import kernel_threads
from factfill.store import Facts, Lists

# The definitions, on the evidence alone. Couples are for life, so siblings share both parents.
PROOFS = """
up(X, Y) :- father(X, Y).  up(X, Y) :- mother(X, Y).
up(X, Y) :- son(Y, X).  up(X, Y) :- daughter(Y, X).
male(Y) :- father(_, Y).  male(Y) :- son(_, Y).
female(Y) :- mother(_, Y).  female(Y) :- daughter(_, Y).
has_father(X) :- up(X, _).
has_sister(X) :- up(X, P), up(S, P), female(S), S != X.
grandparent(X, Y) :- up(X, P), up(P, Y).
uncle(X, Y) :- up(X, P), up(P, G), up(Y, G), male(Y), Y != P.
mg_uncle(X, Y) :- up(X, P), up(P, G), female(G), up(G, M), up(Y, M), male(Y).
family_of_three(X, Y, Z) :- up(X, Y), male(Y), up(X, Z), female(Z).
three_generations(X, Y, Z) :- up(X, Y), up(Y, Z).
"""
SHORTEST = dict(zip(TARGETS, (1, 2, 2, 3, 4, 2, 2), strict=True))


def derive(rules: str, facts: Any, relation: str) -> set[tuple[str, ...]]:
    control = clingo.Control(["--warn=none"])
    control.add("base", [], rules + "\n".join(fact_text(r, rest) for r, *rest in facts))
    control.ground([("base", [])])
    atoms = (atom.symbol for atom in control.symbolic_atoms if atom.is_fact)
    return {(relation, *(x.string for x in s.arguments)) for s in atoms if s.name == relation}


def labelled(options: Namespace, target: str) -> list[int]:
    small, new, run = (
        family(2000),
        family(1000, seed=1),
        {"threads": options.threads, "quiet": True},
    )
    model, true = (
        factfill.fit(small.facts(), labels=small.labels(target), **run),
        new.labels(target),
    )
    rules = model.rules(small.facts(), **run)["rule"]
    errors = len(derive("\n".join(rules), new.facts(), target) ^ set(true))
    sample = true.subset(np.random.default_rng(0).permutation(len(true)) < 100)
    proved = sum(
        each.claim in derive(PROOFS, each.evidence, target)
        and len(each.evidence) <= SHORTEST[target] + 2
        for each in model.explain(new.facts(), sample, **run)
    )
    return [proved, len(rules), errors]


def timed(model: factfill.Model, facts: Facts, claims: list[str]) -> tuple[list[Any], list[float]]:
    found, seconds = [], []
    for claim in [claims[0], *claims]:  # the first call indexes the graph
        began = time.perf_counter()
        found += model.explain(facts, claim, quiet=True)
        seconds.append(time.perf_counter() - began)
    return found[1:], [1e3 * median(seconds[1:]), 1e3 * max(seconds[1:])]


def faithful(options: Namespace, split: str) -> list[float]:
    """On the graph of unseen entities, for the test facts whose tail is the top answer."""
    model, folder = fitted(options, split)[0], options.data / "grail" / f"{split}_ind"
    facts = factfill.read(folder / "train.txt").aligned(model.schema)
    test = list(factfill.read(folder / "test.txt", folder / "valid.txt").within(facts))
    tops = model.predict(
        facts, [format_query(r, [x, None]) for r, x, _ in test], top=1, keep_known=False, quiet=True
    )
    right = [
        format_query(r, [x, y])
        for index, top in tops["index", "entity"].rows()
        for r, x, y in [test[index]]
        if top == y
    ]
    (found, times), wins, rng = timed(model, facts, right), [], np.random.default_rng(0)
    scorer = model.predictor.bind(facts, "cpu").scorer
    ids = {fact: i for i, fact in enumerate(facts)}
    for each in (each for each in found if each.basis == "chain"):
        names = {name for fact in each.evidence for name in fact[1:]}
        others = [
            i for fact, i in ids.items() if names & set(fact[1:]) and fact not in each.evidence
        ]
        claim = facts.encode(
            factfill.read([each.claim], layout="relation-first", header=False).to_frame()
        )
        with kernel_threads(1), factfill.progress.silence():
            without = [
                scorer.log_odds_without(claim, Lists.shared(1, np.array(removed)))[0]
                for removed in (
                    [ids[fact] for fact in each.evidence],
                    rng.permutation(others)[: len(each.evidence)],
                )
            ]
        wins.append(without[0] < without[1])
    return [len(right), len(wins), 100 * float(np.mean(wins)), *times]


def full_size(options: Namespace) -> list[float]:
    folder = options.data / "transductive/FB15k-237"
    facts, model = (
        factfill.read(folder / "train.txt.gz"),
        factfill.load(options.results / "full-size/FB15k-237.model"),
    )
    test = list(factfill.read(folder / "test.txt").within(facts))[::400]
    return timed(model, facts, [format_query(relation, rest) for relation, *rest in test])[1]


def main() -> None:
    arguments = parser(__doc__)
    arguments.set_defaults(seed=0)
    options = arguments.parse_args()
    cells = Cells(options.results / "evidence")
    rows = [[target, *cells.get(target, labelled, options, target)] for target in TARGETS]
    print_table(["Target", "Short proofs, of 100", "Clauses", "Errors of clingo"], rows)
    rows = [
        [s, *(f"{x:.0f}" for x in cells.get(s, faithful, options, s))]
        for s in ("fb237_v1", "WN18RR_v1")
    ]
    print()
    print_table(
        [
            "Split",
            "Right top answers",
            "On a chain",
            "Evidence matters more, %",
            "Median, ms",
            "Longest, ms",
        ],
        rows,
    )
    print(
        "\nFB15k-237: median {:.0f} ms, longest {:.0f} ms.".format(
            *cells.get("FB15k-237", full_size, options)
        )
    )


if __name__ == "__main__":
    main()
