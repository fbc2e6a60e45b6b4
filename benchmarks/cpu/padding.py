"""unpad_input and pad_input, beside PyTorch calls that find the indices from the mask too."""

from functools import partial

import torch
from torch import Tensor

import ascend_ragged
from harness import Contest, Race, Settings, draw, run_races
from workloads import random_lengths


def _batch() -> tuple[Tensor, Tensor]:
    mask = torch.arange(512) < random_lengths(16, 32, 512)[:, None]
    return draw([16, 512, 1024], torch.bfloat16), mask


def _unpad(hidden: Tensor, mask: Tensor) -> Contest:
    def theirs() -> Tensor:
        lengths = mask.sum(1, dtype=torch.int32)
        int(lengths.max()), torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
        indices = mask.flatten().nonzero().flatten()
        if hidden.is_contiguous():
            return hidden.flatten(0, 1).index_select(0, indices)
        return hidden[indices // mask.shape[1], indices % mask.shape[1]]

    def ours() -> Tensor:
        return ascend_ragged.unpad_input(hidden, mask)[0]

    return Contest(ours, {"PyTorch": theirs}, ours().nbytes)


def _pad(hidden: Tensor, mask: Tensor) -> Contest:
    tokens, indices, *_ = ascend_ragged.unpad_input(hidden, mask)

    def theirs() -> Tensor:
        return (
            torch.zeros_like(hidden).flatten(0, 1).index_copy_(0, indices, tokens).view_as(hidden)
        )

    ours = partial(ascend_ragged.pad_input, tokens, indices, *mask.shape)
    return Contest(ours, {"PyTorch": theirs}, (tokens.nbytes + hidden.nbytes) // 2)


def _transposed() -> Contest:
    mask = draw([32, 512]) > 1.645  # It keeps 5 %.
    return _unpad(draw([512, 32, 768]).transpose(0, 1), mask)


def run(settings: Settings) -> None:
    races = [
        Race("unpad_input", lambda: _unpad(*_batch()), 1),
        Race("pad_input", lambda: _pad(*_batch()), 1.5),
        Race("unpad_input, float32 [32, 512, 768], transposed, 5 % kept", _transposed, 1),
    ]
    run_races("Padding: bfloat16 [16, 512, 1024] unless it says otherwise", races, settings)
