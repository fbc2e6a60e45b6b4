"""Seeded calls that are large enough for the CPU kernels to share among threads.

The thread count decides where shares meet, and how their totals are merged.
"""

import random

import pytest
import torch

from ascend_ragged import edge_aggregate, graph_reduce, graph_softmax, group_index
from ops.edges.problem import Problem as EdgeProblem
from ops.group_softmax import cases
from ops.group_softmax.verify import BY_INDEX, BY_PTR, Problem
from ops.padding.verify import verify_pad_input, verify_unpad_input
from ops.reduce import verify as reductions
from ops.repeat.verify import verify_sum_repeats
from support.accuracy import FLOAT_TYPES, INDEX_TYPES
from support.backends import same_bits, with_threads
from support.bits import random_bits
from support.layouts import LAYOUTS

pytestmark = [pytest.mark.backends("cpu"), pytest.mark.every_simd_level]

THREADS = (2, 3, 4, 7, 16)


@pytest.fixture
def choose(seed):
    torch.default_generator.manual_seed(seed)
    choose = random.Random(seed).choice
    with with_threads(choose(THREADS)):
        yield choose


@pytest.mark.parametrize("order", ["random", "ptr", "sorted", "one_fall"])
@pytest.mark.parametrize(
    ("seed", "width"), list(enumerate([1, 2, 3, 4, 5, 8, 8, 12, 16, 24, 33, 64, 80]))
)
def test_graph_softmax(width, order, choose, backend):
    edges = 140_000 // width
    index = cases.skewed(edges, choose([1, 3, edges // 100, edges // 4, 3 * edges]))()
    if order != "random":
        index = index.sort().values
    if order == "one_fall":
        index[choose(range(1, edges))] = choose([0, int(index[-1]) + 1])
    values = choose([cases.normal, cases.normal, cases.special, cases.levels_far_apart])
    src = values(index, (edges, width)).to(choose(FLOAT_TYPES))
    layout = choose([torch.clone] * 4 + list(LAYOUTS))
    problem = Problem(layout(src), index)
    problem.verify(backend, BY_PTR if order == "ptr" else BY_INDEX, choose(INDEX_TYPES))
    problem.verify_log(backend, BY_PTR if order == "ptr" else BY_INDEX)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_hubs_give_the_same_bits_alone_on_a_thread_as_shared(mode, backend):
    sizes = torch.tensor([300] * 30 + [3000])
    index, x = torch.repeat_interleave(sizes), torch.randn(12_000, 2, 80)
    weights, sources = x[..., 0], torch.arange(12_000)
    results = []
    for threads in (2, 16):  # With 16, the small hubs are too few to get a thread each.
        with with_threads(threads), mode():
            messages = edge_aggregate(weights, x, sources, index, 31)
            results.append((graph_softmax(x, index), graph_reduce(x, index, 31, "sum"), messages))
    assert all(map(same_bits, *results))
    expected = torch.stack(
        [rows.sum(0) for rows in (weights[..., None] * x.double()).split([*sizes])]
    )
    torch.testing.assert_close(messages.double(), expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("order", ["random", "ptr", "sorted"])
@pytest.mark.parametrize(("seed", "width"), list(enumerate([1, 1, 3, 8, 8, 12, 33, 64, 300])))
def test_reductions(width, order, choose, backend):
    rows = 140_000 // width
    groups = choose([1, 3, rows // 100, rows // 4, 3 * rows])
    index = cases.skewed(rows, groups)()
    index = index if order == "random" else index.sort().values
    src = (choose([1, 60]) * torch.randn(rows, width)).to(choose(FLOAT_TYPES))
    for how in reductions.REDUCTIONS:
        reductions.verify(backend, src, index, groups, how, by_ptr=order == "ptr")


@pytest.mark.parametrize("threads", [1, 2, 24])
@pytest.mark.parametrize("groups", [7, 5000, 300_000])
def test_sorting_on_many_threads(groups, threads, backend):
    """With many threads, the other operators sort too."""
    index = cases.hubs(400_000, groups + 78)()
    with with_threads(threads):
        order, ptr = group_index(index, groups + 78)
        for ids in (index, index * 2**33):
            Problem(torch.randn(len(index), 2), ids).verify(backend, BY_INDEX)
        reductions.verify(backend, torch.randn(len(index), 2), index, groups + 78, "max")
        EdgeProblem.on(index, groups + 78, 700, 1, 1, torch.randn).verify(backend)
        verify_pad_input(backend, random_bits((len(index), 1), torch.int16), index, 1, groups + 78)
    assert torch.equal(order, index.argsort(stable=True))
    assert torch.equal(ptr.diff(), index.bincount(minlength=groups + 78))


@pytest.mark.parametrize(
    ("seed", "edges", "nodes", "width", "dtype"),
    [
        pytest.param(0, 34_000, 6000, 64, torch.float32, id="streamed_rows"),
        pytest.param(1, 34_000, 6000, 128, torch.bfloat16, id="streamed_half_rows"),
        pytest.param(2, 90_000, 20_000, 8, torch.float32, id="table_beyond_the_near_cache"),
        pytest.param(3, 200_000, 80_000, 8, torch.float32, id="table_beyond_the_far_cache"),
    ],
)
def test_graph_softmax_beyond_the_caches(edges, nodes, width, dtype, choose, backend):
    index = cases.hubs(edges, nodes)()
    Problem(torch.randn(edges, width).to(dtype), index).verify(backend, BY_INDEX)


@pytest.mark.parametrize(("seed", "fall"), list(enumerate([1, 100_001, 299_999, 300_000, 555_555])))
def test_fall_inside_a_giant_group(fall, choose, backend):
    index = torch.ones(600_000, dtype=torch.int64)
    index[fall] = 0
    Problem(torch.randn(600_000), index).verify(backend, BY_INDEX)


@pytest.mark.parametrize(
    ("seed", "row"),
    list(enumerate([(1, 1), (1, 1), (2, 1), (1, 3), (2, 2), (3, 2), (8, 1), (3, 3)])),
)
def test_edge_operators(row, choose, backend):
    nodes = choose([2, 900, 30_000])
    problem = EdgeProblem.on(cases.skewed(50_000, nodes)(), nodes, 700, *row, torch.randn)
    problem.to(choose(FLOAT_TYPES)).with_ids(choose(INDEX_TYPES), choose(INDEX_TYPES)).verify(
        backend
    )


@pytest.mark.parametrize(("seed", "ids"), list(enumerate([cases.skewed, cases.hubs])))
def test_edges_sorted_by_several_threads(ids, choose, backend):
    EdgeProblem.on(ids(200_000, 5000)(), 5000, 700, 1, 9, torch.randn).verify(backend)


@pytest.mark.parametrize("copies", [2, 4, 5, 131, 5000])
@pytest.mark.parametrize(("seed", "run"), list(enumerate([1, 3, 16, 17, 1100])))
def test_gradient_of_repeat(run, copies, choose, backend):
    outer_copies = choose([1, 2]) if run * copies < 200_000 else 1
    shape, multiples = (
        (200_000 // (run * copies) + 1, run),
        (outer_copies, min(copies, 10**6 // run)),
    )
    verify_sum_repeats(backend, shape, multiples, choose(FLOAT_TYPES))


@pytest.mark.parametrize(("seed", "seqlen"), list(enumerate([3, 64, 500, 9000, 70_000])))
def test_padding(seqlen, choose, backend):
    batch = 140_000 // seqlen
    mask = torch.arange(seqlen) >= torch.randint(seqlen // 2 + 2, (batch, 1))
    mask[::2] &= torch.rand(seqlen) < 0.9
    hidden = random_bits((batch, seqlen, choose([1, 3, 20])), torch.int16)
    verify_unpad_input(backend, hidden, mask)
    verify_pad_input(backend, hidden[mask], mask.flatten().nonzero()[:, 0], batch, seqlen)
