"""`aggregate`: special values, layouts, higher derivatives, compilers, bad input and costs."""

import re
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.testing import assert_close

import ascend_ragged as ragged
import npu_model
from support.backends import deterministic_with_threads, same_bits
from support.compiling import compiled
from support.layouts import LAYOUTS
from support.transforms import TRANSFORMS
from support.unused import not_among, spoiled

from .aggregation import CASES, REDUCTIONS, Aggregation
from .test_costs import peak_growth

pytestmark = pytest.mark.one_core_count
each_reduction = pytest.mark.parametrize("reduce", REDUCTIONS)
X, INDEX = torch.tensor([[0.0], [-1.0], [4.0]]), torch.tensor([[0, 1, 2], [1, 1, 2]])


def test_known_answers(backend):
    def column(reduce, **options):
        out = backend.run(lambda *args: ragged.aggregate(*args, reduce, **options), X, INDEX)
        return out.flatten().tolist()

    assert [column(reduce) for reduce in REDUCTIONS] == [
        [0, -1, 4], [0, -0.5, 4], [0, 0, 4], [0, -1, 4]
    ]  # fmt: skip
    assert backend.run(
        lambda x, i: ragged.aggregate(x, i, self_loops=True), X + 2, INDEX
    ).tolist() == [[2], [3], [6]]


def test_mixed_types_are_promoted(backend):
    x, weight = backend.put(X.bfloat16()).requires_grad_(), backend.put(torch.ones(3))
    (out := ragged.aggregate(x, backend.put(INDEX), weight=weight)).sum().backward()
    assert (out.dtype, x.grad.dtype) == (torch.float32, torch.bfloat16)


@each_reduction
def test_nan_stays_in_its_targets_and_column(reduce, backend):
    problem = Aggregation.random(edges=12, reduce=reduce)
    problem.x[source := problem.edge_index[0, 0], 2] = torch.nan
    expected = torch.zeros_like(problem.grad, dtype=torch.bool)
    expected[problem.edge_index[1, problem.edge_index[0] == source], 2] = True
    assert torch.equal(problem.outcome(backend)[0].cpu().isnan(), expected)


@each_reduction
@pytest.mark.parametrize("self_loops", [False, True])
def test_what_takes_no_part_changes_nothing(self_loops, reduce, backend):
    counts = (20, 30) if self_loops else (30, 20)
    clean = Aggregation.random(25, counts, heads=(5,), self_loops=self_loops, reduce=reduce)
    clean.edge_index[:, 3] = 0
    src, dst = torch.cat([clean.edge_index, torch.arange(20 * self_loops).expand(2, -1)], 1)
    dirty = replace(
        clean,
        x=spoiled(clean.x, not_among(src, counts[0])),
        weight=spoiled(clean.weight, (src == dst) & (torch.arange(len(src)) < 25) & self_loops),
        grad=spoiled(clean.grad, not_among(dst, counts[1])),
    )
    assert_close(dirty.outcome(backend), clean.outcome(backend), rtol=0, atol=0)


@pytest.mark.parametrize("reduce", REDUCTIONS[1:3])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout, reduce, backend):
    CASES["everything"](reduce).map(layout).verify(backend)


@each_reduction
@pytest.mark.backends("cpu")
def test_the_same_bits_at_any_thread_count(reduce, backend):
    problem, outcomes = CASES["a hub of targets"](reduce), []
    for threads in (1, 5):
        with deterministic_with_threads(threads):
            outcomes.append(problem.outcome(backend))
    assert all(map(same_bits, *outcomes))


