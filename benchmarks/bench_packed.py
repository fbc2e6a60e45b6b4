"""The packed-sequence operators beside the PyTorch calls that they replace."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from harness import Call, Settings, Table, milliseconds, race, verdict
from torch import Tensor

import ascend_ragged


@dataclass(frozen=True)
class Contest:
    ours: Call
    peer: Call
    # The size of a copy that moves as many bytes.
    copy_bytes: int
    tolerance: float = 0.0


def _draw(shape: Sequence[int], dtype: torch.dtype, seed: int = 1) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def _lengths(count: int, least: int, most: int) -> Tensor:
    return torch.randint(least, most + 1, (count,), generator=torch.Generator().manual_seed(0))


def _softmax(lengths: list[int], heads: int, *, gradient: bool) -> Contest:
    sizes = [heads * length * length for length in lengths]

    def blocks(flat: Tensor) -> list[Tensor]:
        return [b.view(heads, n, n) for b, n in zip(flat.split(sizes), lengths, strict=True)]

    x = _draw([sum(sizes)], torch.float16)
    if gradient:
        y, g = ascend_ragged.fast_softmax(x, lengths, heads), _draw(x.shape, x.dtype, seed=2)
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
        lambda: [call() for call in calls][-1].view(-1),
        x.nbytes * (3 if gradient else 2) // 2,
        tolerance=2e-3,
    )


def _repeat(shape: list[int], multiples: list[int]) -> Contest:
    x = _draw(shape, torch.float16)
    ours = partial(ascend_ragged.repeat, x, multiples)
    return Contest(ours, partial(x.repeat, multiples), (x.nbytes + ours().nbytes) // 2)


def _padding(*, restore: bool) -> Contest:
    batch, seqlen, width = 16, 512, 1024
    hidden = _draw([batch, seqlen, width], torch.bfloat16)
    mask = torch.arange(seqlen) < _lengths(batch, 32, seqlen)[:, None]
    tokens, indices, *_ = ascend_ragged.unpad_input(hidden, mask)
    if restore:
        return Contest(
            partial(ascend_ragged.pad_input, tokens, indices, batch, seqlen),
            lambda: (
                tokens.new_zeros(batch * seqlen, width)
                .index_copy_(0, indices, tokens)
                .view_as(hidden)
            ),
            (tokens.nbytes + hidden.nbytes) // 2,
        )
    # The peer is given the indices, which we find from the mask.
    return Contest(
        lambda: ascend_ragged.unpad_input(hidden, mask)[0],
        partial(hidden.flatten(0, 1).index_select, 0, indices),
        tokens.nbytes,
    )


def _rows() -> Iterator[tuple[str, Callable[[], Contest], float]]:
    short, long = _lengths(32, 16, 127).tolist(), [903, 1692, 719, 140, 401, 823]
    yield "fast_softmax, short", partial(_softmax, short, 12, gradient=False), 2.5
    yield "fast_softmax_grad, short", partial(_softmax, short, 12, gradient=True), 3
    yield "fast_softmax, long", partial(_softmax, long, 8, gradient=False), 2.5
    yield "fast_softmax_grad, long", partial(_softmax, long, 8, gradient=True), 2
    yield "repeat [1024,1,32,1]", partial(_repeat, [1024, 1, 32, 1], [1, 1, 1, 2]), 3
    yield "repeat [256,2,1,1,128]", partial(_repeat, [256, 2, 1, 1, 128], [1, 1, 1, 16, 1]), 1
    yield "repeat [29,3,21,15]", partial(_repeat, [29, 3, 21, 15], [46, 1, 13, 1, 1]), 1
    yield "unpad_input", partial(_padding, restore=False), 1.2
    yield "pad_input", partial(_padding, restore=True), 1.5


def run(settings: Settings) -> None:
    table = Table(
        "Packed sequences, half types",
        ["Workload", "Ours", "PyTorch", "Speed-up", "Target", "/ copy"],
    )
    for name, prepare, target in _rows():
        if not settings.wants_row(name):
            continue
        contest = prepare()
        timing = race(
            contest.ours,
            {"PyTorch": contest.peer},
            copy_bytes=contest.copy_bytes,
            tolerance=contest.tolerance,
            seconds=settings.seconds,
        )
        table.add(
            name,
            milliseconds(timing.ours),
            milliseconds(timing.peers["PyTorch"]),
            f"{timing.speedup:.2f}x",
            verdict(timing.speedup, target),
            f"{timing.ours / timing.copy:.1f}",
        )
