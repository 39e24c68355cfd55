"""What only a fresh process can show: imports, the kernel cache, and Ctrl-C."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import factfill


def python(code, **environment):
    run = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_help_loads_no_heavy_library():
    shown = python(
        "import sys; from factfill.cli import make_app\n"
        "for verb in ([], ['fit'], ['predict']):\n"
        "    make_app(verb)([*verb, '--help'], standalone_mode=False)\n"
        "print('loaded:', {'torch', 'numba', 'numpy', 'scipy', 'polars'} & set(sys.modules))"
    )
    assert "--keep-known" in shown and "loaded: set()" in shown


APPLY_ALL = """
import json, os, sys
from pathlib import Path
from factfill.cli import make_app

os.chdir(os.environ["FOLDER"])
for path in map(Path, os.environ["MODELS"].split(os.pathsep)):
    stored = json.loads(path.with_suffix(".json").read_text())
    Path("claims.pl").write_text("".join(f"{claim}.\\n" for claim in stored["claims"]))
    rows = map(json.loads, path.with_name(stored["facts"]).read_text().splitlines())
    Path("facts.pl").write_text("".join(f"{r}({', '.join(names)}).\\n" for r, *names in rows))
    target = stored["claims"][0].partition("(")[0]
    for verb, *options in (
        ["predict", "-q", stored["queries"][0], "--explain"],
        ["score", "--claims", "claims.pl"],
        ["infer", "--target", target],
        ["explain", "-q", stored["claims"][0]],
        ["rules", "--target", target],
        ["evaluate", "--test", "claims.pl", "--report", "report.html"],
    ):
        make_app([verb])([verb, str(path), "facts.pl", *options], standalone_mode=False)
        assert "torch" not in sys.modules, (path.name, verb)
    print("applied", path.name)
"""


def test_applying_a_model_never_imports_pytorch(tmp_path):
    released = sorted(Path(__file__).parent.glob("model_files/format-1/*.model"))
    models = [str(path) for path in released if not path.stem.endswith(("spaloc", "nlm"))]
    shown = python(APPLY_ALL, FOLDER=str(tmp_path), MODELS=os.pathsep.join(models))
    assert shown.count("applied ") == len(models) == 7


PREDICT = """
import factfill
from factfill.kernels.anchored._driver import run
answers = factfill.load("family.model").predict("facts.tsv", "uncle(p50', ?)", keep_known=False)
stats = run.stats
print(len(answers), len(stats.cache_hits), len(stats.cache_misses), stats.cache_path is None)
print(*answers["score"])
"""


def test_kernels_are_cached_and_work_the_same_with_nowhere_to_cache(folder):
    """Numba finds out whether it may write to a folder by opening a temporary file there."""
    read_only = (
        "import tempfile\n"
        "def refuse(*_, **__): raise PermissionError('read-only')\n"
        "tempfile.TemporaryFile = refuse\n"
    )
    cached, compiled = (python(code).splitlines() for code in (PREDICT, read_only + PREDICT))
    assert (cached[0], compiled[0]) == ("10 1 0 False", "10 0 1 True")
    assert cached[1] == compiled[1]


def test_ctrl_c_saves_the_best_model_so_far(folder, strangers):
    arguments = "fit", "facts.tsv", "-o", "stopped.model", "--steps", "1000000", "--inductive"
    with subprocess.Popen(
        [sys.executable, "-m", "factfill", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            next(line for line in process.stderr if "validation MRR" in line)
            process.send_signal(signal.SIGINT)
            assert "Saved stopped.model" in process.stderr.read()
            assert process.wait(60) == 130
        finally:
            process.kill()
    assert factfill.load("stopped.model").evaluate(*strangers)["mrr"] > 0.5
