"""Tables 1, 4, 5 and 7 of the SpaLoc paper: per-class accuracy on trees of 100 people."""

from argparse import Namespace
from dataclasses import replace
from statistics import mean
from typing import Any

import numpy as np
from harness import Cells, parser, print_table

import factfill
from factfill.datasets import TARGETS, family
from factfill.inference import ClaimCalibration
from factfill.sampling import Subgraphs, count_walks, information_sufficiency, sample_entities
from factfill.store import Facts

TEST_TREES = 10
SAMPLERS = "node", "walk", "neighbour"


def measure(target: str, people: int, settings: dict[str, Any]) -> dict[str, float]:
    """Accuracy at the threshold that `fit` chose and at a logit of zero, and SpaLoc's density."""
    tree = family(people, trees=2000 if people == 20 else 1)
    one = {"threads": 1, "quiet": True}
    model = factfill.fit(
        tree.facts(), labels=tree.labels(target), model="spaloc", **settings, **one
    )
    at_zero = replace(model.predictor, calibrations={target: ClaimCalibration(1.0, 0.0)})
    raw = factfill.Model(at_zero, model.summary)
    results = []
    for seed in range(100, 100 + TEST_TREES):
        test = family(100, seed=seed)
        facts, labels = test.facts(), test.labels(target)
        fitted, plain = (each.evaluate(facts, labels, **one) for each in (model, raw))
        layers = model.density(facts, **one)
        density = layers["kept"].sum() / (len(facts.entities) ** layers["arity"]).sum()
        errors = fitted["false_positives"] + fitted["false_negatives"]
        results.append((100 * fitted["accuracy"], 100 * plain["accuracy"], 100 * density, errors))
    return dict(
        zip(
            ("accuracy", "raw", "density", "errors"),
            map(mean, zip(*results, strict=True)),
            strict=True,
        )
    )


def mean_sufficiency(people: int, sampler: Any) -> float:
    """Over the true Grandparent pairs within 2,000 subgraphs of 20 people, at tau = 2."""
    tree = family(people)
    facts = Facts.from_rows(tree.rows("father", "mother", "son", "daughter", "grandparent"))
    true, facts = facts.only(["grandparent"]), facts.only(["father", "mother", "son", "daughter"])
    subgraphs = Subgraphs.of(sample_entities(facts, sampler, 2000, 20, np.random.default_rng(0)))
    local, _ = subgraphs.induce(true)
    inside = local.claims().arguments
    kept = count_walks(subgraphs.induce(facts)[0], inside, 2)
    return (
        100 * information_sufficiency(kept, count_walks(facts, subgraphs.origin[inside], 2)).mean()
    )


def table_1(cells: Cells, options: Namespace) -> None:
    jobs = {}
    for target in TARGETS:
        paper = {"paper": True, "steps": 1000, "tau": 1 if target == "has_father" else 2}
        for people in (20, 2000):
            jobs[f"{target}-{people}"] = measure, target, people, {}
            jobs[f"{target}-{people}-paper"] = measure, target, people, paper
    found = cells.get_all(jobs, options.threads)
    columns = "20", "2000", "20-paper", "2000-paper"
    print_table(
        ["Target", "Default, 20", "Default, 2,000", "`--paper`, 20", "`--paper`, 2,000"],
        [[t, *(f"{found[f'{t}-{c}']['accuracy']:.2f}" for c in columns)] for t in TARGETS],
    )


def table_4(cells: Cells, options: Namespace) -> None:
    sizes = 50, 200, 500, 1000, 2000
    jobs = {
        f"sampler-{n}-{s}": (measure, "grandparent", n, {"sampler": s, "steps": 300})
        for n in sizes
        for s in SAMPLERS
    }
    found = cells.get_all(jobs, options.threads)

    def cell(people: int, sampler: str) -> str:
        accuracy = found[f"sampler-{people}-{sampler}"]["accuracy"]
        return f"{accuracy:.1f} / {mean_sufficiency(people, sampler):.1f}"

    print_table(["People", *SAMPLERS], [[n, *(cell(n, s) for s in SAMPLERS)] for n in sizes])


def table_5(cells: Cells, options: Namespace) -> None:
    columns = [(t, c) for t in ("has_father", "has_sister") for c in ("none", "smooth", "is")]
    jobs = {
        f"labels-{s}-{t}-{c}": (measure, t, 2000, {"sampler": s, "calibration": c, "steps": 300})
        for s in SAMPLERS
        for t, c in columns
    }
    found = cells.get_all(jobs, options.threads)
    print_table(
        ["Sampler", *(f"{t}, {c}" for t, c in columns)],
        [
            [
                s,
                *(
                    "{raw:.1f} / {accuracy:.1f}".format(**found[f"labels-{s}-{t}-{c}"])
                    for t, c in columns
                ),
            ]
            for s in SAMPLERS
        ],
    )


def table_7(cells: Cells, options: Namespace) -> None:
    targets, losses = ("has_sister", "grandparent", "uncle"), ("l1", "l2", "hoyer")
    jobs = {
        f"sparsity-{loss}-{t}": (measure, t, 20, {"sparsity": loss, "steps": 600})
        for loss in losses
        for t in targets
    }
    found = cells.get_all(jobs, options.threads)
    print_table(
        ["Loss", *targets],
        [
            [
                loss,
                *(
                    "{accuracy:.1f} / {density:.2f}%".format(**found[f"sparsity-{loss}-{t}"])
                    for t in targets
                ),
            ]
            for loss in losses
        ],
    )


def main() -> None:
    tables = {1: table_1, 4: table_4, 5: table_5, 7: table_7}
    arguments = parser(__doc__, data=False)
    arguments.add_argument("table", type=int, choices=tables)
    options = arguments.parse_args()
    tables[options.table](Cells(options.results / "family"), options)


if __name__ == "__main__":
    main()
