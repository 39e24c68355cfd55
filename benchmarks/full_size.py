"""The default model on WN18RR, FB15k-237 and NELL-995: ranking, AUC-PR, memory and query time."""

import time
from argparse import Namespace
from typing import Any

import numpy as np
from harness import Cells, parser, print_table, run

import factfill

SECONDS = {"WN18RR": 1800, "FB15k-237": 3600, "NELL-995": 1800}


def files(options: Namespace, graph: str) -> list[Any]:
    folder = options.data / "transductive" / graph
    return [next(folder.glob(f"{part}.txt*")) for part in ("train", "valid", "test")]


def fit(options: Namespace, graph: str, model: Any) -> dict[str, float]:
    (train, valid, _), limit = files(options, graph), options.time or SECONDS[graph]
    settings = "--valid", valid, "--time", limit, "--threads", options.threads
    seconds, peak = run("-m", "factfill", "fit", train, "-o", model, *settings)
    return {"seconds": seconds, "peak": peak, "threads": options.threads}


def measure(options: Namespace, graph: str, path: Any) -> dict[str, Any]:
    train, valid, test = map(factfill.read, files(options, graph))
    model, began = factfill.load(path), time.perf_counter()
    running = {"threads": options.threads, "quiet": True}
    result = dict(model.evaluate(train, test, known=valid, **running))
    result["ms"] = (time.perf_counter() - began) * 1e3 / result["queries"]
    sample = test.subset(np.arange(len(test)) % (len(test) // 3000 + 1) == 0)
    # As in the papers' code, an entity that has no training fact is a node with no edges.
    with_all_entities = train.within(train.joined(valid).joined(test))
    for name, (facts, protocol) in {
        "auc-pr": (with_all_entities, "auc-pr"),
        "auc-pr-spaloc": (with_all_entities, "auc-pr-spaloc"),
        "unseen last": (train, "auc-pr-spaloc"),
    }.items():
        result[name] = model.evaluate(facts, sample, protocol=protocol, **running)["auc_pr"]
    return {**result, "parts": list(model.parts)}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--graphs", nargs="+", default=list(SECONDS))
    arguments.add_argument("--time", type=float, help="by default 30 minutes, or 60 for FB15k-237")
    arguments.add_argument("--fit-only", action="store_true")
    options, rows = arguments.parse_args(), []
    cells = Cells(options.results / "full-size")
    for graph in options.graphs:
        path = cells.folder / f"{graph}.model"
        cost = cells.get(f"{graph}-fit", fit, options, graph, path)
        if options.fit_only:
            continue
        found = cells.get(graph, measure, options, graph, path)
        rows.append(
            [
                graph,
                *(
                    f"{found[name]:.3f}"
                    for name in ("mrr", "hits@1", "hits@10", "calibration_error")
                ),
                *(
                    f"{100 * found[name]:.1f}"
                    for name in ("auc-pr", "auc-pr-spaloc", "unseen last")
                ),
                f"{cost['seconds'] / 60:.0f} x {cost['threads']}",
                f"{cost['peak'] / 1000:.1f}",
                f"{found['ms']:.2f}",
            ]
        )
    header = "Graph, MRR, Hits@1, Hits@10, Calibration error, AUC-PR, Authors' AUC-PR, Unseen last"
    print_table([*header.split(", "), "Fit, minutes x threads", "Peak GB", "Query, ms"], rows)


if __name__ == "__main__":
    main()
