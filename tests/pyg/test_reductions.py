"""`scatter` and `segment` beside PyG's, alone and inside its layers."""

import pytest
import torch
import torch_geometric.utils
from torch.profiler import profile
from torch_geometric import Index, nn
from torch_geometric.utils import scatter, segment

import npu_model
from ascend_ragged import pyg
from support.errors import assert_raises_exactly

from .compare import NODES, Calls, assert_same, edges, features, outcome, randomised
from .test_softmax import PTR, SHUFFLED, TRANSFORMS

OURS = ["sum", "mean", "max", "min"]
NOTHING = torch.nn.Identity()


def assert_like(theirs, ours, src, *args, operator):
    calls = Calls()
    actual = outcome(NOTHING, src, *args, call=ours, watch=calls)
    assert_same(actual, outcome(NOTHING, src, *args, call=theirs))
    assert actual[0].is_contiguous()
    assert calls.ours == ({operator} if operator else set())


@pytest.mark.parametrize("reduce", [*OURS, "add", "amax", "amin", "mul", "any"])
@pytest.mark.parametrize(("shape", "dim"), [((7,), 0), ((7,), -1), ((7, 3), -2), ((2, 7, 3), 1)])
def test_scatter(shape, dim, reduce):
    operator = None if reduce in ("mul", "any") else "graph_reduce"
    for index, size in ((SHUFFLED, None), (SHUFFLED, 6), (Index(SHUFFLED), torch.tensor(5))):
        assert_like(
            scatter, pyg.scatter, features(*shape), index, dim, size, reduce, operator=operator
        )


@pytest.mark.parametrize("reduce", OURS)
@pytest.mark.parametrize(
    "ptr", [PTR, PTR.int(), PTR[1:], PTR[:-1]], ids=["whole", "int32", "late", "early"]
)
def test_segment(ptr, reduce, monkeypatch):
    monkeypatch.setattr(torch_geometric.typing, "WITH_TORCH_SCATTER", False)
    assert_like(segment, pyg.segment, features(7, 2, 3), ptr, reduce, operator="segment_reduce")


@pytest.mark.one_core_count
@pytest.mark.parametrize(("reduce", "sign"), [("max", 1), ("min", -1)])
def test_ties_get_the_true_gradient(reduce, sign, backend):
    """PyG's scatter loses some at 0, and its segment multiplies a negative one."""
    src = backend.put(sign * torch.tensor([0.0, -1, 0, 0, 2, 2])).requires_grad_()
    index, ptr = torch.tensor([0, 0, 1, 1, 2, 2]), torch.tensor([0, 2, 4, 6])
    for function, groups in ((pyg.scatter, index), (pyg.segment, ptr)):
        out = function(src, backend.put(groups), reduce=reduce)
        (gradient,) = torch.autograd.grad(-out.sum(), src)
        assert gradient.tolist() == [-1, 0, -0.5, -0.5, -0.5, -0.5]


@pytest.mark.one_core_count
@pytest.mark.parametrize("reduce", OURS)
def test_rows_outside_ptr_reach_no_gradient(reduce, backend):
    src, ptr = features(9, 3, dtype=torch.float32), torch.tensor([2, 4, 4, 7])
    expected = outcome(NOTHING, src, ptr, reduce, call=pyg.segment)
    spoilt = src.detach().clone()
    spoilt[[0, 1, 7, 8]] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    placed = backend.put(spoilt).requires_grad_(), backend.put(ptr)
    assert_same(outcome(NOTHING, *placed, reduce, call=pyg.segment), expected, 1e-6)
    assert not expected[1][[0, 1, 7, 8]].any()


def test_rows_outside_ptr_are_not_reduced_on_the_cpu():
    with profile(record_shapes=True) as profiler:
        pyg.segment(torch.ones(100, 2), torch.tensor([10, 20, 30]))
    reductions = (event for event in profiler.events() if event.name.endswith("segment_reduce"))
    assert {event.input_shapes[0][0] for event in reductions} == {20}


@pytest.mark.one_core_count
@pytest.mark.parametrize(
    ("ptr", "at", "least"), [([0, 5], 1, 0), ([-1, 2], 0, 0), ([1, 3, 2, 3], 2, 3), ([2, 1], 1, 2)]
)
def test_a_bad_boundary_is_named_as_the_caller_gave_it(ptr, at, least, checked):
    assert_raises_exactly(
        ValueError,
        f"segment: ptr[{at}] is {ptr[at]}, expected a value in [{least}, len(src) = 3]",
        lambda: pyg.segment(checked.put(torch.ones(3)), checked.put(torch.tensor(ptr))),
    )


