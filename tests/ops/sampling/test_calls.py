"""Exact answers, layouts, gradients and the manners of `filter_logits` and `sample`."""

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck

from ascend_ragged import filter_logits, sample, topp_sample
from support.accuracy import FLOAT_TYPES
from support.backends import deterministic_with_threads, same_bits
from support.layouts import LAYOUTS
from support.model import only_our_kernels

from . import cases
from .verify import Batch, run, running_sums, verify_topp_sample

pytestmark = pytest.mark.one_core_count

INF, NAN = torch.inf, torch.nan


def kept_tokens(backend, logits, **settings):
    filtered = run(backend, filter_logits, logits, **settings)
    return [row.isfinite().nonzero().flatten().tolist() for row in filtered]


def draws(backend, row, uniform, **settings):
    logits, uniform = row.repeat(len(uniform), 1), torch.as_tensor(uniform, dtype=torch.float32)
    return run(backend, sample, logits, uniform=uniform, **settings).tolist()


def test_the_crossing_token_is_kept(backend):
    row, grid = torch.tensor([0.5, 0.375, 0.125]).log(), (torch.arange(70) + 0.5) / 70
    assert draws(backend, row, grid, top_p=0.75) == [0] * 40 + [1] * 30


def test_the_nucleus_is_never_empty(backend):
    row = torch.tensor([0.125, 0.625, 0.25]).log()
    assert draws(backend, row, [0, 0.1, 0.5, 0.9, 1], top_p=0.0) == [1] * 5


@pytest.mark.parametrize("settings", [{"top_p": 0.5}, {"top_k": 2}], ids=str)
@pytest.mark.parametrize("rows", [1, 8])
def test_ties_do_not_depend_on_the_batch(rows, settings, backend):
    assert kept_tokens(backend, torch.zeros(rows, 4), **settings) == [[0, 1]] * rows
    for u, token in ((0, 0), (0.49, 0), (0.5, 1), (1, 1)):
        assert draws(backend, torch.zeros(4), [u] * rows, **settings) == [token] * rows


@pytest.mark.parametrize("vocabulary", [4, 9000])
def test_keep_ties_and_min_p_first(vocabulary, backend):
    logits = torch.zeros(1, vocabulary)
    logits[0, :4] = torch.tensor([0.2, 0.5, 0.2, 0.1])
    logits, settings = logits.log(), {"top_p": 0.75, "min_p": 0.3}
    assert kept_tokens(backend, logits, top_k=2) == [[0, 1]]
    assert kept_tokens(backend, logits, top_k=2, keep_ties=True) == [[0, 1, 2]]
    assert kept_tokens(backend, logits, **settings) == [[0, 1, 2]]
    assert kept_tokens(backend, logits, **settings, min_p_first=True) == [[0, 1]]  # 0.7 / 0.9


@pytest.mark.every_simd_level
def test_equal_logits_are_counted_exactly(backend):
    row = torch.full((16_384,), 1.5)
    assert kept_tokens(backend, row[None], top_p=0.75) == [list(range(12_288))]
    assert draws(backend, row, [0, 0.25, 1], top_p=0.5) == [0, 2048, 8191]


def test_a_row_without_an_answer_leaves_the_others_alone(backend):
    logits = torch.tensor([[NAN, NAN], [-INF, 0], [0, INF], [-INF, -INF]])
    assert run(backend, sample, logits).tolist() == [-1, 1, -1, -1]
    expected = torch.tensor([[NAN, NAN], [-INF, 0], [NAN, NAN], [-INF, -INF]])
    filtered = run(backend, filter_logits, logits, top_p=0.5)
    torch.testing.assert_close(filtered, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.every_simd_level
@pytest.mark.parametrize("vocabulary", [20, 9000])
@pytest.mark.parametrize("absent", [-INF, -1e4])
def test_u_of_0_and_1_give_the_first_and_last_token_with_mass(absent, vocabulary, backend):
    row, last = torch.full((vocabulary,), absent), vocabulary - 3
    row[[3, 9, last]] = torch.tensor([-30.0, 0, -30])
    assert draws(backend, row, [0, 1]) == [3, last]
    assert draws(backend, row, [0, 1], top_k=2) == [3, 9]


@pytest.mark.parametrize("vocabulary", [50, 4200])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, vocabulary, backend):
    settings = {name: layout(values) for name, values in cases.mixed_settings(4).items()}
    Batch(layout(torch.randn(4, vocabulary)), layout(torch.rand(4)), **settings).verify(backend)


def test_expanded_inputs(backend):
    Batch(torch.randn(1, 90).expand(5, -1), top_p=torch.tensor(0.7).expand(5)).verify(backend)
    Batch(torch.randn(5, 1).expand(-1, 90), top_k=9).verify(backend)


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_settings_as_columns_of_any_type(dtype, backend):
    settings = {
        name: (values.to(dtype) if values.is_floating_point() else values.int())[:, None]
        for name, values in cases.mixed_settings(12).items()
    }
    Batch(torch.randn(12, 90), torch.rand(12, 1), **settings).verify(backend)


