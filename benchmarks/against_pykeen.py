"""PyKEEN's RotatE for 100 epochs, and then the default model with a fraction of that time.

It needs `pip install pykeen`.
"""

import time
from argparse import Namespace

import torch
from harness import Cells, parser, print_table
from pykeen.pipeline import pipeline

import factfill

GRAPHS = "kinships", "nations", "umls"
SHARE = 1 / 6


def measure(options: Namespace) -> dict[str, list[float]]:
    """PyKEEN's seconds are those of its training alone. Ours are those of the whole `fit`."""
    torch.set_num_threads(options.threads)
    results, run = {}, {"threads": options.threads, "quiet": True}
    factfill.fit([("a", "r", "b")], steps=1, **run)  # loads the kernels
    for graph in GRAPHS:
        train, valid, test = (
            options.data / "small" / graph / f"{x}.txt" for x in ("train", "valid", "test")
        )
        peer = pipeline(
            training=str(train),
            validation=str(valid),
            testing=str(test),
            model="RotatE",
            epochs=100,
            random_seed=0,
            device="cpu",
            use_tqdm=False,
        )
        began = time.perf_counter()
        model = factfill.fit(train, valid=valid, time=SHARE * peer.train_seconds, **run)
        seconds = time.perf_counter() - began
        mrr = model.evaluate(train, test, known=valid, **run)["mrr"]
        theirs = peer.get_metric("both.realistic.inverse_harmonic_mean_rank")
        results[graph] = [theirs, peer.train_seconds, mrr, seconds]
    return results


def main() -> None:
    options = parser(__doc__).parse_args()
    results = Cells(options.results / "pykeen").get("RotatE", measure, options)
    print_table(
        ["Graph", "RotatE MRR", "Seconds", "factfill MRR", "Seconds", "Ratio of times"],
        [
            [g, f"{a:.3f}", f"{s:.1f}", f"{b:.3f}", f"{t:.1f}", f"{s / t:.1f}"]
            for g, (a, s, b, t) in results.items()
        ],
    )


if __name__ == "__main__":
    main()
