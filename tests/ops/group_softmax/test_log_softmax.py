"""The log-softmax's derivatives. Its values are tested on the softmax's case table."""

import pytest
import torch

import npu_model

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


@pytest.mark.backends("model")
def test_training_needs_no_sync(form, backend):
    x = backend.put(torch.randn(900, 8)).requires_grad_()
    groups = backend.put(form.groups(form.random_index(900, 70)))
    with npu_model.record() as record:
        form.log_softmax(x, groups).backward(x)
    assert record.host_syncs == 0
    assert sum("partition" in launch.name for launch in record.kernels) <= 1
