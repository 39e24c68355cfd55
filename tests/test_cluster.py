"""`--cluster`. Nothing here starts Ray where it could reach a network."""

import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from support import command

LOOPBACK_ONLY = "unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"


@pytest.mark.parametrize("address", ["local", ""])
def test_no_cluster_is_ever_started(folder, monkeypatch, address):
    monkeypatch.setitem(sys.modules, "ray", ray := mock.Mock())
    run = command("infer", "family.model", "facts.tsv", "--cluster", address)
    assert run.status == 2 and "--threads" in run.err and not ray.mock_calls


def test_sharding_in_a_network_namespace():
    pytest.importorskip("ray")
    if not shutil.which("unshare") or subprocess.run([*LOOPBACK_ONLY, "true"]).returncode:
        pytest.skip("A network namespace cannot be made here.")
    tests = sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("with_ray.py")
    run = subprocess.run([*LOOPBACK_ONLY, *tests], capture_output=True, text=True)
    assert run.returncode == 0 and "2 passed" in run.stdout, run.stdout + run.stderr
