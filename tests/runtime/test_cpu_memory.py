"""Large CPU results come from a pool of reused blocks."""

import sys

import pytest
import torch

import ascend_ragged
from support.processes import run

EDGES = 100_000


def uniform_rows(group_size):
    ptr = torch.arange(0, EDGES + 1, group_size)
    return ascend_ragged.segment_softmax(torch.zeros(EDGES, 8), ptr)


def test_a_block_is_reused_only_once_freed():
    first, second = uniform_rows(2), uniform_rows(4)
    address = first.data_ptr()
    del first
    third = uniform_rows(8)
    assert third.data_ptr() == address
    assert (second == 1 / 4).all()
    assert (third == 1 / 8).all()


def test_results_resize_and_move_to_shared_memory_like_any_tensor():
    assert (uniform_rows(2).resize_(4 * EDGES, 8)[:EDGES] == 1 / 2).all()
    assert (uniform_rows(2).share_memory_() == 1 / 2).all()


_MEASURE = """
import psutil, torch, ascend_ragged
x = torch.zeros(8_000_000)
ascend_ragged.segment_softmax(x[:9], torch.tensor([0, 9]))
before = psutil.Process().memory_info().rss
for rows in range(500_000, 8_000_001, 500_000):
    ascend_ragged.segment_softmax(x[:rows], torch.tensor([0, rows]))
print((psutil.Process().memory_info().rss - before) >> 20)
"""


@pytest.mark.parametrize(("setting", "most_megabytes"), [("", 48), ("4", 12)])
def test_idle_blocks_are_bounded(setting, most_megabytes):
    held = run(sys.executable, "-c", _MEASURE, ASCEND_RAGGED_CPU_CACHE_MB=setting)
    assert int(held.split()[-1]) <= most_megabytes


_TRAIN = """
import resource, torch, ascend_ragged
torch.set_num_threads(2)
nodes, edges = 19_717, 108_365
src, grad = torch.randn(edges, 8, requires_grad=True), torch.randn(nodes, 8)
index = torch.randint(nodes, (edges,))
def faults(reduce, steps):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(steps):
        torch.autograd.grad(ascend_ragged.graph_reduce(src, index, nodes, reduce), src, grad)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before) // steps
most = 0
for reduce in ("sum", "mean", "max", "logsumexp"):
    ascend_ragged.empty_cache()
    faults(reduce, 10)
    most = max(most, faults(reduce, 20))
print(most)
"""


def test_a_steady_loop_takes_no_page_faults():
    """The smallest block has 64 pages. Python's own heap may take a few."""
    assert int(run(sys.executable, "-c", _TRAIN).split()[-1]) < 16


_GIVE_BACK = """
import psutil, torch, ascend_ragged
ascend_ragged.repeat(torch.ones(1000), [8000])
before = psutil.Process().memory_info().rss
ascend_ragged.empty_cache()
print((before - psutil.Process().memory_info().rss) >> 20)
"""


def test_empty_cache_gives_idle_blocks_back():
    assert int(run(sys.executable, "-c", _GIVE_BACK).split()[-1]) >= 29


def test_empty_cache_leaves_live_results_alone():
    rows = uniform_rows(2)
    ascend_ragged.empty_cache()
    assert (uniform_rows(4) == 1 / 4).all()
    assert (rows == 1 / 2).all()
