"""Every verb, as a command and as a call, on a small and a large graph with skewed degrees."""

import tempfile
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from harness import Cells, parser, print_table, run
from skewed import write_skewed

import factfill
from factfill.io import format_query

SIZES = 5_000, 600_000
STEPS = 100


def measure(options: Namespace, size: int, folder: Path) -> dict[str, list[float]]:
    """Seconds of the whole command, and of the call once the model and the facts are loaded."""
    every, train, test, model_path = (
        folder / x for x in ("all.tsv", "train.tsv", "test.tsv", "model")
    )
    write_skewed(every, size)
    share, times, held = 500 / size, {}, dict[str, Any]()

    def both(verb: str, arguments: list[Any], call: Any) -> None:
        command = run("-m", "factfill", verb.split()[0], *arguments, "--quiet")[0]
        began = time.perf_counter()
        held[verb] = call()
        times[verb] = [command, time.perf_counter() - began]

    both("inspect", [every], lambda: factfill.inspect(every))
    shares = ["--valid-share", share, "--test-share", share]
    both(
        "split",
        [every, "-o", folder, *shares],
        lambda: factfill.split(every, valid=share, test=share),
    )
    facts, claims, quiet = held["split"]["train"], held["split"]["test"], {"quiet": True}
    factfill.fit([("a", "r", "b")], steps=1, **quiet)  # loads the kernels
    both(
        "fit",
        [train, "-o", model_path, "--steps", STEPS],
        lambda: factfill.fit(facts, steps=STEPS, **quiet),
    )
    model, on, (relation, x, y) = held["fit"], [model_path, train], list(claims)[-1]
    query, claim = format_query(relation, [x, None]), format_query(relation, [x, y])
    both("predict", [*on, "-q", query], lambda: model.predict(facts, query, **quiet))
    both("score", [*on, "--claims", test], lambda: model.score(facts, claims, **quiet))
    both("evaluate", [*on, "--test", test], lambda: model.evaluate(facts, claims, **quiet))
    both("explain", [*on, "-q", claim], lambda: model.explain(facts, claim, **quiet))
    both("rules", on, lambda: model.rules(facts, **quiet))
    both("infer", [*on, "--target", relation], lambda: model.infer(facts, target=relation, **quiet))
    return times


def main() -> None:
    options, found = parser(__doc__, data=False).parse_args(), []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            found.append(
                Cells(options.results / "sweep").get(
                    str(size), measure, options, size, Path(scratch)
                )
            )
    print_table(
        ["Seconds", *(f"{way}, {size:,} facts" for size in SIZES for way in ("Command", "Call"))],
        [[f"`{verb}`", *(f"{x:.2f}" for times in found for x in times[verb])] for verb in found[0]],
    )


if __name__ == "__main__":
    main()