def test_numbers_and_tensors_together(backend):
    top_k = torch.tensor([0, 5, 2**32 + 1, 2**63 - 1])
    Batch(torch.randn(4, 90), temperature=2, top_k=top_k, top_p=0.9).verify(backend)


def test_no_rows(backend):
    Batch(torch.empty(0, 5), top_p=torch.empty(0)).verify(backend)
    none = torch.empty(0, dtype=torch.int64)
    assert run(backend, sample, torch.empty(0, 5), seeds=none, offsets=none).shape == (0,)


@pytest.mark.backends("cpu")
@pytest.mark.parametrize("shape", [(1, 70_000), (24, 3000)], ids=str)
def test_the_same_bits_at_any_thread_count(shape, backend):
    logits, uniform, results = cases.flat(*shape).float(), torch.rand(shape[0]), []
    for threads in (1, 2, 5):
        with deterministic_with_threads(threads):
            tokens = sample(logits, top_p=0.9, uniform=uniform)
            results.append((filter_logits(logits, top_p=0.9), tokens))
    assert all(all(map(same_bits, results[0], other)) for other in results[1:])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_autocast_changes_nothing(dtype, backend):
    with torch.autocast(backend.device, torch.bfloat16):
        Batch(torch.randn(3, 200).to(dtype), top_p=0.8).verify(backend)
        top_p = torch.rand(3, 1).to(dtype)
        verify_topp_sample(backend, running_sums(3, 200, dtype), top_p, torch.rand(3))


@pytest.mark.backends("model")
@pytest.mark.parametrize("vocabulary", [100, 5000])
def test_no_sync_and_only_our_kernels(vocabulary, backend):
    logits, sums = backend.put(torch.randn(3, vocabulary)), backend.put(running_sums(3, vocabulary))
    settings = {name: backend.put(values) for name, values in cases.mixed_settings(3).items()}
    steps, top_p = backend.put(torch.arange(3)), backend.put(torch.rand(3, 1))
    for call in (
        lambda: filter_logits(logits, **settings),
        lambda: sample(logits, top_p=0.9),
        lambda: sample(logits, **settings, seeds=steps, offsets=steps),
        lambda: sample(
            logits, top_k=[1, 5, 0], top_p=[1, 0.9, 0.5], seeds=[7, 8, 9], offsets=steps
        ),
        lambda: sample(logits, temperature=[1, 0.5, 2], uniform=[0.1, 0.2, 0.3]),
        lambda: topp_sample(sums, top_p),
    ):
        with only_our_kernels():
            call()


@pytest.mark.backends("model")
@pytest.mark.one_core_count
def test_a_greedy_call_launches_no_search(backend):
    logits = backend.put(cases.normal(2, 9000).float())
    with only_our_kernels() as record:
        sample(logits, temperature=0)
    assert record.launches == 3


@pytest.mark.backends("model")
@pytest.mark.one_core_count
def test_a_small_top_k_reads_the_row_once(backend):
    logits = backend.put(cases.normal(1, 50_000).float())
    with only_our_kernels() as record:
        sample(logits, top_k=20, top_p=0.8)
    assert record.gm_bytes < 1.1 * logits.nbytes


@pytest.mark.backends("model")
@pytest.mark.one_core_count
def test_a_mass_of_ties_is_not_listed(backend):
    logits = backend.put(cases.two_values(1, 150_000).bfloat16())
    with only_our_kernels() as record:
        sample(logits, top_p=0.9)
    assert record.gm_bytes < 5 * logits.nbytes


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_kept_logits_pass_their_gradient_on(dtype, backend):
    batch = Batch(cases.masked(4, 30).to(dtype), top_k=3)
    logits, g = backend.put(batch.logits).requires_grad_(), torch.randn(30, 4).to(dtype).t()
    filtered = filter_logits(logits, top_k=3)
    batch.assert_filtered(filtered)
    filtered.backward(backend.put(g))
    assert torch.equal(logits.grad.cpu(), g * filtered.cpu().isfinite())
    assert not sample(logits).requires_grad


@pytest.mark.backends("cpu", "portable")
def test_higher_derivatives_and_transforms(backend):
    def probabilities(logits):
        return filter_logits(logits, top_p=0.7).softmax(-1)

    x = torch.randn(2, 6, dtype=torch.float64, requires_grad=True)
    assert gradcheck(probabilities, x, check_forward_ad=True)
    assert gradgradcheck(probabilities, x)
    expected = torch.autograd.functional.jacobian(probabilities, x)
    torch.testing.assert_close(torch.func.jacrev(probabilities)(x), expected)
    torch.testing.assert_close(torch.func.jacfwd(probabilities)(x), expected)
    torch.testing.assert_close(torch.vmap(probabilities)(x[:, None])[:, 0], probabilities(x))
    with forward_ad.dual_level():
        y = filter_logits(forward_ad.make_dual(x, torch.ones_like(x)), top_k=2)
        assert torch.equal(forward_ad.unpack_dual(y).tangent, y.isfinite().double())
