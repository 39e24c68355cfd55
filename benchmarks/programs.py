"""`fit --labels` with no options, on the tasks that rule learners are compared on."""

import time
from argparse import Namespace
from statistics import mean
from typing import Any

from harness import Cells, parser, print_table

import factfill

TASKS = [
    *("zendo1", "zendo2", "zendo4", "zendo1-noisy", "zendo2-noisy"),
    *("alzheimer-toxic", "alzheimer-amine", "trains3", "trains4", "imdb3"),
    *("iggp-coins", "iggp-rps", "iggp-buttons"),
]


def measure(options: Namespace, task: str) -> dict[str, Any]:
    """Zendo is tested on other structures, which have a file of their own."""
    folder, run = options.data / "rules" / task, {"threads": options.threads, "quiet": True}
    began = time.perf_counter()
    model = factfill.fit(folder / "bk.pl", labels=folder / "train.pl", seed=options.seed, **run)
    seconds = time.perf_counter() - began
    facts = next(filter(lambda path: path.exists(), [folder / "test-bk.pl", folder / "bk.pl"]))
    accuracy = model.evaluate(facts, folder / "test.pl", **run)["accuracy"]
    return {"accuracy": 100 * accuracy, "seconds": seconds, "kind": model.predictor.kind}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--tasks", nargs="+", default=TASKS)
    options = arguments.parse_args()
    cells = Cells(options.results / f"programs-seed{options.seed}")
    factfill.fit([("a", "r", "b")], labels=[("a", "t", "b")], quiet=True)  # loads the kernels
    found = {task: cells.get(task, measure, options, task) for task in options.tasks}
    rows = [
        [task, f"{x['accuracy']:.1f}", f"{x['seconds']:.1f}", x["kind"]]
        for task, x in found.items()
    ]
    last = ["Mean", f"{mean(x['accuracy'] for x in found.values()):.1f}", "", ""]
    print_table(["Task", "Balanced accuracy", "Seconds", "auto chose"], [*rows, last])


if __name__ == "__main__":
    main()
