"""The softmax over packed scores, beside a torch call for each sequence."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import ascend_ragged
from harness import Call, Contest, Race, Settings, draw, run_races, with_backward
from workloads import LONG_LENGTHS, random_lengths


def _softmax(lengths: list[int], heads: int, *, gradient: bool = False) -> Contest:
    sizes = [heads * length * length for length in lengths]

    def blocks(flat: Tensor) -> list[Tensor]:
        return [b.view(heads, n, n) for b, n in zip(flat.split(sizes), lengths, strict=True)]

    x = draw([sum(sizes)], torch.float16)
    if gradient:
        y, g = ascend_ragged.fast_softmax(x, lengths, heads), draw(x.shape, x.dtype, seed=2)
        ours = partial(ascend_ragged.fast_softmax_grad, y, g, lengths, heads)
        calls = [
            partial(torch._softmax_backward_data, g_block, y_block, -1, x.dtype)
            for g_block, y_block in zip(blocks(g), blocks(y), strict=True)
        ]
    else:
        ours = partial(ascend_ragged.fast_softmax, x, lengths, heads)
        calls = [partial(torch.softmax, block, -1) for block in blocks(x)]

    # The peer is spared joining its results. So all are compared here, and the last in the race.
    joined = torch.cat([call().flatten() for call in calls])
    torch.testing.assert_close(ours(), joined, rtol=2e-3, atol=1e-4)
    return Contest(
        lambda: ours()[-sizes[-1] :],
        {"PyTorch": lambda: [call() for call in calls][-1].view(-1)},
        x.nbytes * (3 if gradient else 2) // 2,
        tolerance=2e-3,
    )


def _second_derivative(count: int = 8, length: int = 256, heads: int = 8) -> Contest:
    x, grad = (draw([count * heads * length**2], seed=seed) for seed in (1, 2))
    sums = torch.arange(count + 1) * length

    def twice(softmax: Callable[[Tensor], Tensor]) -> Call:
        def first(x: Tensor) -> Tensor:
            return torch.autograd.grad(softmax(x), x, grad, create_graph=True)[0]

        return with_backward(first, grad, x)

    theirs = twice(lambda x: x.view(-1, length).softmax(1).view(-1))
    ours = twice(lambda x: ascend_ragged.varlen_softmax(x, sums, heads))
    return Contest(ours, {"PyTorch": theirs}, tolerance=1e-4)


def run(settings: Settings) -> None:
    short = random_lengths(32, 16, 127).tolist()
    races = [
        Race("fast_softmax, short", partial(_softmax, short, 12), 2.5),
        Race("fast_softmax_grad, short", partial(_softmax, short, 12, gradient=True), 2.5),
        Race("fast_softmax, long", partial(_softmax, LONG_LENGTHS, 8), 2.5),
        Race("fast_softmax_grad, long", partial(_softmax, LONG_LENGTHS, 8, gradient=True), 1.2),
        Race("varlen_softmax, second derivative, float32", _second_derivative, 1),
    ]
    run_races("Packed softmax: float16", races, settings)
