"""The default model against each single one, and its calibration, on graphs of known entities."""

import time
from argparse import Namespace
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from harness import Cells, parser, print_table

import factfill
from factfill.datasets import family
from factfill.evaluation import calibration_error
from factfill.store import Facts, hold_out

GRAPHS = "small/kinships", "small/nations", "small/umls", "grail/fb237_v2", "grail/WN18RR_v2"
MODELS = "auto", "anchored", "additive", "rescal"
SECONDS = 120


def measure(options: Namespace, graph: str, kind: str) -> dict[str, Any]:
    train, valid, test = (options.data / graph / f"{x}.txt" for x in ("train", "valid", "test"))
    sizes = [len(factfill.read(each)) for each in (train, valid, test)]
    began, run = time.perf_counter(), {"threads": options.threads, "quiet": True}
    model = factfill.fit(
        train, valid=valid, model=kind, time=SECONDS, missing_share=sizes[2] / sum(sizes), **run
    )
    seconds = time.perf_counter() - began
    result = model.evaluate(train, test, known=valid, **run)
    return {
        **result,
        "seconds": seconds,
        "parts": list(model.parts),
        "valid given": model.evaluate([train, valid], test, **run)["calibration_error"],
        "valid unlisted": model.evaluate(train, test, **run)["calibration_error"],
        "further": further(model, train, valid, test, run),
    }


def further(model: factfill.Model, train: Path, valid: Path, test: Path, run: Any) -> float:
    """The calibration error of `probability`, on all queries that have an answer already."""
    given, missing = factfill.read(train), set(factfill.read(valid, test))
    queries = sorted({(x, r, "?") for r, x, _ in given} | {("?", r, y) for r, _, y in given})
    top = model.predict(given, queries, top=1, keep_known=False, **run)
    right = [
        (r, *(entity if name == "?" else name for name in (x, y))) in missing
        for index, entity in top["index", "entity"].rows()
        for x, r, y in [queries[index]]
    ]
    return calibration_error(top["probability"].to_numpy(), np.array(right))


def withheld(options: Namespace, share: float) -> list[float]:
    """`infer` above 0.8 on a family that lacks this share: facts, precision and recall."""
    relations = "father", "mother", "son", "daughter", "grandparent", "uncle"
    whole, rng = Facts.from_rows(family(1000).rows(*relations)), np.random.default_rng(0)
    lost = hold_out(whole, np.arange(len(whole)), int(share * len(whole)), rng)
    given, run = whole.subset(~lost), {"threads": options.threads, "quiet": True}
    model = factfill.fit(given, missing_share=share, time=15, **run)
    inferred = set(factfill.read(model.infer(given, min_probability=0.8, **run)))
    right = len(inferred & set(whole))
    return [len(inferred), right / len(inferred), right / int(lost.sum())]


def main() -> None:
    options = parser(__doc__).parse_args()
    cells, rows = Cells(options.results / "blend"), []
    names = {graph: graph.partition("/")[2] for graph in GRAPHS}
    found = {
        g: [cells.get(f"{n}-{m}", measure, options, g, m) for m in MODELS] for g, n in names.items()
    }
    for graph, results in found.items():
        figures = [f"{each['mrr']:.3f} / {each['calibration_error']:.3f}" for each in results]
        rows.append(
            [
                names[graph],
                *figures,
                " + ".join(results[0]["parts"]),
                f"{results[0]['seconds']:.0f}",
            ]
        )
    means = [
        f"{mean(each['mrr'] for each in column):.3f}"
        for column in zip(*found.values(), strict=True)
    ]
    print_table(
        ["Graph", *MODELS, "auto chose", "Its fit, s"], [*rows, ["Mean MRR", *means, "", ""]]
    )
    print()
    columns = {
        "calibration_error": "`--known valid.txt`",
        "valid given": "`valid.txt` among the facts",
        "valid unlisted": "Neither",
        "calibration_error_baseline": "By chance",
        "further": "Further answers",
    }
    print_table(
        ["Graph", *columns.values()],
        [
            [names[g], *(f"{results[0][key]:.3f}" for key in columns)]
            for g, results in found.items()
        ],
    )
    print()
    shares = {
        share: cells.get(f"withheld-{share}", withheld, options, share) for share in (0.1, 0.3)
    }
    print_table(
        ["Withheld", "Facts above 0.8", "True", "Of those withheld"],
        [[f"{s:.0%}", count, f"{p:.1%}", f"{r:.1%}"] for s, (count, p, r) in shares.items()],
    )


if __name__ == "__main__":
    main()
