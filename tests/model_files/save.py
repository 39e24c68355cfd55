"""Save a small model of every kind, with its facts and its answers, for `test_model_file.py`.

Run it once for each released format, with that release installed: `python save.py format-N`.
The files are then never changed.
"""

import json
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))
from support import clubs, facts_of, relatives

import factfill
from factfill.datasets import family
from factfill.io import format_query
from factfill.store import hold_out


def tournaments():
    """Teammates share their places, which is what the `analogies` part counts."""
    rng = np.random.default_rng(0)
    return facts_of(
        [
            ("placed", f"p{processes}_{member}", f"cup{cup}", f"place{place}")
            for cup in range(8)
            for processes, place in enumerate(rng.permutation(8))
            for member in range(4)
        ]
    )


def terms():
    """Each pair has one of three relations, at random. What the other two leave is the third."""
    rng = np.random.default_rng(0)
    pairs = ((i, j) for i, j in np.ndindex(24, 24) if i != j)
    return facts_of([(f"t{rng.integers(3)}", f"s{i}", f"s{j}") for i, j in pairs])


def main(folder):
    rng, people = np.random.default_rng(0), family(40, seed=1)
    wide, kin = tournaments(), relatives(40, seed=1)
    graphs = {"clubs": clubs(0), "people": (people.facts(), people.labels("grandparent"))}
    for name, whole in {"wide": wide, "kin": kin, "terms": terms()}.items():
        lost = hold_out(whole, np.arange(len(whole)), 12, rng)
        graphs[name] = whole.subset(~lost), whole.subset(lost)
    labelled = {"labels": graphs["people"][1], "steps": 150}
    small = {"steps": 60, "width": 4, "batch": 8, "subgraph": 4, "depth": 3}
    fits = {
        "anchored": ("kin", {"inductive": True, "steps": 80, "depth": 2}),
        "pretrained": ("kin", {"inductive": True, "steps": 20}),
        "factors": ("clubs", {"steps": 60, "depth": 1}),
        "blend-additive": ("terms", {"depth": 1, "rows": 2, "links": 2}),
        "analogies": ("wide", {"steps": 30, "depth": 1}),
        "additive": ("clubs", {"model": "additive", "trials": 1, "rank": 8}),
        "rescal": ("clubs", {"model": "rescal", "rank": 6}),
        "spaloc": ("clubs", {"model": "spaloc", **small}),
        "nlm": ("clubs", {"model": "nlm", **small}),
        "labels-anchored": ("people", {"model": "anchored", "depth": 2, **labelled}),
        "labels-program": ("people", {"labels": graphs["people"][1]}),
        "labels-spaloc": ("people", {"model": "spaloc", "width": 8, **labelled}),
        "labels-nlm": ("people", {"model": "nlm", "width": 8, "subgraph": 10, **labelled}),
    }
    folder.mkdir()
    for name, (facts, _) in graphs.items():
        lines = (json.dumps(list(fact)) + "\n" for fact in facts)
        (folder / f"{name}.jsonl").write_text("".join(lines))
    for name, (graph, options) in fits.items():
        facts = factfill.read(folder / f"{graph}.jsonl", layout="relation-first", header=False)
        factfill.fit(facts, **options, threads=1, quiet=True).save(folder / f"{name}.model")
        model, true = factfill.load(folder / f"{name}.model"), list(graphs[graph][1])
        true = true[:: len(true) // 5]
        queries = [format_query(relation, [*rest[:-1], None]) for relation, *rest in true]
        claims = [format_query(relation, rest) for relation, *rest in true]
        answers = model.predict(facts, queries, top=2, keep_known=False, quiet=True)
        stored = {
            "facts": f"{graph}.jsonl",
            "parts": list(model.parts),
            "queries": queries,
            "answers": answers.select("index", "entity", "score", "probability").rows(),
            "claims": claims,
            "scores": model.score(facts, claims, quiet=True).select("score", "probability").rows(),
        }
        (folder / f"{name}.json").write_text(json.dumps(stored) + "\n")
        print(name, stored["parts"])


if __name__ == "__main__":
    main(Path(__file__).parent / sys.argv[1])