@pytest.mark.parametrize("reduce", OURS)
def test_integers_infinities_and_no_rows(reduce):
    infinite = torch.tensor([1, -torch.inf, 2, torch.inf, -torch.inf, 0, 3])
    for src, index in (
        (SHUFFLED * 3, SHUFFLED),
        (infinite, SHUFFLED),
        (torch.empty(0, 2), SHUFFLED[:0]),
    ):
        assert_same(pyg.scatter(src, index, reduce=reduce), scatter(src, index, reduce=reduce))
    assert_same(pyg.segment(infinite, PTR, reduce), segment(infinite, PTR, reduce))


@pytest.mark.parametrize(
    "arguments", [{"reduce": "logsumexp"}, {"dim": 1}, {"index": SHUFFLED[None]}], ids=str
)
def test_refuses_in_pygs_words(arguments):
    messages = []
    for function in (scatter, pyg.scatter):
        with pytest.raises(ValueError, match="argument") as caught:
            function(**{"src": features(7), "index": SHUFFLED} | arguments)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("reduce", OURS)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms(transform, reduce):
    x, apply = features(7, 2).detach().round() + 0.5, TRANSFORMS[transform]
    expected = apply(lambda src: scatter(src, SHUFFLED, 0, 5, reduce), x)
    assert_same(apply(lambda src: pyg.scatter(src, SHUFFLED, 0, 5, reduce), x), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "capture",
    [
        lambda f, *args: torch.jit.script(f),
        lambda f, *args: torch.jit.trace(f, args),
        lambda f, *args: torch.compile(f, backend="aot_eager", fullgraph=True, dynamic=True),
    ],
    ids=["script", "trace", "compile"],
)
def test_captured_calls_follow_other_sizes(capture, fresh_compiler):
    def both(src, index, ptr):
        return pyg.scatter(src, index, 0, src.size(0), "max").sum(0) + pyg.segment(
            src, ptr, "min"
        ).sum(0)

    captured = capture(both, features(4, 2), torch.tensor([1, 0, 1, 1]), torch.tensor([0, 1, 4]))
    args = features(7, 2), SHUFFLED, PTR
    assert_same(outcome(NOTHING, *args, call=captured), outcome(NOTHING, *args, call=both))


def test_the_result_may_be_changed_in_place():
    src = features(7, 2)
    pyg.scatter(src, SHUFFLED).add_(pyg.segment(src, PTR, "mean").mul_(2)).sum().backward()
    assert_same(src.grad[:, 0], 1 + 2 / torch.tensor([3, 3, 3, 1, 3, 3, 3]).double())


class Pooling(torch.nn.Module):
    def forward(self, x, batch):
        pools = nn.global_add_pool, nn.global_mean_pool, nn.global_max_pool
        return [pool(x, batch, 4) for pool in pools]


def _mlp(width):
    return torch.nn.Sequential(torch.nn.Linear(width, 4), torch.nn.Tanh())


LAYERS = {
    "SAGEConv": lambda: nn.SAGEConv(4, 3, aggr="max"),
    "EdgeConv": lambda: nn.EdgeConv(_mlp(8)),
    "PNAConv": lambda: nn.PNAConv(
        4,
        4,
        ["sum", "mean", "min", "max", "std"],
        ["identity", "amplification"],
        torch.tensor([1, 3, 4, 1]),
    ),
    "GINConv": lambda: nn.GINConv(_mlp(4)),
    "AttentionalAggregation": lambda: nn.AttentionalAggregation(torch.nn.Linear(4, 1)),
    "Pooling": Pooling,
}


@pytest.mark.one_core_count
@pytest.mark.backends("cpu", "model")
@pytest.mark.parametrize("name", LAYERS)
def test_layers_agree_and_never_call_scatter_reduce(name, backend):
    layer, x = randomised(LAYERS[name]()), features(NODES, 4, dtype=torch.float32)
    groups = edges() if name.endswith("Conv") else torch.arange(NODES) // 3
    expected = outcome(layer, x, groups)
    with pyg.patch(), profile() as profiler:
        actual = outcome(
            layer.to(backend.device), backend.put(x).requires_grad_(), backend.put(groups)
        )
    assert_same(actual, expected, 1e-4)
    names = {event.name for event in profiler.events()}
    assert "ascend_ragged::graph_reduce" in names
    assert not any("scatter_reduce" in name for name in names)


@pytest.mark.one_core_count
@pytest.mark.backends("model")
def test_a_max_aggregation_does_not_sync(backend):
    layer = nn.SAGEConv(4, 3, aggr="max").to("npu")
    x, index = backend.put(torch.randn(NODES, 4)).requires_grad_(), backend.put(edges())
    with pyg.patch(), npu_model.record() as record:
        layer(x, index).sum().backward()
    assert record.host_syncs == 0


def test_patch_reaches_both_and_gives_them_back():
    holders = torch_geometric.utils, nn.aggr.base
    with pyg.patch():
        assert {f.__module__ for m in holders for f in (m.scatter, m.segment)} == {
            pyg.scatter.__module__
        }
    assert all((m.scatter, m.segment) == (scatter, segment) for m in holders)
