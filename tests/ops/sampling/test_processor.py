"""The division in `LogitsFilter`, and its derivatives."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

from ascend_ragged import LogitsFilter, filter_logits
from support.accuracy import FLOAT_TYPES
from support.backends import same_bits
from support.model import only_our_kernels

from . import cases
from .verify import Batch, run

pytestmark = pytest.mark.one_core_count


def process(scores, **settings):
    return LogitsFilter(**settings)(None, scores)


@pytest.mark.every_simd_level
@pytest.mark.backends("cpu", "portable", "model")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("temperature", [0.7, 1.3, 1e-25])
def test_the_quotients_have_the_bits_of_a_plain_division(temperature, dtype, backend):
    logits = cases.masked(2, 4500).to(dtype)
    logits[:, 0] = -0.0
    assert same_bits(run(backend, process, logits, temperature=temperature), logits / temperature)


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
@pytest.mark.parametrize(("kind", "vocabulary"), [(cases.special_values, 4500), (cases.normal, 70)])
def test_each_row_is_divided_by_its_own_temperature(kind, vocabulary, dtype, backend):
    logits, settings = kind(12, vocabulary).to(dtype), cases.mixed_settings(12)
    settings["temperature"][[1, 7, 9]] = torch.tensor([1e-39, 0.3, -1])
    settings["temperature"][10] = 0.6
    filtered = run(backend, filter_logits, logits, **settings, keep_ties=True)
    Batch(logits, **settings).assert_divided(run(backend, process, logits, **settings), filtered)


@pytest.mark.backends("model")
def test_no_built_in_operator_divides(backend):
    logits = backend.put(torch.randn(2, 5000).bfloat16())
    with only_our_kernels():
        process(logits, temperature=0.7, top_p=0.9)


@pytest.mark.backends("cpu", "portable")
def test_derivatives(backend):
    x = torch.randn(3, 6, dtype=torch.float64, requires_grad=True)
    assert gradcheck(lambda x: process(x, temperature=0.7, top_k=4).exp(), x, check_forward_ad=True)
    assert gradgradcheck(lambda x: process(x, temperature=0.7, top_k=4).exp(), x)

    # Temperatures are used in float32, which is too coarse for gradcheck.
    def derivatives(scores):
        t = torch.tensor([0.5, 1, 2], dtype=torch.float64, requires_grad=True)
        first = torch.autograd.grad(scores(t).exp().sum(), (x, t), create_graph=True)
        return first + torch.autograd.grad(sum(g.square().sum() for g in first), (x, t))

    dropped = filter_logits(x, top_k=4).isinf()
    expected = derivatives(lambda t: (x / t[:, None]).masked_fill(dropped, -torch.inf))
    found = derivatives(lambda t: process(x, temperature=t, top_k=4))
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-6)
