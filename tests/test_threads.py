"""`kernel_threads` limits PyTorch and BLAS inside a block, and then restores the user's counts."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from threadpoolctl import threadpool_info

import factfill
from factfill.kernels import kernel_threads, thread_count
from factfill.prefetching import prefetched
from factfill.stopping import OutOfTime, check_time, timed


def counts():
    blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return torch.get_num_threads(), blas


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_blocks_that_overlap_restore_the_users_counts(first_to_end, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:
        torch.set_num_threads(3)
        users = counts()
        blocks = [(thread, kernel_threads(None)) for thread in (a, b)]
        for thread, block in blocks:
            thread.submit(block.__enter__).result()
            assert thread.submit(thread_count).result() == thread_count() == 3
        for thread, block in (blocks[first_to_end], blocks[1 - first_to_end]):
            assert thread.submit(counts).result() == (1, {1})
            thread.submit(block.__exit__, None, None, None).result()
        assert counts() == a.submit(counts).result() == b.submit(counts).result() == users


LATE_SCIPY = """
from threadpoolctl import threadpool_info
from factfill.kernels import kernel_threads
def counts(): return [pool["num_threads"] for pool in threadpool_info()]
(users,) = counts()
with kernel_threads(3, dense=True):
    import scipy.linalg
    with kernel_threads(2):
        assert set(counts()) == {1}, counts()
    assert set(counts()) == {3}, counts()
assert set(counts()) == {users}, counts()
"""


def test_a_blas_that_loads_inside_a_block_is_limited_and_restored():
    subprocess.run([sys.executable, "-c", LATE_SCIPY], check=True)


def test_ranks_are_the_same_when_batches_are_computed_ahead(strangers, monkeypatch):
    monkeypatch.setattr("factfill.inference._ranker._BATCH_QUERIES", 7)
    one, two = (factfill.pretrained().evaluate(*strangers, threads=n) for n in (1, 2))
    assert one["queries"] > 21 and dict(one) == dict(two)


def test_an_error_in_a_prefetched_item_reaches_the_caller():
    def items():
        yield 1
        check_time()

    with timed(lambda: 0), pytest.raises(OutOfTime):
        list(prefetched(items()))
