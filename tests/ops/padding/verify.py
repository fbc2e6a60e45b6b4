"""Runs an operator on a backend and compares it with the oracle."""

import torch

import ascend_ragged
from support.bits import assert_same_bits

from . import oracle


def unpad_arguments(ids, lengths, dtype=torch.int32, token_dtype=torch.int64, flat=False):
    seq_len = torch.tensor(lengths, dtype=dtype)
    columns = (
        (ids.shape[1] - seq_len).cumsum(0).to(dtype),
        torch.tensor([sum(lengths)], dtype=token_dtype),
        seq_len,
    )
    return ids, *(column if flat else column[:, None] for column in columns)


def assert_unpadded(results, ids, lengths, like_offsets):
    kept, before, offsets = oracle.unpad(ids, lengths)
    assert_same_bits(results[0], kept[None])
    assert_same_bits(results[1], before.to(like_offsets.dtype).view(like_offsets.shape))
    assert_same_bits(results[2], offsets.to(like_offsets.dtype)[None])


def verify_unpad(backend, ids, lengths, **options):
    args = unpad_arguments(ids, lengths, **options)
    assert_unpadded(backend.run(ascend_ragged.unpad, *args), ids, lengths, args[1])
    derived = backend.run(ascend_ragged.unpad, ids, None, None, args[3])
    assert_unpadded(derived, ids, lengths, args[3])


def verify_unpad_input(backend, hidden, mask, unused=None):
    tokens, indices, cu_seqlens, longest, used = oracle.unpad_input(hidden, mask, unused)

    def call(*args):
        results = ascend_ragged.unpad_input(*args)
        assert type(results[3]) is int
        assert results[3] == longest
        return results[:3] + results[4:]

    results = backend.run(call, hidden, mask, unused)
    for actual, expected in zip(results, (tokens, indices, cu_seqlens, used), strict=True):
        assert_same_bits(actual, expected)


def verify_pad_input(backend, tokens, indices, batch, seqlen):
    padded = backend.run(ascend_ragged.pad_input, tokens, indices, batch, seqlen)
    assert_same_bits(padded, oracle.pad_input(tokens, indices, batch, seqlen))
