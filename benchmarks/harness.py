"""What the benchmarks share: arguments, saved cells and Markdown tables."""

import argparse
import json
import multiprocessing
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from factfill.files import replacing

GRAIL = [f"{graph}_v{version}" for graph in ("WN18RR", "fb237", "nell") for version in (1, 2, 4)]


def parser(description: str | None, *, data: bool = True) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    if data:
        result.add_argument("data", type=Path, help="the data folder; see docs/results.md")
    result.add_argument("--results", type=Path, default=Path(__file__).parent / "results")
    result.add_argument("--threads", type=int, default=2)
    return result


class Cells:
    """A folder with one JSON file per finished cell. Delete a file to measure it again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def get(self, name: str, measure: Callable[..., Any], *arguments: Any) -> Any:
        path = self.folder / f"{name}.json"
        if not path.exists():
            result = json.dumps(measure(*arguments))
            with replacing(path) as temporary:
                temporary.write_text(result)
            print(f"{name}: {result}", file=sys.stderr, flush=True)
        return json.loads(path.read_text())

    def get_all(self, jobs: dict[str, tuple[Any, ...]], processes: int) -> dict[str, Any]:
        """Cells that are not timed, in several processes. A job is a function and its arguments."""
        with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
            futures = {name: pool.submit(self.get, name, *job) for name, job in jobs.items()}
            return {name: future.result() for name, future in futures.items()}


def run(*arguments: Any) -> tuple[float, float]:
    """Run Python with these arguments. Returns its seconds and its peak memory in megabytes."""
    launcher = (
        "import resource, subprocess, sys, time; began = time.perf_counter(); "
        "subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL); "
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )  # a child's peak starts from its parent's size, so the parent has to be small
    seconds, peak = subprocess.check_output(
        [sys.executable, "-c", launcher, *map(str, arguments)], text=True
    ).split()
    return float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
