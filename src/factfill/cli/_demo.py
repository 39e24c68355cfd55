"""`factfill demo`"""

from . import _options as o
from ._output import Sink


def demo(threads: o.Threads = None, quiet: o.Quiet = False) -> None:
    """Learn from one generated family, and find the missing facts of another."""
    o.start(quiet)
    import numpy as np

    from .. import api, datasets
    from ..facts import Facts, format_query, hold_out

    def relatives(people: int, seed: int) -> Facts:
        relations = "father", "mother", "son", "daughter", "grandparent", "uncle"
        return Facts.from_rows(datasets.family(people, seed=seed).rows(*relations))

    print("1. Learn from the facts about a family of 300 people.", flush=True)
    model = api.fit(relatives(300, seed=1), steps=200, threads=threads, quiet=quiet)

    print("\n2. Take another family, of 2,000 people, and lose a tenth of its facts.")
    complete = relatives(2000, seed=2)
    lost = hold_out(
        complete, np.arange(len(complete)), len(complete) // 10, np.random.default_rng(0)
    )
    given, missing = complete.subset(~lost), complete.subset(lost)
    _, nephew, uncle = next(iter(missing.only(["uncle"])))
    print(f"   One of them is {format_query('uncle', [nephew, uncle])}. The model's answers:\n")
    answers = model.predict(given, format_query("uncle", [nephew, None]), top=3, threads=threads)
    Sink(None, "table").write(answers.select("query", "rank", "entity", "probability"))

    result = model.evaluate(given, missing, threads=threads, quiet=quiet)
    print(
        f"\n3. Ask for both ends of all {len(missing):,} lost facts: the right person comes first "
        f"in {result['hits@1']:.1%} of the queries (filtered MRR {result['mrr']:.3f})."
    )
