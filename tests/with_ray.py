"""Tests that start Ray. `test_cluster.py` runs them in a network namespace of their own."""

import threading

import psutil
import pytest
import ray
from support import clubs, relatives

import factfill
from factfill.datasets import family
from factfill.engines import _ranking, _rules


@pytest.fixture(scope="module")
def cluster():
    """The address of two workers. Ray listens on every interface, so only loopback may be up."""
    if [name for name, interface in psutil.net_if_stats().items() if interface.isup] != ["lo"]:
        pytest.skip("Ray is started only where there is no network but loopback.")
    yield ray.init("local", num_cpus=2, include_dashboard=False).address_info["address"]
    ray.shutdown()


def test_sharded_results_are_those_of_one_process(cluster, model, strangers, monkeypatch):
    monkeypatch.setattr(_ranking, "_SHARD", 50)
    monkeypatch.setattr(_rules, "_SHARD", 30)
    given, missing = strangers
    queries, (members, _) = [(x, r, "?") for r, x, _ in missing], clubs(0)
    rule = factfill.fit(
        family(80).facts(), labels=family(80).labels("grandparent"), steps=100, quiet=True
    )
    blend = factfill.fit(members, steps=60, depth=1, quiet=True)
    for verb in (
        lambda **how: model.infer(given, **how),
        lambda **how: model.predict(given, queries, **how),
        lambda **how: rule.infer(family(100, seed=3).facts(), **how),
        lambda **how: blend.infer(members, min_probability=0.1, **how),
    ):
        assert len(alone := verb()) > 10 and verb(cluster=cluster).equals(alone)


def test_a_worker_may_be_killed_midway(cluster, model):
    facts, killed, done = relatives(1500, seed=7), [], threading.Event()

    def kill_a_busy_worker():
        while not (killed or done.wait(0.01)):
            for child in psutil.Process().children(recursive=True):
                if child.is_running() and child.cmdline()[:1] == ["ray::_run"]:
                    child.kill()
                    killed.append(child)
                    break

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    try:
        sharded = model.infer(facts, min_probability=0.02, cluster=cluster)
    finally:
        done.set()
        killer.join()
    assert killed and len(sharded) and sharded.equals(model.infer(facts, min_probability=0.02))
