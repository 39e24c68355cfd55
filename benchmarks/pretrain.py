"""Makes the weights of the pre-trained network."""

import time
from pathlib import Path

from harness import parser

import factfill
from factfill.kernels import kernel_threads
from factfill.models.pretrained import PRETRAINED_FILE
from factfill.models.pretrained.pretraining import pretrain

TOPICS = "award", "loc", "people", "sport", "tax"
# A graph is listed as often as it is to be drawn. NELL, InGram's graphs, the small dense graphs and
# all test graphs are left out. A folder stands for its training and validation facts.
TRAINING = [
    *(f"wikitopics/{topic}/{name}.txt" for topic in TOPICS for name in ("train", "msg")),
    *["grail/fb237_v1"] * 2,
    *["grail/fb237_v4"] * 5,
    "grail/WN18RR_v1",
    *["grail/WN18RR_v4"] * 2,
    "nary/JF17K-3/train.txt",
    "nary/JF17K-4/train.txt",
]
VALIDATION = [
    "wikitopics/edu/msg.txt",
    "wikitopics/org/msg.txt",
    "grail/fb237_v2",
    "grail/WN18RR_v2",
    "nary/FB-AUTO/valid.txt",
]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--steps", type=int, default=20_000)
    arguments.add_argument("--episodes", type=int, default=80)
    arguments.add_argument("--output", type=Path, default=PRETRAINED_FILE)
    options = arguments.parse_args()

    def read(name: str) -> factfill.Facts:
        path = options.data / name
        files = [path / "train.txt", path / "valid.txt"] if path.is_dir() else [path]
        return factfill.read(*files, layout="relation-first" if "nary" in name else "triples")

    began = time.process_time()
    with kernel_threads(1):  # a step is many small calls, which a second thread does not shorten
        graphs = list(map(read, TRAINING)), list(map(read, VALIDATION))
        predictor, summary = pretrain(*graphs, options.steps, options.episodes)
    factfill.Model(predictor, summary).save(options.output)
    print(f"Validation MRR by step: {summary['curve']}.")
    print(f"Saved {options.output} after {time.process_time() - began:.0f} s of one core.")


if __name__ == "__main__":
    main()
