"""`fit --labels` with no options, on recursive rules: learn from 100 entities, test on 10,000."""

import time
from argparse import Namespace
from collections.abc import Iterable

import clingo
import numpy as np
from harness import Cells, parser, print_table

import factfill
from factfill.datalog import fact_text

Row = tuple[str, ...]
SMALL, LARGE = 100, 10_000


def forest(rng: np.random.Generator, size: int) -> list[tuple[str, str]]:
    """Most nodes hang from an earlier one nearby, in trees of up to 100."""
    nodes = [i for i in range(size) if i % 100 and rng.random() < 0.95]
    return [(f"n{i}", f"n{i - rng.integers(1, min(i % 100, 25) + 1)}") for i in nodes]


def ancestors(rng: np.random.Generator, size: int) -> list[Row]:
    return [(relation, *pair) for relation in ("father", "mother") for pair in forest(rng, size)]


def roads(rng: np.random.Generator, size: int) -> list[Row]:
    """Directed edges within blocks of 25 nodes, enough to make cycles."""
    heads = rng.integers(size, size=int(1.3 * size))
    tails = heads - heads % 25 + rng.integers(25, size=len(heads))
    return [("edge", f"n{x}", f"n{y}") for x, y in zip(heads, tails, strict=True) if x != y]


def numbers(rng: np.random.Generator, size: int) -> list[Row]:
    return [("zero", "0"), *(("successor", f"{i}", f"{i + 1}") for i in range(size - 1))]


def tree(rng: np.random.Generator, size: int) -> list[Row]:
    return [("parent", *pair) for pair in forest(rng, size)]


def computers(rng: np.random.Generator, size: int) -> list[Row]:
    """A network in which some machines run Linux, and a few were exposed to a virus."""
    systems = rng.choice(["linux", "windows", "windows", "mac"], size)
    rows = [("runs", f"n{i}", str(system)) for i, system in enumerate(systems)]
    rows += [("exposed", f"n{i}") for i in np.flatnonzero(rng.random(size) < 0.1)]
    return rows + roads(rng, size) + roads(rng, size)


def parts(rng: np.random.Generator, size: int) -> list[Row]:
    """Assemblies, and a supplier for each part."""
    rows = [("contains", whole, part) for part, whole in forest(rng, size - size // 10)]
    made = ((i, i // 100 * 10 + rng.integers(10)) for i in range(size - size // 10))
    return rows + [("made_by", f"n{part}", f"s{supplier}") for part, supplier in made]


TASKS = {
    "ancestor": (
        ancestors,
        "p(X, Y) :- father(X, Y). p(X, Y) :- mother(X, Y). "
        "t(X, Y) :- p(X, Y). t(X, Y) :- p(X, Z), t(Z, Y).",
    ),
    "connected": (roads, "t(X, Y) :- edge(X, Y). t(X, Y) :- edge(X, Z), t(Z, Y)."),
    "even": (numbers, "t(X) :- zero(X). t(X) :- t(Z), successor(Z, Y), successor(Y, X)."),
    "same generation": (
        tree,
        "t(X, Y) :- parent(X, P), parent(Y, P). t(X, Y) :- parent(X, A), parent(Y, B), t(A, B).",
    ),
    "infected": (
        computers,
        't(X) :- exposed(X). t(X) :- t(Y), edge(Y, X), not runs(X, "linux").',
    ),
    "depends on supplier": (parts, "t(X, Y) :- made_by(X, Y). t(X, Y) :- contains(X, Z), t(Z, Y)."),
}


def by_clingo(rules: Iterable[str], facts: list[Row]) -> set[Row]:
    """The facts of `t`."""
    control = clingo.Control(["--warn=none"])
    control.add("base", [], "\n".join([*rules, *(fact_text(r, names) for r, *names in facts)]))
    control.ground([("base", [])])
    atoms = (atom.symbol for atom in control.symbolic_atoms)
    return {("t", *(term.string for term in x.arguments)) for x in atoms if x.name == "t"}


def read(rows: Iterable[Row]) -> factfill.Facts:
    return factfill.read(list(rows), layout="relation-first", header=False)


def measure(options: Namespace, task: str, seed: int) -> dict:
    (generate, definition), rng = TASKS[task], np.random.default_rng(seed)
    small, large = generate(rng, SMALL), generate(rng, LARGE)
    facts, labels = read(small), read(by_clingo([definition], small))
    began, run = time.perf_counter(), {"threads": options.threads, "quiet": True}
    model = factfill.fit(facts, labels=labels, seed=seed, **run)
    seconds, true = time.perf_counter() - began, by_clingo([definition], large)
    inferred = model.infer(read(large), **run)["relation", "arguments"]
    derived = {(relation, *names) for relation, names in inferred.iter_rows()}
    rules = model.rules(facts, **run)["rule"].to_list()
    return {
        "seconds": seconds,
        "true": len(true),
        "errors": len(derived ^ true),
        "clingo agrees": by_clingo(rules, large) == derived,
        "rules": rules,
    }


def main() -> None:
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--tasks", nargs="+", default=list(TASKS))
    arguments.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    options = arguments.parse_args()
    cells, rows = Cells(options.results / "recursive"), []
    for task in options.tasks:
        runs = [cells.get(f"{task}-{seed}", measure, options, task, seed) for seed in options.seeds]
        longest, errors = max(x["seconds"] for x in runs), ", ".join(f"{x['errors']}" for x in runs)
        agrees = "yes" if all(run["clingo agrees"] for run in runs) else "no"
        rows.append([task, f"{longest:.1f}", f"{runs[0]['true']:,}", errors, agrees])
    print_table(["Rule", "Longest fit, s", "True facts", "Errors, by seed", "clingo agrees"], rows)


if __name__ == "__main__":
    main()
