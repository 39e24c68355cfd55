"""`factfill demo`"""

import time
from typing import Any

from .. import api
from ._options import Quiet, Threads, start
from ._output import Sink


def demo(threads: Threads = None, quiet: Quiet = False) -> None:
    """Fill gaps with no training, and say why. Then learn the rule for uncles, and apply it."""
    start(quiet)
    _complete(threads=threads, quiet=quiet)
    _derive(threads=threads, quiet=quiet)


def _complete(**options: Any) -> None:
    import numpy as np

    from .. import datasets
    from ..io import format_query
    from ..store import Facts, hold_out
    from . import _text

    relations = "father", "mother", "son", "daughter", "grandparent", "uncle"
    complete = Facts.from_rows(datasets.family(2000, seed=4).rows(*relations))
    lost = hold_out(
        complete, np.arange(len(complete)), len(complete) // 10, np.random.default_rng(0)
    )
    given, missing = complete.subset(~lost), complete.subset(lost)
    _, child, father = next(iter(missing.only(["father"])))
    query = format_query("father", [child, None])
    print(
        f"1. A family of 2,000 lacks a tenth of its facts, like father({child}, {father}). "
        f"With no training:\n\n   factfill predict family.tsv -q '{query}' --top 1 --explain\n",
        flush=True,
    )
    reasoner = api.pretrained().bind(given, **options)
    answers = reasoner.predict(query, top=1, explain=True)
    Sink(None, "table").write_text(_text.explained_answers(answers))
    result = reasoner.evaluate(missing)
    print(
        f"\n2. Over both ends of all {len(missing):,} missing facts, the right person comes first "
        f"{result['hits@1']:.1%} of the time (filtered MRR {result['mrr']:.3f})."
    )


def _derive(**options: Any) -> None:
    from .. import datasets

    print("\n3. Learn `uncle` from the parents and children in a family of 500.", flush=True)
    small, large = datasets.family(500, seed=1), datasets.family(100_000, seed=2)
    model = api.fit(small.facts(), labels=small.labels("uncle"), **options)

    print("\n4. Derive all uncles in another family, of 100,000.\n", flush=True)
    facts, began = large.facts(), time.perf_counter()
    derived = model.infer(facts, **options)
    seconds = time.perf_counter() - began
    Sink(None, "table").write(derived.head(3))
    result = model.evaluate(facts, large.labels("uncle"), **options)
    print(
        f"\n   {len(derived):,} facts in {seconds:.1f} s: {result['false_positives']:,} are "
        f"wrong, with {result['false_negatives']:,} missed."
    )
