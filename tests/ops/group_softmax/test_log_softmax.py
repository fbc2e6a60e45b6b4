"""The log-softmax's derivatives. Its values are tested on the softmax's case table."""

import pytest
import torch
from torch.autograd import forward_ad

import npu_model
from support.accuracy import HALF_TYPES, Expected, assert_accurate

from . import oracle

pytestmark = pytest.mark.one_core_count


@pytest.mark.backends("cpu", "portable")
def test_derivatives_to_second_order(form, backend):
    groups = form.groups(form.random_index(9, 4))
    x = torch.randn(9, 2, dtype=torch.float64, requires_grad=True)

    def log_softmax(x):
        return form.log_softmax(x, groups)

    assert torch.autograd.gradcheck(log_softmax, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(log_softmax, x, check_fwd_over_rev=True)


def test_is_right_where_the_softmax_underflows(form, backend):
    x = backend.put(torch.tensor([0.0, -110.0])).requires_grad_()
    y = form.log_softmax(x, backend.put(form.groups(torch.tensor([0, 0]))))
    y[1].backward()
    assert (y.tolist(), x.grad.tolist()) == ([0, -110], [-1, 1])


@pytest.mark.parametrize("dtype", HALF_TYPES)
def test_half_derivatives_are_those_of_the_unrounded_result(dtype, form, backend):
    x, index = torch.randn(5000).to(dtype), torch.zeros(5000, dtype=torch.int64)
    pull = torch.zeros_like(x).index_fill(0, index[:1], -4096)
    exact, groups = oracle.log_softmax(x, index).values, backend.put(form.groups(index))
    leaf = backend.put(x).requires_grad_()
    with forward_ad.dual_level():
        dual = form.log_softmax(forward_ad.make_dual(leaf, backend.put(pull)), groups)
        y, tangent = forward_ad.unpack_dual(dual)
    y.backward(backend.put(pull))
    assert_accurate(leaf.grad, oracle.log_softmax_grad(index, exact, pull), dtype)
    pushed = pull.double() - (exact.exp() * pull).sum()
    assert_accurate(tangent, Expected(pushed, pushed.abs()), dtype)


@pytest.mark.backends("model")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_training_needs_no_sync(dtype, form, backend):
    x = backend.put(torch.randn(900, 8).to(dtype)).requires_grad_()
    groups = backend.put(form.groups(form.random_index(900, 70)))
    with npu_model.record() as record:
        form.log_softmax(x, groups).backward(x)
    assert record.host_syncs == 0
    assert sum("partition" in launch.name for launch in record.kernels) <= 1
