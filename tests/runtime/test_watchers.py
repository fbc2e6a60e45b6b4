"""A Python function skips the dispatcher only while nothing is there to see the call."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ascend_ragged import graph_softmax

OP = torch.ops.ascend_ragged.graph_softmax.default
INDEX = torch.tensor([1, 0, 1])


@pytest.fixture(params=[False, True], ids=["plain", "requires_grad"])
def src(request):
    src = torch.randn(3, 2, requires_grad=request.param)
    graph_softmax(src, INDEX)  # Whatever a first call remembers must not hide the second.
    return src


@pytest.mark.parametrize(
    ("base", "hook"),
    [(TorchFunctionMode, "__torch_function__"), (TorchDispatchMode, "__torch_dispatch__")],
)
def test_a_mode_sees_the_operator(base, hook, src):
    seen = []

    def note(self, function, types, args=(), kwargs=None):
        seen.append(function)
        return function(*args, **kwargs or {})

    with type("Mode", (base,), {hook: note})():
        graph_softmax(src, INDEX)
    assert seen.count(OP) == 1


def test_a_subclass_gets_its_type_back(src):
    class Marked(torch.Tensor):
        pass

    assert type(graph_softmax(src, INDEX.as_subclass(Marked))) is Marked


def test_the_profiler_sees_the_operator(src):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        graph_softmax(src, INDEX)
    assert "ascend_ragged::graph_softmax" in {event.name for event in profile.events()}


def test_inference_mode_records_nothing_even_with_gradients_enabled(src):
    with torch.inference_mode(), torch.enable_grad():
        assert not graph_softmax(src, INDEX).requires_grad


def test_a_lazily_negated_view_is_resolved(src):
    assert torch.equal(graph_softmax(torch._neg_view(src), INDEX), graph_softmax(-src, INDEX))
