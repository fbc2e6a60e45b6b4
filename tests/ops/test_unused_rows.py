"""Input that takes no part in a result changes neither it nor a gradient, whatever it holds.

Each case draws a call. It returns a function of one tensor, that tensor, and the part to spoil.
Where a bad group or row spoils its own results by design, the case leaves those out.
"""

from math import inf, nan

import pytest
import torch

import ascend_ragged as ragged

pytestmark = pytest.mark.one_core_count


def number(low, high):
    return int(torch.randint(low, high + 1, ()))


def causal_scores(listed):
    def case(put):
        lengths, heads = [number(0, most) for most in (3, 20, 90)] + [2], number(1, 3)
        blocks = [torch.ones(heads, n, n, dtype=torch.bool).triu(1).flatten() for n in lengths]
        unused, scale = torch.cat(blocks), (1.0, 0.3, -2.0, 0.0)[number(0, 3)]
        given = lengths if listed else put(torch.tensor([0, *lengths]).cumsum(0))
        softmax = ragged.fast_softmax if listed else ragged.varlen_softmax
        return (
            lambda x: softmax(x, given, heads, scale=scale, causal=True),
            torch.randn(unused.shape),
            unused,
        )

    return case


def padding(put):
    mask = torch.rand(number(2, 5), number(2, 40)) < 0.5
    x = torch.randn(*mask.shape, number(1, 20))
    return lambda x: ragged.unpad_input(x, put(mask))[0], x, ~mask


def overwritten_tokens(put):
    indices = torch.randint(12, (number(13, 40),))
    unused = (indices[:, None] == indices).triu(1).any(1)
    x = torch.randn(len(indices), number(1, 20))
    return lambda x: ragged.pad_input(x, put(indices), 3, 4), x, unused


def no_repeats(put):
    x = torch.randn(number(1, 9), number(1, 9))
    return lambda x: ragged.repeat(x, [2, 0]), x, torch.ones(len(x), dtype=torch.bool)


def other_groups(name, *how):
    def case(put):
        index = torch.randint(6, (number(30, 300),))
        groups = [put(index), 6]
        if name.startswith("segment"):
            index = index.sort().values
            groups = [put(torch.searchsorted(index, torch.arange(7)))]
        used = torch.arange(6) % 2 == 0 if how else index % 2 == 0
        x = torch.randn(len(index), number(1, 20))
        return lambda x: getattr(ragged, name)(x, *groups, *how).cpu()[used], x, index % 2 == 1

    return case


def other_requests(function):
    def case(put):
        x = torch.randn(4, (50, 5000)[number(0, 1)])
        return lambda x: function(x).cpu()[::2], x, torch.arange(4) % 2 == 1

    return case


def logprobs(x, raw):
    found = ragged.sample_with_logprobs(x, top_n=2, raw=raw, top_p=0.9, seeds=[1] * 4, offsets=0)
    return torch.column_stack([result.cpu() for result in found])


UNUSED = {
    "fast_softmax": causal_scores(listed=True),
    "varlen_softmax": causal_scores(listed=False),
    "unpad_input": padding,
    "pad_input": overwritten_tokens,
    "repeat": no_repeats,
    "filter_logits": other_requests(lambda x: ragged.filter_logits(x, top_k=20, top_p=0.9)),
    "LogitsFilter": other_requests(lambda x: ragged.LogitsFilter(temperature=0.7)(None, x)),
    "logprobs": other_requests(lambda x: logprobs(x, raw=False)),
    "raw_logprobs": other_requests(lambda x: logprobs(x, raw=True)),
}
# These rows do take part in their own group's results, so their own gradients may be NaN.
ISOLATED = {
    "-".join(call): other_groups(*call)
    for form in ("graph", "segment")
    for call in (
        (f"{form}_softmax",),
        (f"{form}_log_softmax",),
        *((f"{form}_reduce", how) for how in ("sum", "mean", "max", "min", "logsumexp")),
    )
}


def outcome(function, x):
    """The result, its gradient, and the gradient of that."""
    leaf, generator = x.requires_grad_(), torch.Generator().manual_seed(0)
    out = function(leaf).cpu()
    pull = torch.randn(out.shape, generator=generator).to(out.dtype).requires_grad_()
    (first,) = torch.autograd.grad(out, leaf, pull, create_graph=True)
    change = torch.randn(x.shape, generator=generator).to(x.dtype)
    second = torch.autograd.grad(first.cpu(), (leaf, pull), change, materialize_grads=True)
    return [out, second[1]], [first.cpu(), second[0].cpu()]


@pytest.mark.parametrize("name", [*UNUSED, *ISOLATED])
def test_nan_and_infinities_change_nothing(name, backend):
    for dtype in (torch.float32, torch.bfloat16, torch.float32, torch.float16):
        function, x, unused = (UNUSED | ISOLATED)[name](backend.put)
        x = x.to(dtype)
        spoilt = x.clone()
        spoilt[unused] = torch.tensor([nan, inf, -inf], dtype=dtype)[
            torch.randint(3, x[unused].shape)
        ]
        compared = ~unused if name in ISOLATED else ...
        actual, expected = (
            [*results, *(gradient[compared] for gradient in gradients)]
            for results, gradients in (outcome(function, backend.put(t)) for t in (spoilt, x))
        )
        # A CPU kernel may take another route, with other rounding, once it meets such a value.
        torch.testing.assert_close(actual, expected)


def test_dropped_logits_do_not_reach_the_temperature(backend):
    logits = backend.put(torch.tensor([[1.0, 2.0, -inf, -5.0]]))
    temperature = backend.put(torch.tensor([0.5])).requires_grad_()
    ragged.LogitsFilter(temperature=temperature, top_k=2)(None, logits)[0, :2].sum().backward()
    assert temperature.grad.tolist() == [-12]
