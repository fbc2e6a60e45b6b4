"""Derivatives, bad input, determinism, and what a call costs on the model."""

from math import inf, nan

import pytest
import torch
from torch.autograd import forward_ad

from ascend_ragged import graph_reduce, segment_reduce
from support.accuracy import HALF_TYPES, Expected, assert_accurate
from support.backends import deterministic_with_threads, same_bits
from support.errors import assert_raises_exactly
from support.model import only_our_kernels

from .verify import REDUCTIONS, reducer

pytestmark = pytest.mark.one_core_count
each_reduction = pytest.mark.parametrize("how", REDUCTIONS)
each_form = pytest.mark.parametrize("by_ptr", [False, True], ids=["index", "ptr"])


def ids(rows, groups, by_ptr):
    index = torch.randint(groups, (rows,))
    return index.sort().values if by_ptr else index


@each_form
@each_reduction
@pytest.mark.backends("cpu", "portable")
def test_derivatives_to_second_order(how, by_ptr, backend):
    x = torch.randn(9, 2, dtype=torch.float64, requires_grad=True)
    reduce = reducer(by_ptr, ids(9, 3, by_ptr), 4, how)

    def finite(x):
        return reduce(x).clamp(min=-100)

    assert torch.autograd.gradcheck(finite, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(finite, x, check_fwd_over_rev=True)
    torch.testing.assert_close(
        torch.func.jacrev(finite)(x), torch.autograd.functional.jacobian(finite, x)
    )


@each_reduction
@pytest.mark.backends("model")
def test_second_derivatives_on_the_model(how, backend):
    index, x = ids(300, 20, False), torch.randn(300, 3)

    def second(put):
        leaf = put(x).requires_grad_()
        loss = reducer(False, index, 20, how, put)(leaf).square().sum()
        (first,) = torch.autograd.grad(loss, leaf, create_graph=True)
        return torch.autograd.grad(first.square().sum(), leaf)[0].cpu()

    torch.testing.assert_close(second(backend.put), second(torch.clone), rtol=1e-4, atol=1e-4)


def test_ties_share_the_gradient_equally_at_0_too(backend):
    x = backend.put(torch.tensor([0.0, -1.0, 0.0, 0.0, -inf, -inf])).requires_grad_()
    graph_reduce(x, backend.put(torch.tensor([0, 0, 0, 1, 2, 2])), 3, "max").backward(
        torch.ones_like(x[:3])
    )
    assert x.grad.tolist() == [0.5, 0, 0.5, 1, 0.5, 0.5]


@pytest.mark.parametrize("how", ["max", "min"])
def test_the_names_in_stored_programs_still_run(how, backend):
    x, index = backend.put(torch.zeros(2)).requires_grad_(), backend.put(torch.tensor([0, 0]))
    torch.ops.ascend_ragged.graph_reduce(x, index, 1, f"{how}_into_zeros").sum().backward()
    assert x.grad.tolist() == [0.5, 0.5]


@each_form
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_impossible_states_have_no_derivative(dtype, by_ptr, backend):
    inner = reducer(by_ptr, torch.tensor([0, 0, 1, 1, 1]), 2, "logsumexp", backend.put)
    outer = reducer(by_ptr, torch.tensor([0, 0]), 1, "logsumexp", backend.put)
    x, change = (
        backend.put(torch.tensor(values, dtype=dtype))
        for values in ([-inf, -inf, 2, 2, -inf], [nan, inf, 1, 0, nan])
    )

    def total(x):
        return outer(inner(x)).sum()

    leaf = x.clone().requires_grad_()
    (first,) = torch.autograd.grad(total(leaf), leaf, create_graph=True)
    (second,) = torch.autograd.grad(first, leaf, change)
    with forward_ad.dual_level():
        value = total(forward_ad.make_dual(leaf, change))
        pushed = forward_ad.unpack_dual(value).tangent
        over = forward_ad.unpack_dual(torch.autograd.grad(value, leaf)[0]).tangent
    transformed = torch.func.jvp(torch.func.grad(total), (x,), (change,))
    slope, curve = [0, 0, 0.5, 0.5, 0], [0, 0, 0.25, -0.25, 0]
    found = (first, second, over, *transformed)
    for actual, expected in zip(found, (slope, curve, curve, slope, curve), strict=True):
        assert actual.tolist() == pytest.approx(expected, rel=1e-5, abs=0)
    assert pushed.item() == pytest.approx(0.5)
    (poisoned,) = torch.autograd.grad(inner(leaf), leaf, torch.full_like(x[:2], nan))
    assert poisoned.cpu()[[0, 1, 4]].tolist() == [0, 0, 0]


@pytest.mark.parametrize("dtype", HALF_TYPES)
def test_the_rounding_of_logsumexp_does_not_reach_its_gradient(dtype, backend):
    x, index = (20 + torch.randn(5000)).to(dtype), torch.zeros(5000, dtype=torch.int64)
    leaf = backend.put(x).requires_grad_()
    (graph_reduce(leaf, backend.put(index), 1, "logsumexp") * 4096).sum().backward()
    expected = 4096 * x.double().softmax(0)
    assert_accurate(leaf.grad, Expected(expected, expected), dtype)


@each_reduction
@pytest.mark.backends("cpu")
def test_threads_change_no_bit_in_deterministic_mode(how, backend):
    index, x = (torch.rand(300_000) ** 6 * 9000).long(), torch.randn(300_000, 3, requires_grad=True)
    for by_ptr in (False, True):
        results = []
        for threads in (1, 3, 16):
            with deterministic_with_threads(threads):
                out = reducer(by_ptr, index.sort().values if by_ptr else index, 9000, how)(x)
                results.append(torch.cat([out, *torch.autograd.grad(out, x, out)]))
        assert all(same_bits(results[0], other) for other in results[1:])


@each_form
@each_reduction
@pytest.mark.backends("model")
def test_training_runs_our_kernels_alone(how, by_ptr, backend):
    x = backend.put(torch.randn(900, 8).half()).requires_grad_()
    reduce = reducer(by_ptr, ids(900, 70, by_ptr), 70, how, backend.put)
    with only_our_kernels():
        out = reduce(x)
        torch.autograd.grad(out, x, out)


def test_unknown_reduction(backend):
    src, index = backend.put(torch.ones(2)), backend.put(torch.tensor([0, 2]))
    message = "reduce is 'mul', expected 'sum', 'mean', 'max', 'min' or 'logsumexp'"
    assert_raises_exactly(
        ValueError, f"graph_reduce: {message}", lambda: graph_reduce(src, index, 3, "mul")
    )
    assert_raises_exactly(
        ValueError, f"segment_reduce: {message}", lambda: segment_reduce(src, index, "mul")
    )


def test_a_bad_id_is_named(checked):
    src, index = checked.put(torch.ones(2)), checked.put(torch.tensor([0, 3]))
    message = "graph_reduce: index[1] is 3, expected a value in [0, num_nodes = 3)"
    assert_raises_exactly(IndexError, message, lambda: graph_reduce(src, index, 3, "sum"))


@each_reduction
@pytest.mark.backends("portable", "model", "npu", "cuda")
def test_bad_values_make_every_result_nan(how, unchecked):
    for index in ([0, 3, 1], [0, 1, 3], [-1, 0, 1]):
        assert (
            unchecked.run(graph_reduce, torch.ones(3, 2), torch.tensor(index), 3, how).isnan().all()
        )
    for rows, ptr in ((3, [1, 3]), (3, [0, 2]), (3, [0, 2, 1, 3]), (0, [0, 1])):
        assert (
            unchecked.run(segment_reduce, torch.ones(rows, 2), torch.tensor(ptr), how).isnan().all()
        )
