"""The helpers that every other test relies on must be able to fail."""

from math import inf, nan

import pytest
import torch

import ascend_ragged
from support.accuracy import Expected, assert_accurate


def compare(actual, expected, dtype):
    values = torch.tensor([expected], dtype=torch.float64)
    assert_accurate(torch.tensor([actual], dtype=dtype), Expected(values, values.abs()), dtype)


@pytest.mark.parametrize(
    ("dtype", "expected", "near", "far"),
    [
        (torch.float32, 1e-15, 1.000019e-15, 1.000021e-15),
        (torch.float32, 1e-30, 0, 1e-19),
        (torch.float32, 0, 0, 1e-30),
        (torch.float32, nan, nan, 0),
        (torch.float32, 1, 1, nan),
        (torch.float32, inf, inf, -inf),
        (torch.float16, 1.5, 1.5 + 2**-10, 1.5 + 2**-9),
        (torch.float16, 2**-20, 2**-20 + 2**-24, 2**-20 + 2**-23),
        (torch.bfloat16, 0.25, 0.25 + 2**-9, 0.25 + 2**-8),
    ],
)
def test_accuracy_limits(dtype, expected, near, far):
    compare(near, expected, dtype)
    with pytest.raises(AssertionError):
        compare(far, expected, dtype)


@pytest.mark.backends("portable", "cpu")  # In a full run, cpu also follows earlier portable tests.
def test_backend_runs_the_code_that_it_names(backend):
    with torch.profiler.profile() as profiler:
        ascend_ragged.graph_softmax(torch.zeros(2), torch.tensor([0, 0]))
    native = any(event.name.startswith("ascend_ragged_native::") for event in profiler.events())
    assert native == (backend.kind == "cpu")


def test_put_keeps_the_layout(backend):
    view = torch.randn(6, 8)[1::2, 3:].t()
    placed = backend.put(view)
    assert (placed.stride(), placed.storage_offset()) == (view.stride(), view.storage_offset())
    assert torch.equal(placed.cpu(), view)
