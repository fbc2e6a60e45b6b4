from dataclasses import replace

import pytest
import torch

from ascend_ragged import edge_aggregate, edge_dot
from support.accuracy import assert_accurate
from support.errors import assert_raises_exactly

from . import oracle
from .problem import Problem

pytestmark = pytest.mark.one_core_count

W, Q, V = torch.zeros(3, 2), torch.zeros(6, 2, 4), torch.zeros(5, 2, 4)
IDS = torch.tensor([0, 1, 1])
GOOD = {
    edge_aggregate: {"weight": W, "value": V, "src_index": IDS, "dst_index": IDS, "num_nodes": 6},
    edge_dot: {"query": Q, "key": V, "src_index": IDS, "dst_index": IDS},
}
FLOATS = "expected float32, float16, bfloat16 or float64"
INTEGERS = "expected int32 or int64"
NEEDS_A_NODE = "is 0, expected 1 or more for 3 edges"


def for_both(*rows):
    return [(op, *row) for op in GOOD for row in rows]


# Each row spoils one argument. Its message goes on from that argument's name.
BAD_TYPES = [
    (edge_aggregate, "weight", W.long(), f" has dtype int64, {FLOATS}"),
    (edge_aggregate, "value", V.bool(), f" has dtype bool, {FLOATS}"),
    (edge_dot, "query", Q.int(), f" has dtype int32, {FLOATS}"),
    (edge_dot, "key", V.byte(), f" has dtype uint8, {FLOATS}"),
    *for_both(
        ("src_index", IDS.float(), f" has dtype float32, {INTEGERS}"),
        ("dst_index", IDS.short(), f" has dtype int16, {INTEGERS}"),
    ),
]
BAD_SIZES = [
    (edge_aggregate, "weight", W[:2], " has shape [2, 2], expected [3, 2], that is [E, H]"),
    (edge_aggregate, "weight", W[:, :1], " has shape [3, 1], expected [3, 2], that is [E, H]"),
    (edge_aggregate, "weight", W[0, 0], " has shape [], expected [3, 2], that is [E, H]"),
    (edge_aggregate, "value", V[:, 0], " has shape [5, 4], expected [nodes, H, D]"),
    (edge_aggregate, "value", V[:0], f".size(0) {NEEDS_A_NODE}"),
    (edge_aggregate, "num_nodes", 0, f" {NEEDS_A_NODE}"),
    (edge_aggregate, "num_nodes", -1, " is -1, expected 0 or more"),
    (edge_aggregate, "num_nodes", 2**57, f" is {2**57}, expected a result that int64 can index"),
    (edge_dot, "query", Q[None], " has shape [1, 6, 2, 4], expected [nodes, H, D]"),
    (edge_dot, "query", Q[:0], f".size(0) {NEEDS_A_NODE}"),
    (edge_dot, "key", V[0, 0, 0], " has shape [], expected [nodes, H, D]"),
    (edge_dot, "key", V[:, :1], " has shape [5, 1, 4], expected [nodes, 2, 4] like query"),
    (edge_dot, "key", V[..., :3], " has shape [5, 2, 3], expected [nodes, 2, 4] like query"),
    (edge_dot, "key", V[:0], f".size(0) {NEEDS_A_NODE}"),
    *for_both(
        ("src_index", IDS[None], " has shape [1, 3], expected one dimension"),
        ("dst_index", IDS[0], " has shape [], expected one dimension"),
        ("dst_index", IDS[:2], " has shape [2], expected [3] like src_index"),
    ),
]


def call_with(op, backend, **changes):
    args = [backend.put(arg) for arg in (GOOD[op] | changes).values()]
    return lambda: op(*args)


@pytest.mark.parametrize(
    ("error", "op", "name", "bad", "message"),
    [(TypeError, *row) for row in BAD_TYPES] + [(ValueError, *row) for row in BAD_SIZES],
)
def test_bad_argument(error, op, name, bad, message, backend):
    call = call_with(op, backend, **{name: bad})
    assert_raises_exactly(error, f"{op.__name__}: {name}{message}", call)


