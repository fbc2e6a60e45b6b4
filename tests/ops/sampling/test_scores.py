"""What `token_logprobs` promises beyond the values in its case table."""

from math import inf, nan

import pytest
import torch
from torch.profiler import ProfilerActivity, profile
from torch.testing import assert_close

import npu_model
from ascend_ragged import sample_with_logprobs, token_logprobs
from support.backends import never_raise_on_bad_values, same_bits, with_threads
from support.compiling import compiled
from support.errors import assert_raises_exactly
from support.model import only_our_kernels

pytestmark = pytest.mark.one_core_count

SLICES = {
    "all but the last step": lambda x: x[:, :, :-1],
    "three strides": lambda x: x[:, 1:, 1:],
    "a padded vocabulary": lambda x: x[..., :-5],
    "transposed": lambda x: x.transpose(0, 2),
    "expanded": lambda x: x[:1].expand(3, -1, -1, -1),
}


def with_gradient(logits, tokens, **options):
    leaf = logits.detach().requires_grad_()
    results = token_logprobs(leaf, tokens, return_entropy=True, **options)
    return *results, *torch.autograd.grad(results, leaf, [torch.ones_like(r) for r in results])


def in_plain_torch(logits, tokens, temperature, return_entropy=True):
    masked = logits == -inf
    logs = (logits.masked_fill(masked, 0) / temperature[..., None]).masked_fill(masked, -inf)
    logs = logs.log_softmax(-1)
    picked = logs.gather(-1, tokens.clamp(min=0)[..., None])[..., 0]
    entropy = -(logs.exp() * logs.masked_fill(masked, 0)).sum(-1)
    return picked * (tokens >= 0), entropy * (tokens >= 0)


@pytest.mark.parametrize("name", SLICES)
def test_a_slice_is_read_where_it_lies(name, backend):
    logits = SLICES[name](backend.put(torch.randn(2, 3, 4, 600).bfloat16()))
    tokens = backend.put(torch.randint(500, logits.shape[:-1]))
    expected = with_gradient(logits.contiguous(), tokens)
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as profiler:
        actual = with_gradient(logits, tokens)
    assert all(map(same_bits, actual, expected))
    copied = [event.input_shapes[0] for event in profiler.events() if event.name == "aten::copy_"]
    if backend.kind != "portable":
        assert all(torch.Size(shape).numel() < logits.numel() / 10 for shape in copied)


@pytest.mark.backends("model")
def test_one_read_forward_and_a_read_and_a_write_backward(backend):
    logits = backend.put(torch.randn(1, 151_936).bfloat16())
    tokens = backend.put(torch.tensor([7]))
    with only_our_kernels() as record:
        with_gradient(logits, tokens, temperature=0.7)
    assert record.gm_bytes < 3.1 * logits.nbytes
    assert min(record.kernels[0].blocks, record.kernels[-1].blocks) > 8


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_row_is_the_same_in_any_batch(dtype, backend):
    logits, tokens = (2 * torch.randn(5, 50_003)).to(dtype), torch.randint(50_003, (5,))

    def results(rows):
        found = with_gradient(backend.put(logits[rows]), backend.put(tokens[rows]), temperature=0.7)
        return [result.cpu() for result in found]

    expected = results(list(range(5)))
    for rows, threads, cores in (([3], 3, 48), ([4, 0], 1, 7), ([2, 1], 2, 1)):
        if backend.kind == "model":
            npu_model.enable(cores=cores)
        with with_threads(threads):
            for actual, whole in zip(results(rows), expected, strict=True):
                assert same_bits(actual, whole[rows])


