from math import nan

import pytest
import torch

from ascend_ragged import graph_softmax, graph_softmax_grad, segment_softmax, segment_softmax_grad
from support.accuracy import INDEX_TYPES, Expected, assert_accurate
from support.errors import assert_raises_exactly

from .verify import BY_INDEX, BY_PTR, Problem

pytestmark = pytest.mark.one_core_count

X, IDS, PTR = torch.zeros(3, 2), torch.tensor([0, 1, 1]), torch.tensor([0, 1, 3])
FLOATS = "expected float32, float16, bfloat16 or float64"
INTEGERS = "expected int32 or int64"
AN_ID_A_ROW = "expected [3], an id for each row"
A_BOUNDARY = "expected one dimension with at least one boundary"
A_DIMENSION = "has shape [], expected at least one dimension"

BAD_TYPES = [
    (graph_softmax, (X.long(), IDS), f"src has dtype int64, {FLOATS}"),
    (graph_softmax, (X, IDS.float()), f"index has dtype float32, {INTEGERS}"),
    (graph_softmax, (X, IDS.short()), f"index has dtype int16, {INTEGERS}"),
    (graph_softmax_grad, (IDS, X.bool(), X), f"softmax_out has dtype bool, {FLOATS}"),
    (graph_softmax_grad, (IDS.byte(), X, X), f"index has dtype uint8, {INTEGERS}"),
    (
        graph_softmax_grad,
        (IDS, X, X.half()),
        "grad_output has dtype float16, expected float32 like softmax_out",
    ),
    (segment_softmax, (X.int(), PTR), f"src has dtype int32, {FLOATS}"),
    (segment_softmax, (X, PTR.bfloat16()), f"ptr has dtype bfloat16, {INTEGERS}"),
    (segment_softmax_grad, (PTR.float(), X, X), f"ptr has dtype float32, {INTEGERS}"),
]
BAD_SIZES = [
    (graph_softmax, (X[0, 0], IDS), f"src {A_DIMENSION}"),
    (graph_softmax, (X, IDS[:2]), f"index has shape [2], {AN_ID_A_ROW}"),
    (graph_softmax, (X, IDS[:, None]), f"index has shape [3, 1], {AN_ID_A_ROW}"),
    (graph_softmax, (X, IDS, -1), "num_nodes is -1, expected 0 or more"),
    (graph_softmax, (X[:0], IDS[:0], -1), "num_nodes is -1, expected 0 or more"),
    (graph_softmax, (X, IDS, 0), "num_nodes is 0, expected 1 or more for 3 edges"),
    (graph_softmax_grad, (IDS[:2], X, X), f"index has shape [2], {AN_ID_A_ROW}"),
    (graph_softmax_grad, (IDS, X, X, -2), "node_num is -2, expected 0 or more"),
    (
        graph_softmax_grad,
        (IDS, X, X[:, :1]),
        "grad_output has shape [3, 1], expected [3, 2] like softmax_out",
    ),
    (segment_softmax, (X, PTR[:0]), f"ptr has shape [0], {A_BOUNDARY}"),
    (segment_softmax, (X, PTR[None]), f"ptr has shape [1, 3], {A_BOUNDARY}"),
    (segment_softmax_grad, (PTR, X[0, 0], X[0, 0]), f"softmax_out {A_DIMENSION}"),
    (
        segment_softmax_grad,
        (PTR, X, X[:2]),
        "grad_output has shape [2, 2], expected [3, 2] like softmax_out",
    ),
]


@pytest.mark.parametrize(
    ("error", "op", "args", "message"),
    [(TypeError, *row) for row in BAD_TYPES] + [(ValueError, *row) for row in BAD_SIZES],
)
def test_bad_argument(error, op, args, message, backend):
    args = [backend.put(arg) for arg in args]
    assert_raises_exactly(error, f"{op.__name__}: {message}", lambda: op(*args))


@pytest.mark.backends("model", "npu", "cuda")
def test_mixed_devices(form, backend):
    x = backend.put(X)
    op = "graph_softmax" if form is BY_INDEX else "segment_softmax"
    message = f"{op}: {form} is on cpu, expected {x.device} like src"
    assert_raises_exactly(ValueError, message, lambda: form.softmax(x, form.groups(IDS)))


@pytest.mark.backends("model", "npu")
def test_npu_refuses_float64(form, backend):
    with pytest.raises(TypeError, match="softmax: src has dtype float64, expected"):
        backend.run(form.softmax, X.double(), form.groups(IDS))


