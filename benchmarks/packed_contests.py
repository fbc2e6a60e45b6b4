"""The packed-sequence operators, each paired with the PyTorch calls that it replaces."""

from functools import partial

import torch
from harness import Contest, draw
from torch import Tensor

import ascend_ragged


def random_lengths(count: int, least: int, most: int) -> Tensor:
    return torch.randint(least, most + 1, (count,), generator=torch.Generator().manual_seed(0))


def softmax(
    lengths: list[int], heads: int, dtype: torch.dtype = torch.float16, *, gradient: bool = False
) -> Contest:
    sizes = [heads * length * length for length in lengths]

    def blocks(flat: Tensor) -> list[Tensor]:
        return [b.view(heads, n, n) for b, n in zip(flat.split(sizes), lengths, strict=True)]

    x = draw([sum(sizes)], dtype)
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
    slack = 8 if dtype is torch.bfloat16 else 1
    torch.testing.assert_close(ours(), joined, rtol=2e-3 * slack, atol=1e-4 * slack)
    return Contest(
        lambda: ours()[-sizes[-1] :],
        lambda: [call() for call in calls][-1].view(-1),
        x.nbytes * (3 if gradient else 2) // 2,
        tolerance=2e-3 * slack,
    )


def repeat(shape: list[int], multiples: list[int], dtype: torch.dtype = torch.float16) -> Contest:
    x = draw(shape, dtype)
    ours = partial(ascend_ragged.repeat, x, multiples)
    return Contest(ours, partial(x.repeat, multiples), (x.nbytes + ours().nbytes) // 2)


def padding(batch: int, seqlen: int, width: int, *, restore: bool) -> Contest:
    hidden = draw([batch, seqlen, width], torch.bfloat16)
    mask = torch.arange(seqlen) < random_lengths(batch, seqlen // 16, seqlen)[:, None]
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


def repeat_gradient(shape: list[int], multiples: list[int], dtype: torch.dtype) -> Contest:
    x = draw(shape, dtype).requires_grad_()
    ours, theirs = ascend_ragged.repeat(x, multiples), x.repeat(multiples)
    grad = draw(ours.shape, dtype, seed=2)

    def backward(out: Tensor) -> Tensor:
        return torch.autograd.grad(out, x, grad, retain_graph=True)[0]

    return Contest(partial(backward, ours), partial(backward, theirs), grad.nbytes // 2, 0.02)


def unpad(batch: int, seqlen: int) -> Contest:
    """The peer packs the ids alone, with no zeros after them and no offsets."""
    ids = torch.arange(batch * seqlen).view(batch, seqlen)
    lengths = random_lengths(batch, 0, seqlen).int()[:, None]
    kept = int(lengths.sum())
    return Contest(
        lambda: ascend_ragged.unpad(ids, seq_len=lengths)[0][0, :kept],
        lambda: ids[torch.arange(seqlen) < lengths],
        ids.nbytes,
    )