@pytest.mark.parametrize("with_entropy", [False, True])
def test_first_and_second_derivatives(with_entropy, backend):
    logits, temperature = torch.randn(2, 3, 9), 0.5 + torch.rand(2, 3)
    tokens = torch.tensor([[0, 8, -100], [3, 3, 5]])
    logits[0, 1, 4] = -inf

    def derivatives(function, put):
        x, t = leaves = [put(each).requires_grad_() for each in (logits, temperature)]
        results = function(x, put(tokens), temperature=t, return_entropy=with_entropy)
        results = results if isinstance(results, tuple) else (results,)
        loss = sum(result.sin().sum() for result in results[: 1 + with_entropy])
        by_kernels = torch.autograd.grad(loss, leaves, retain_graph=True)
        first = torch.autograd.grad(loss, leaves, create_graph=True)
        second = torch.autograd.grad(sum(each.square().sum() for each in first), leaves)
        return [each.cpu().float() for each in (*by_kernels, *first, *second)]

    expected = derivatives(in_plain_torch, lambda t: t.double() if t.is_floating_point() else t)
    assert_close(derivatives(token_logprobs, backend.put), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.backends("cpu")
def test_forward_mode_and_vmap(backend):
    logits, tokens, t = torch.randn(3, 9), torch.tensor([1, -100, 8]), torch.tensor([0.5, 1, 2])

    def ours(logits, tokens, temperature):
        return token_logprobs(logits, tokens, temperature=temperature, return_entropy=True)

    actual, expected = (
        torch.func.jacfwd(f, (0, 2))(logits, tokens, t) for f in (ours, in_plain_torch)
    )
    assert_close(actual, expected)
    assert_close(torch.vmap(ours)(logits, tokens, t), in_plain_torch(logits, tokens, t))


@pytest.mark.parametrize("create_graph", [False, True])
def test_what_takes_no_part_reaches_no_gradient(create_graph, backend):
    """The first row is ignored, the second is left out of the loss, and the third is sound."""
    logits = backend.put(torch.tensor([[nan, inf], [1, nan], [1, 2]])).requires_grad_()
    temperature = backend.put(torch.tensor([nan, 1, 1])).requires_grad_()
    tokens = backend.put(torch.tensor([-100, 0, 0]))
    results = token_logprobs(logits, tokens, temperature=temperature, return_entropy=True)
    grads = [backend.put(torch.tensor([inf, 0, 1]))] * 2
    for found in torch.autograd.grad(
        results, (logits, temperature), grads, create_graph=create_graph
    ):
        assert not found.cpu()[:2].any() and found.cpu()[2].abs().min() > 0


def test_the_results_may_be_changed_in_place(backend):
    logits, tokens = torch.randn(3, 9), backend.put(torch.tensor([1, 2, 3]))

    def gradients(double):
        leaves = [backend.put(t).requires_grad_() for t in (logits, torch.ones(3))]
        results = token_logprobs(leaves[0], tokens, temperature=leaves[1], return_entropy=True)
        return [t.cpu() for t in torch.autograd.grad(sum(map(double, results)).sum(), leaves)]

    assert_close(gradients(lambda t: t.mul_(2)), gradients(lambda t: t * 2))


BAD_VALUES = [
    *(
        (
            [1, token],
            [1.0, 1.0],
            IndexError,
            f"tokens[1] is {token}, expected a value in [0, 9) or -100",
        )
        for token in (9, -1, 2**32)
    ),
    *(
        (
            [1, 1],
            [1.0, value],
            ValueError,
            f"temperature[1] is {value}, expected a positive number in float32's normal range",
        )
        for value in (0.0, -1.0, nan, inf)
    ),
]


@pytest.mark.parametrize(("tokens", "temperature", "error", "message"), BAD_VALUES)
def test_a_bad_value(tokens, temperature, error, message, backend, monkeypatch):
    logits = backend.put(torch.randn(2, 9))
    tokens, temperature = (backend.put(torch.tensor(t)) for t in (tokens, temperature))
    if backend.kind != "cpu":
        never_raise_on_bad_values(monkeypatch)
        actual = [t.cpu() for t in with_gradient(logits, tokens, temperature=temperature)]
        alone = with_gradient(logits[:1], tokens[:1], temperature=temperature[:1])
        assert all(same_bits(a[:1], b) for a, b in zip(actual, alone, strict=True))
        assert actual[0][1].isnan() and actual[1][1].isnan()
        monkeypatch.setenv("ASCEND_RAGGED_CHECK", "1")
    with pytest.raises(error) as raised:
        token_logprobs(logits, tokens, temperature=temperature)
    assert str(raised.value) == f"token_logprobs: {message}"


@pytest.mark.parametrize(
    ("shape", "rows", "temperature", "message"),
    [
        ((2, 0), (2,), 1, "logits has shape [2, 0], expected [..., V] with V of 1 or more"),
        ((2, 9), (2, 1), 1, "tokens has shape [2, 1], expected [2], a value for each row"),
        (
            (2, 9),
            (2,),
            0,
            "temperature is 0.0, expected a positive number in float32's normal range",
        ),
        (
            (2, 2, 9),
            (2, 2),
            torch.ones(2),
            "temperature has shape [2], expected [2, 2], a value for each row",
        ),
    ],
)
def test_a_bad_shape_or_number(shape, rows, temperature, message, backend):
    logits, tokens = backend.put(torch.zeros(shape)), backend.put(torch.zeros(rows).long())
    assert_raises_exactly(
        ValueError,
        f"token_logprobs: {message}",
        lambda: token_logprobs(logits, tokens, temperature=backend.put(temperature)),
    )


@pytest.mark.backends("cpu")
def test_a_training_step_compiles_once(backend, fresh_compiler):
    def loss(logits, ids, temperature):
        logprobs, entropy = token_logprobs(
            logits[:, :-1], ids[:, 1:], temperature=temperature, return_entropy=True
        )
        return (logprobs + entropy).sum()

    function, counter = compiled(loss)
    compilations = set()
    for shape, temperature in (((4, 6), 0.7), ((7, 9), 0.8)):
        logits, ids = torch.randn(*shape, 50, requires_grad=True), torch.randint(50, shape)
        assert_close(
            *(torch.autograd.grad(f(logits, ids, temperature), logits) for f in (function, loss))
        )
        compilations.add(counter.frame_count)
    # torch 2.7 compiles again for each new float.
    assert len(compilations) == (2 if torch.__version__ < "2.8" else 1)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "settings",
    [{}, {"temperature": 0}, {"temperature": 0.7, "top_k": 3}, {"temperature": [0, 0.5, -1, 2]}],
    ids=str,
)
def test_the_samplers_kernels_give_its_differentiable_gradient(settings, raw, backend):
    logits = torch.randn(4, 9000)
    logits[3, 5] = nan
    leaves = [backend.put(logits).requires_grad_()]
    if isinstance(settings.get("temperature"), list):
        leaves.append(backend.put(torch.tensor(settings["temperature"])).requires_grad_())
        settings = {"temperature": leaves[1]}
    results = sample_with_logprobs(leaves[0], top_n=5, raw=raw, uniform=0.3, **settings)[1::2]
    grads = [backend.put(torch.randn(result.shape)) for result in results]

    def gradients(**options):
        found = torch.autograd.grad(results, leaves, grads, materialize_grads=True, **options)
        return [each.cpu() for each in found]

    assert_close(gradients(retain_graph=True), gradients(create_graph=True), rtol=2e-5, atol=2e-5)
