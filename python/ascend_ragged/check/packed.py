"""Trials of the packed-sequence operators, and of the private ones behind them."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from .trial import Expected, Trial


def _blocks(flat: Tensor, lengths: list[int], heads: int) -> Iterator[Tensor]:
    for part, n in zip(flat.double().split([heads * n * n for n in lengths]), lengths, strict=True):
        yield part.view(heads, n, n)


def _softmax(
    x: Tensor, lengths: list[int], heads: int, scale: float, causal: bool
) -> list[Expected]:
    parts = []
    for block in _blocks(x, lengths, heads):
        weights = (scale * block).exp()  # The scores are small enough to need no shift.
        weights = weights.tril() if causal else weights
        parts.append((weights / weights.sum(-1, keepdim=True)).flatten())
    y = torch.cat(parts)
    return [Expected(y, y)]


def _gradient(y: Tensor, g: Tensor, lengths: list[int], heads: int, scale: float) -> list[Expected]:
    values, sizes = [], []
    for p, q in zip(_blocks(y, lengths, heads), _blocks(g, lengths, heads), strict=True):
        values.append((scale * p * (q - (p * q).sum(-1, keepdim=True))).flatten())
        sizes.append((scale * p * (q.abs() + (p * q.abs()).sum(-1, keepdim=True))).flatten())
    return [Expected(torch.cat(values), torch.cat(sizes))]


def _exactly(*results: Tensor) -> Callable[[], list[Expected]]:
    return lambda: [Expected(result) for result in results]


def _softmax_trials(dtype: torch.dtype, generator: torch.Generator) -> Iterator[Trial]:
    tiny = [n % 4 for n in range(4_500)]  # So many that a launch of its own sums the lengths.
    cases = {
        "300 short sequences": ([n * 7 % 20 for n in range(300)], 2, 1.0, False, torch.int32),
        "causal, lengths to 300": ([64, 300, 0, 1, 129], 1, 0.125, True, torch.int32),
        "4,500 sequences": (tiny, 1, 1.0, False, torch.int32),
        "4,500 sequences, int64": (tiny, 1, 1.0, False, torch.int64),
    }
    for case, (lengths, heads, scale, causal, sum_type) in cases.items():
        count = heads * sum(n * n for n in lengths)
        x, g = (3 * torch.randn(2, count, generator=generator)).to(dtype)
        softmax = partial(_softmax, x, lengths, heads, scale, causal)
        y = softmax()[0].values.to(dtype)
        gradient = partial(_gradient, y, g, lengths, heads, scale)
        sums = torch.tensor([0, *itertools.accumulate(lengths)], dtype=sum_type)
        for op, given in (("fast_softmax", lengths), ("varlen_softmax", sums)):
            yield Trial(op, case, (x, given, heads), softmax, {"scale": scale, "causal": causal})
            yield Trial(f"{op}_grad", case, (y, g, given, heads), gradient, {"scale": scale})


def _sum_of_copies(copies: Tensor, shape: list[int], multiples: list[int]) -> list[Expected]:
    apart = copies.double().view(multiples[0], shape[0], multiples[1], shape[1])
    return [Expected(apart.sum((0, 2)), apart.abs().sum((0, 2)))]


def _random(shape: Sequence[int], dtype: torch.dtype, generator: torch.Generator) -> Tensor:
    if dtype.is_floating_point or dtype.is_complex:
        return torch.randn(shape, generator=generator, dtype=dtype)
    return torch.randint(2 if dtype is torch.bool else 2**62, shape, generator=generator).to(dtype)


def _repeat_trials(dtype: torch.dtype, generator: torch.Generator) -> Iterator[Trial]:
    cases = {"runs of 1": ([5000, 1], [1, 6]), "runs of 130": ([70, 130], [3, 2])}
    for case, (shape, multiples) in cases.items():
        x = _random(shape, dtype, generator)
        repeated = x.repeat(multiples)
        yield Trial("repeat", case, (x, multiples), _exactly(repeated))
        if dtype.is_floating_point:
            args = _random(repeated.shape, dtype, generator), shape, multiples
            yield Trial("_sum_repeats", case, args, partial(_sum_of_copies, *args))


def _row_trials(dtype: torch.dtype, generator: torch.Generator) -> Iterator[Trial]:
    padded = _random((900, 50), dtype, generator)
    kept = torch.rand(900, generator=generator) < 0.7
    in_order = kept.nonzero().flatten()
    shuffled = in_order[torch.randperm(len(in_order), generator=generator)].int()
    with_gaps = _exactly(padded.masked_fill(~kept[:, None], 0))
    for case, indices in (("in order", in_order), ("shuffled, int32", shuffled)):
        yield Trial("_gather_rows", case, (padded, indices), _exactly(padded[indices]))
        yield Trial("_scatter_rows", case, (padded[indices], indices, 900), with_gaps)


def _mask_trials(dtype: torch.dtype, generator: torch.Generator) -> Iterator[Trial]:
    mask, unused = torch.rand(2, 70, 130, generator=generator) < 0.4
    for case, masks, kept in (
        ("one mask", (mask.to(dtype), None), mask),
        ("two masks", (mask.to(dtype), unused), mask | unused),
    ):
        sums = torch.tensor([0, *kept.sum(1).cumsum(0).tolist()], dtype=torch.int32)
        sizes = [int(kept.sum()), int(kept.sum(1).max())]
        layout = _exactly(kept.flatten().nonzero().flatten(), sums, mask.sum(1).int())
        yield Trial("_mask_sizes", case, masks, _exactly(torch.tensor(sizes)))
        yield Trial("_mask_layout", case, (*masks, *sizes), layout)


def _unpad_trials(
    id_type: torch.dtype, length_type: torch.dtype, generator: torch.Generator
) -> Iterator[Trial]:
    batch, width = 100, 77
    ids = _random((batch, width), id_type, generator)
    lengths = torch.randint(width + 1, (batch, 1), generator=generator, dtype=length_type)
    offsets = (width - lengths).cumsum(0).to(length_type)
    before, kept = offsets - (width - lengths), torch.arange(width) < lengths

    def packed(values: Tensor) -> Tensor:
        return torch.cat([values[kept], torch.zeros_like(values[~kept])])[None]

    expected = _exactly(packed(ids).long(), before, packed(before.expand(batch, width)))
    case = "batch 100"
    yield Trial("unpad", case, (ids, offsets, lengths.sum().view(1, 1), lengths), expected)
    yield Trial("_unpad_by_lengths", case, (ids, lengths), expected)


def trials(dtype: torch.dtype, generator: torch.Generator) -> Iterator[Trial]:
    yield from _softmax_trials(dtype, generator)
    yield from _repeat_trials(dtype, generator)
    yield from _row_trials(dtype, generator)
    yield from _mask_trials(dtype, generator)


def other_trials(generator: torch.Generator) -> Iterator[Trial]:
    """The operators that only move or count elements also take other types, of each width."""
    for dtype in (torch.bool, torch.uint8, torch.int16, torch.int32, torch.int64):
        yield from _repeat_trials(dtype, generator)
        yield from _row_trials(dtype, generator)
        yield from _mask_trials(dtype, generator)
    yield from _unpad_trials(torch.int64, torch.int32, generator)
    yield from _unpad_trials(torch.int32, torch.int64, generator)