ALL_BUT_NATIVE_CPU = pytest.mark.backends("portable", "model", "npu", "cuda")
BAD_IDS = pytest.mark.parametrize(
    ("bad", "nodes", "index_dtype"),
    [
        *[(bad, 2, torch.int64) for bad in (2, -1, 2**32, 2**63 - 1, -(2**63))],
        *[(bad, 2, torch.int32) for bad in (2, -1, 2**31 - 1)],
        *[(bad, None, torch.int64) for bad in (-1, -(2**32))],
        (-(2**31), None, torch.int32),
        (2**40, 2**40, torch.int64),
    ],
)


@BAD_IDS
@pytest.mark.parametrize(("edges", "at"), [(2, 1), (70_000, 0), (70_000, 69_999)])
def test_bad_id_raises(bad, nodes, index_dtype, edges, at, checked):
    index = (torch.arange(edges) * 2 // edges).to(index_dtype)
    index[at] = bad
    x, index = checked.put(torch.zeros(edges, 2)), checked.put(index)
    for op, args, count in (
        (graph_softmax, (x, index, nodes), "num_nodes"),
        (graph_softmax_grad, (index, x, x, nodes), "node_num"),
    ):
        expected = "0 or more" if nodes is None else f"a value in [0, {count} = {nodes})"
        message = f"{op.__name__}: index[{at}] is {bad}, expected {expected}"
        assert_raises_exactly(IndexError, message, lambda op=op, args=args: op(*args))


@ALL_BUT_NATIVE_CPU
@BAD_IDS
@pytest.mark.parametrize("order", ["sorted", "unsorted"])
def test_bad_id_spoils_only_its_own_edge(bad, nodes, index_dtype, order, unchecked):
    index = (BY_PTR if order == "sorted" else BY_INDEX).random_index(700, 2)
    at = [0, 350, 351, 699] if order == "unsorted" else [0, 1] if bad < 0 else [698, 699]
    index[at] = bad
    problem = Problem(torch.randn(700, 3), index, nodes)
    problem.softmax.values[at] = problem.gradient.values[at] = nan
    problem.verify(unchecked, BY_INDEX, index_dtype)


BAD_BOUNDARIES = [
    ([1, 3], 3, "ptr[0] is 1, expected 0"),
    ([-1, 3], 3, "ptr[0] is -1, expected 0"),
    ([0, 2, 1, 3], 3, "ptr[2] is 1, expected at least ptr[1] = 2"),
    ([0, -5, 3], 3, "ptr[1] is -5, expected at least ptr[0] = 0"),
    ([0, 2**31 - 1, 3], 3, "ptr[2] is 3, expected at least ptr[1] = 2147483647"),
    ([0, 2], 3, "ptr[1] is 2, expected 3, the row count"),
    ([0, 1, 4], 3, "ptr[2] is 4, expected 3, the row count"),
    ([0], 3, "ptr[0] is 0, expected 3, the row count"),
    ([0, 1], 0, "ptr[1] is 1, expected 0, the row count"),
    ([*range(9000), 8998, 9001], 9001, "ptr[9000] is 8998, expected at least ptr[8999] = 8999"),
]
BAD_PTR = pytest.mark.parametrize(
    ("ptr", "rows", "message"),
    [
        *[
            (torch.tensor(ptr, dtype=dtype), rows, message)
            for ptr, rows, message in BAD_BOUNDARIES
            for dtype in INDEX_TYPES
        ],
        (torch.tensor([2**32, 3]), 3, "ptr[0] is 4294967296, expected 0"),
        (torch.tensor([0, 2**32 + 1, 3]), 3, "ptr[2] is 3, expected at least ptr[1] = 4294967297"),
        (torch.tensor([0, 2**32 + 3]), 3, "ptr[1] is 4294967299, expected 3, the row count"),
    ],
)


@BAD_PTR
def test_bad_boundaries_raise(ptr, rows, message, checked):
    x, ptr = checked.put(torch.zeros(rows, 2)), checked.put(ptr)
    assert_raises_exactly(
        ValueError, f"segment_softmax: {message}", lambda: segment_softmax(x, ptr)
    )
    assert_raises_exactly(
        ValueError, f"segment_softmax_grad: {message}", lambda: segment_softmax_grad(ptr, x, x)
    )


@ALL_BUT_NATIVE_CPU
@BAD_PTR
def test_bad_boundaries_spoil_every_result(ptr, rows, message, unchecked):
    x = torch.rand(rows, 2)
    nans = torch.full(x.shape, nan, dtype=torch.float64)
    for result in (
        unchecked.run(segment_softmax, x, ptr),
        unchecked.run(segment_softmax_grad, ptr, x, x),
    ):
        assert_accurate(result, Expected(nans, nans), x.dtype)


def test_checking_accepts_good_values(form, checked):
    Problem(torch.randn(90, 3), form.random_index(90, 11), 11).verify(checked, form)
