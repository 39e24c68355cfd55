"""`factfill demo`"""

import time
from typing import Any

from .. import api
from ._options import Quiet, Threads, start
from ._output import Sink


def demo(threads: Threads = None, quiet: Quiet = False) -> None:
    """Learn the rule for uncles, apply it to a large family, fill gaps, and say why."""
    start(quiet)
    _derive(threads=threads, quiet=quiet)
    _complete(threads=threads, quiet=quiet)


def _derive(**options: Any) -> None:
    from .. import datasets

    print("1. Learn `uncle` from the parents and children in a family of 500.", flush=True)
    small, large = datasets.family(500, seed=1), datasets.family(100_000, seed=2)
    model = api.fit(small.facts(), labels=small.labels("uncle"), **options)

    print("\n2. Derive all uncles in another family, of 100,000.\n", flush=True)
    facts, began = large.facts(), time.perf_counter()
    derived = model.infer(facts, **options)
    seconds = time.perf_counter() - began
    Sink(None, "table").write(derived.head(3))
    result = model.evaluate(facts, large.labels("uncle"), **options)
    print(
        f"\n   {len(derived):,} facts in {seconds:.1f} s: {result['false_positives']:,} are "
        f"wrong, with {result['false_negatives']:,} missed."
    )


def _complete(**options: Any) -> None:
    import numpy as np

    from .. import datasets
    from ..io import format_query
    from ..store import Facts, hold_out
    from . import _text

    def relatives(people: int, seed: int) -> Facts:
        relations = "father", "mother", "son", "daughter", "grandparent", "uncle"
        return Facts.from_rows(datasets.family(people, seed=seed).rows(*relations))

    print("\n3. With no labels, learn the rules of six relations in a family of 300.", flush=True)
    model = api.fit(relatives(300, seed=3), steps=200, inductive=True, **options)

    complete, rng = relatives(2000, seed=4), np.random.default_rng(0)
    lost = hold_out(complete, np.arange(len(complete)), len(complete) // 10, rng)
    given, missing = complete.subset(~lost), complete.subset(lost)
    _, child, father = next(iter(missing.only(["father"])))
    print(f"\n4. Hide a tenth of the facts of a family of 2,000, like father({child}, {father}).\n")
    answers = model.predict(given, format_query("father", [child, None]), top=3, **options)
    Sink(None, "table").write(answers.select("query", "rank", "entity", "probability"))
    result = model.evaluate(given, missing, **options)
    print(
        f"\n   Over both ends of all {len(missing):,} hidden facts, the right person comes first "
        f"{result['hits@1']:.1%} of the time (filtered MRR {result['mrr']:.3f})."
    )

    _, child, _ = next(iter(missing.only(["uncle"])))
    query = format_query("uncle", [child, None])
    best = model.predict(given, query, top=1, keep_known=False, **options)["entity"][0]
    print(f"\n5. The answer to {query} is {best}. Here is why.\n")
    found = model.explain(given, format_query("uncle", [child, best]), **options)
    Sink(None, "table").write_text(_text.explanations(found))