@pytest.mark.backends("model", "npu", "cuda")
@pytest.mark.parametrize(
    ("op", "name", "like"),
    [
        *((edge_aggregate, name, "value") for name in ("weight", "src_index", "dst_index")),
        (edge_dot, "key", "query"),
        (edge_dot, "src_index", "key"),
        (edge_dot, "dst_index", "key"),
    ],
)
def test_mixed_devices(op, name, like, backend):
    args = {key: arg if key == name else backend.put(arg) for key, arg in GOOD[op].items()}
    message = f"{op.__name__}: {name} is on cpu, expected {args[like].device} like {like}"
    assert_raises_exactly(ValueError, message, lambda: op(**args))


@pytest.mark.backends("model", "npu")
def test_npu_limits(backend):
    for op, good in GOOD.items():
        for name in list(good)[:2]:
            with pytest.raises(TypeError, match=f"{op.__name__}: {name} has dtype float64, exp"):
                call_with(op, backend, **{name: good[name].double()})()
    assert_raises_exactly(
        ValueError,
        f"edge_aggregate: num_nodes is {2**30 + 1}, expected at most 2^30 on an NPU",
        call_with(edge_aggregate, backend, num_nodes=2**30 + 1),
    )
    assert_raises_exactly(
        ValueError,
        f"edge_aggregate: value has shape [5, 2, {2**29}], "
        "expected rows of under 2^30 elements on an NPU",
        call_with(edge_aggregate, backend, value=V[..., :1].expand(5, 2, 2**29)),
    )


def bad_ids(count):
    """The last two would pass if cut to 32 bits."""
    narrow = [(bad, torch.int32) for bad in (-1, count, 2**31 - 1)]
    return narrow + [(bad, torch.int64) for bad in (-1, count, 2**32 + 1, -(2**63))]


@pytest.mark.parametrize(
    ("op", "name", "bound", "count"),
    [
        (edge_aggregate, "src_index", "value.size(0)", 5),
        (edge_aggregate, "dst_index", "num_nodes", 6),
        (edge_dot, "src_index", "key.size(0)", 5),
        (edge_dot, "dst_index", "query.size(0)", 6),
    ],
)
def test_bad_id_raises(op, name, bound, count, checked):
    for bad, dtype in bad_ids(count):
        call = call_with(op, checked, **{name: torch.tensor([0, bad, bad], dtype=dtype)})
        message = f"{op.__name__}: {name}[1] is {bad}, expected a value in [0, {bound} = {count})"
        assert_raises_exactly(IndexError, message, call)


def test_checking_accepts_good_ids(checked):
    Problem.random().verify_with_gradients(checked)


@pytest.mark.backends("portable", "model", "npu", "cuda")
@pytest.mark.parametrize("side", ["src", "dst"])
@pytest.mark.parametrize("where", ["unsorted", "sorted", "everywhere"])
def test_bad_id_spoils_its_own_edges_results_or_else_all(where, side, unchecked):
    edges, nodes = 600, 150
    for bad, dtype in bad_ids(nodes):
        good = Problem.random(edges, nodes, nodes).with_ids(dtype, dtype)
        at = torch.tensor([0, 127, 128, 300, edges - 1])
        if where == "sorted":  # The ids stay in order with the bad ones among them.
            good, at = good.with_sorted_targets(), torch.tensor([0, 1] if bad < 0 else [598, 599])
        elif where == "everywhere":
            at = torch.arange(edges)
        spoiled = replace(good, **{side: getattr(good, side).index_fill(0, at, bad)})
        out, dots = spoiled.results(unchecked)

        expected = oracle.aggregate(
            good.weight.index_fill(0, at, torch.nan), *good.aggregate_args[1:]
        )
        if side == "dst":
            expected.values.fill_(torch.nan)
        assert_accurate(out, expected, torch.float32)
        good.dot.values[at] = torch.nan
        assert_accurate(dots, good.dot, torch.float32)
