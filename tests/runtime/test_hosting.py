"""The CPU kernels among threads, forks and long-running processes."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ascend_ragged
from ascend_ragged import check
from ascend_ragged._core.registry import operators
from ascend_ragged.check.record import worst_error
from ops.group_softmax import oracle
from support.accuracy import assert_accurate
from support.backends import deterministic_with_threads
from support.processes import run


@pytest.fixture(scope="module")
def trials():
    """One call of every operator, with its float64 answers."""
    first_of_each = [next(check.trials([record])) for record in check.RECORDS]
    return [(trial, trial.record.reference(*trial.args)) for trial in first_of_each]


def error_of(trial, expected):
    return worst_error(operators[trial.record.op].signature.call(*trial.args), expected)


def test_calls_from_several_python_threads(trials):
    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(lambda pair: error_of(*pair), trials * 4)) <= 1


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_forked_data_loader_workers(trials):
    assert max(error_of(*pair) for pair in trials) <= 1  # The parent's threads are now running.
    loader = torch.utils.data.DataLoader(
        range(len(trials)),
        batch_size=None,
        collate_fn=lambda number: error_of(*trials[number]),
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    errors = list(loader)
    assert len(errors) == len(trials)
    assert max(errors) <= 1


_FORKED_WORKER = """
import os, sys, torch, ascend_ragged
x, index = torch.zeros(1 << 20), torch.arange(1 << 20) // 9
if sys.argv[1] == "busy":
    ascend_ragged.graph_softmax(x, index)
if os.fork() == 0:
    torch.set_num_threads(8)
    before = len(os.listdir("/proc/self/task"))
    ascend_ragged.graph_softmax(x, index)
    print("started", len(os.listdir("/proc/self/task")) - before, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(torch.__version__ < "2.13", reason="its OpenMP cannot dismiss its workers")
@pytest.mark.parametrize("parent", ["idle", "busy"])
def test_a_forked_worker_gets_the_threads_that_it_asks_for(parent):
    assert "started 7" in run(sys.executable, "-c", _FORKED_WORKER, parent)


def test_thread_count_changes_between_forward_and_backward():
    index, g = torch.randint(500, (50_000,)), torch.randn(50_000, 4)
    x = torch.randn(50_000, 4, requires_grad=True)
    with deterministic_with_threads(1):
        y = ascend_ragged.graph_softmax(x, index)
    with deterministic_with_threads(5):
        y.backward(g)
    assert_accurate(x.grad, oracle.softmax_grad(index, y.detach(), g), torch.float32)


_MANY_CALLS = """
import psutil, torch, ascend_ragged as ragged
x, index = torch.randn(8, 4, requires_grad=True), torch.randint(3, (8,))
value, logits = torch.randn(3, 4, 2), torch.randn(2, 9)
def five_calls():
    y = ragged.graph_softmax(x, index)
    ragged.edge_aggregate(y, value, index, index, 3)
    ragged.fast_softmax(y.flatten(), [4], 2)
    ragged.repeat(y, [2, 1])
    ragged.sample(logits, top_p=0.9)
for _ in range(1000): five_calls()
before = psutil.Process().memory_info().rss
for _ in range(20_000): five_calls()
print(psutil.Process().memory_info().rss - before)
"""


def test_memory_stays_flat_over_100000_calls():
    assert int(run(sys.executable, "-c", _MANY_CALLS).split()[-1]) < 1_000_000


_ABSURD_SIZES = """
import resource, torch, ascend_ragged as ragged
resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
one, zero = torch.ones(1, 1), torch.zeros(1, dtype=torch.int64)
for call in (
    lambda: ragged.repeat(one, [2**20, 2**20]),
    lambda: ragged.pad_input(one, zero, 2**20, 2**20),
    lambda: ragged.edge_aggregate(one, one[None], zero, zero, 2**40),
    lambda: ragged.graph_softmax(one.expand(1, 2**40), zero),
):
    try:
        call()
    except torch.OutOfMemoryError as error:
        print("refused:", error)
"""


def test_absurd_sizes_are_refused_under_a_memory_cap():
    assert run(sys.executable, "-c", _ABSURD_SIZES).count("refused: ascend_ragged: cannot") == 4
