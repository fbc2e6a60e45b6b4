import pytest
import torch

from ascend_ragged import LogitsFilter, filter_logits, sample, topp_sample
from support.compiling import compiled, not_on_torch_2_7, opcheck, quick_inductor

from . import cases
from .verify import Batch, assert_selected, running_sums

pytestmark = [pytest.mark.one_core_count, pytest.mark.usefixtures("fresh_compiler")]

ops = torch.ops.ascend_ragged


def sample_calls():
    """Of the operators that draw, which have no record."""
    steps, settings = torch.arange(3), (0.7, 5, 1.0, 0.01, None, None, torch.rand(3))
    return {
        "sample": ((torch.randn(9, 3).t(), *settings), {"seeds": steps, "offsets": steps + 1}),
        "_glibc_uniform": (([4, 5], 3), {}),
        "topp_sample": ((running_sums(3, 9), torch.rand(3, 1), torch.rand(3)), {}),
    }


@pytest.mark.backends("cpu", "portable")
@pytest.mark.parametrize("name", sample_calls())
def test_opcheck(name, backend):
    opcheck(getattr(ops, name).default, *sample_calls()[name], backend)


def test_one_graph_serves_every_shape(backend):
    def step(logits, sums, top_p, uniform, settings):
        tokens = sample(logits, uniform=uniform, **settings)
        return filter_logits(logits, **settings), tokens, topp_sample(sums, top_p, uniform)

    function, counter = compiled(step)
    for shape in ((3, 40), (12, 7), (2, 4200)):
        batch = Batch(torch.randn(shape), **cases.mixed_settings(shape[0]))
        others = running_sums(*shape), torch.rand(shape[0], 1), batch.uniform
        settings = {name: backend.put(values) for name, values in batch.settings.items()}
        logits, g = backend.put(batch.logits).requires_grad_(), torch.randn(shape)
        filtered, tokens, selected = function(logits, *map(backend.put, others), settings)
        batch.assert_filtered(filtered)
        batch.assert_drawn(tokens)
        assert_selected(selected, *others)
        filtered.backward(backend.put(g))
        assert torch.equal(logits.grad.cpu(), g * filtered.cpu().isfinite())
    assert counter.frame_count == 1


@pytest.mark.backends("cpu")
def test_numbers_that_change_between_calls(backend):
    def step(logits, sums, steps, top_k, top_p):
        return (
            LogitsFilter(temperature=0.5, top_k=top_k, top_p=top_p)(steps, logits),
            sample(logits, top_k=top_k, top_p=top_p, seeds=steps, offsets=steps),
            topp_sample(sums, sums[:, -1:], rand_seed=[5]),
        )

    function, _ = compiled(step)
    for rows, top_k, top_p in ((3, 20, 0.9), (5, 6, 0.4)):
        arguments = torch.randn(rows, 50), running_sums(rows, 50), torch.arange(rows), top_k, top_p
        torch.testing.assert_close(function(*arguments), step(*arguments), rtol=0, atol=0)


def assert_fresh_draws(backend, compiler, training):
    def twice(logits, sums, top_p):
        tokens = [sample(logits), sample(logits)]
        tokens += [topp_sample(sums, top_p)[0], topp_sample(sums, top_p)[0]]
        return filter_logits(logits), tokens

    def draws():
        return [tuple(tokens.flatten().tolist()) for tokens in function(logits, sums, top_p)[1]]

    logits = backend.put(torch.zeros(8, 1000)).requires_grad_(training)
    sums = backend.put(torch.arange(1.0, 1001).repeat(8, 1))
    top_p = backend.put(torch.tensor([[2000.0]]))
    function = torch.compile(twice, backend=compiler, fullgraph=True)
    torch.manual_seed(1)
    first = draws()
    assert len({*first, *draws()}) == 8
    torch.manual_seed(1)
    assert draws() == first


@pytest.mark.backends("cpu", "model", "npu")
@pytest.mark.parametrize("training", [False, True])
def test_draws_are_neither_frozen_nor_merged(training, backend):
    assert_fresh_draws(backend, "aot_eager", training)


@pytest.mark.backends("cpu")
def test_draws_in_a_training_graph_under_inductor(backend):
    with quick_inductor():
        assert_fresh_draws(backend, "inductor", training=True)


@pytest.mark.backends("cpu")
@not_on_torch_2_7
def test_a_new_temperature_does_not_recompile(backend):
    def step(logits, uniform, temperature, top_p):
        return sample(logits, temperature=temperature, top_p=top_p, uniform=uniform)

    function, tensors = compiled(step)[0], (torch.randn(3, 50), torch.rand(3))
    with torch._dynamo.config.patch(error_on_recompile=True):
        for settings in ((0.5, 0.9), (0.7, 0.8), (0.9, 0.3), (1.3, 0.55)):
            assert torch.equal(function(*tensors, *settings), step(*tensors, *settings))