@each_reduction
@pytest.mark.backends("cpu", "portable")
def test_first_second_and_forward_derivatives(reduce, backend):
    problem = Aggregation.random(9, (3, 4), row=(2, 2), heads=(2,), self_loops=True)
    problem, graph = replace(problem, reduce=reduce), ragged.Graph(problem.edge_index, (3, 4))
    leaves = [t.double().requires_grad_() for t in (problem.x, problem.weight)]

    def function(*tensors):
        return problem.call(graph, *tensors)

    assert torch.autograd.gradcheck(function, leaves, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, leaves, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("reduce", REDUCTIONS[:2])
def test_derivatives_of_narrow_rows_with_a_plain_index(reduce):
    problem = Aggregation.random(9, (4, 4), row=(2,), heads=(), reduce=reduce)
    leaves = [t.double().requires_grad_() for t in (problem.x, problem.weight)]
    function = partial(problem.call, problem.edge_index)
    assert torch.autograd.gradcheck(function, leaves, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, leaves)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_torch_func(transform):
    index, x = torch.randint(4, (2, 11)), torch.randn(4, 3).double()
    count = torch.zeros(4, 4).index_put((index[1], index[0]), torch.ones(11), accumulate=True)
    assert_close(
        TRANSFORMS[transform](lambda x: ragged.aggregate(x.sin(), index), x),
        TRANSFORMS[transform](lambda x: count.double() @ x.sin(), x),
    )


@pytest.mark.parametrize(("reduce", "prepared"), [("mean", True), ("max", False)])
@pytest.mark.backends("cpu", "model")
def test_one_compiled_graph_serves_every_size(reduce, prepared, backend, fresh_compiler):
    def problem(edges, nodes):
        return Aggregation.random(edges, (nodes, nodes), heads=(), self_loops=True, reduce=reduce)

    call, _ = compiled(problem(41, 17).call)
    for sizes, stance in (((60, 11), "default"), ((130, 23), "fail_on_recompile")):
        with torch.compiler.set_stance(stance):
            problem(*sizes).verify(backend, prepared, call)


@pytest.mark.parametrize("width", [1, 8])
def test_the_result_index_and_x_of_a_sum_may_change_before_backward(width):
    x = X.repeat(1, width).requires_grad_()
    out = ragged.aggregate(hidden := x.clone(), index := INDEX.clone())
    hidden.zero_()
    index.zero_()
    out.mul_(2).sum().backward()
    assert x.grad.tolist() == [[2] * width] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": X.long()}, "x has dtype int64, expected float32"),
        ({"x": X[0, 0]}, "x has shape [], expected at least one dimension"),
        ({"graph": ragged.Graph(INDEX, 4)}, "graph has 4 sources, expected 3 like the features"),
        ({"reduce": "prod"}, "reduce is 'prod', expected 'sum', 'mean', 'max' or 'min'"),
        ({"weight": torch.ones(3, 2)}, "weight has shape [3, 2], expected [3] or [3, 1]"),
        ({"weight": X[:, 0], "self_loops": True}, "weight has shape [3], expected [6] or [6, 1]"),
        ({"weight": torch.ones(1)}, "weight has shape [1], expected [3] or [3, 1]"),
        ({"weight": torch.ones(3, 1, 1)}, "weight has shape [3, 1, 1], expected [3] or [3, 1]"),
        ({"self_loops": "no"}, "self_loops is 'no', expected True or False"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match="aggregate: " + re.escape(message)):
        ragged.aggregate(**{"x": X, "graph": INDEX} | options)


@pytest.mark.parametrize("row", [0, 1])
def test_an_id_out_of_range_raises(row, checked):
    (index := INDEX.clone())[row, 1] = 3
    with pytest.raises(IndexError, match=re.escape(f"edge_index[{row}][1] is 3, expected")):
        checked.run(ragged.aggregate, X, index)


@each_reduction
@pytest.mark.backends("portable", "model", "npu", "cuda")
@pytest.mark.parametrize(("row", "is_nan"), [(0, [False, True, False]), (1, [True] * 3)])
def test_on_a_device_a_bad_id_shows(row, is_nan, reduce, unchecked):
    (index := INDEX.clone())[row, 1] = 2**32
    assert unchecked.run(ragged.aggregate, X, index, reduce).isnan().flatten().tolist() == is_nan


@pytest.mark.parametrize("reduce", ["sum", "max"])
@pytest.mark.backends("cpu")
def test_memory_does_not_follow_the_edges_features(reduce, backend):
    Aggregation.random(heads=(), reduce=reduce).outcome(backend)  # This imports modules.
    problem = Aggregation.random(
        100_000, row=(1024,), heads=() if reduce == "sum" else None, reduce=reduce
    )
    assert peak_growth(lambda: problem.outcome(backend)) < 100_000 * 1024 * 4 / 10


@each_reduction
@pytest.mark.backends("model")
def test_a_step_with_a_graph_neither_syncs_nor_groups(reduce, backend):
    problem = Aggregation.random(reduce=reduce, self_loops=True)
    graph = ragged.Graph(backend.put(problem.edge_index), (9, 7))
    x, grad = backend.put(problem.x).requires_grad_(), backend.put(problem.grad)
    with npu_model.record() as record:
        problem.call(graph, x).backward(grad)
    assert record.host_syncs == 0
    assert not any("survey" in launch.name for launch in record.kernels)
    assert record.launches <= (4 if reduce == "sum" else 6)


def test_a_mean_does_not_count_a_long_run_of_replaced_loops(backend):
    x = torch.tensor([[1.0], [4.0], [9.0]])
    index = torch.tensor([[1] * 1500 + [2] * 3 + [1] * 700, [1] * 2203])
    out = backend.run(lambda *args: ragged.aggregate(*args, "mean", self_loops=True), x, index)
    assert out.flatten().tolist() == [1, (3 * 9 + 4) / 4, 9]


@pytest.mark.parametrize("bound", [60, 2**31])
@pytest.mark.backends("model")
def test_forged_slots_stay_within_the_tensors(bound, backend):
    """The model refuses any access outside a tensor. Groups rise, or it would stop at a race."""

    def forged(rows, count):
        slots = torch.randint(-bound, bound, (rows, count)).int()
        slots[0] = slots[0].clamp(min=0).sort().values
        slots[-1, ::2] = torch.randint(count, (count // 2,))
        return backend.put(slots), backend.put(torch.zeros(51, dtype=torch.int32))

    ops, x = torch.ops.ascend_ragged_native, backend.put(torch.randn(50, 5))
    graph = None, *forged(3, 950), *forged(3, 950)
    for loops in (False, True):
        weight = backend.put(torch.randn(900 + 50 * loops))
        out = ops._aggregate(x, weight, *graph, loops, "max")
        assert ops._aggregate_grad(x, weight, *graph, loops, "max", x, out).cpu().shape == x.shape
    src, index = backend.put(torch.randn(900, 5)), backend.put(torch.randint(50, (900,)))
    sorting = ops._group(index, 50).cpu()
    records = slice(2176, 2176 + 1800, 2)  # Their keys must fall, and the list follows them.
    sorting[records] = 2**24 - torch.randint(-bound, bound, (900,)).sort().values // 2
    sorting[4096:4995:2] = torch.randint(-bound, bound, (450,)).int()
    for grouping in ((backend.put(sorting), None), forged(3, 950)):
        assert ops._grouped_reduce(src, index, 50, "mean", *grouping).cpu().shape == x.shape
