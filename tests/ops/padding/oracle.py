"""The padding operators in NumPy."""

import numpy as np
import torch

from support.bits import element_bytes, from_bytes


def unpad(ids, lengths):
    """Returns the three results, flat and in int64."""
    kept, before, offsets = [], [], []
    for row, (row_ids, n) in enumerate(zip(ids.tolist(), lengths, strict=True)):
        before.append(row * ids.shape[1] - len(kept))
        kept += row_ids[:n]
        offsets += before[-1:] * n
    zeros = [0] * (ids.numel() - len(kept))
    return [torch.tensor(v, dtype=torch.int64) for v in (kept + zeros, before, offsets + zeros)]


def _row_bytes(tensor, leading):
    rows, row = tensor.shape[:leading], tensor.shape[leading:]
    return element_bytes(tensor).reshape(rows.numel(), row.numel() * tensor.element_size())


def unpad_input(hidden, mask, unused=None):
    used = (mask != 0).numpy()
    kept = used if unused is None else used | (unused != 0).numpy()
    indices, lengths = np.flatnonzero(kept), kept.sum(1)
    return (
        from_bytes(_row_bytes(hidden, 2)[indices], hidden.dtype, (len(indices), *hidden.shape[2:])),
        torch.from_numpy(indices),
        torch.tensor([0, *lengths.cumsum().tolist()], dtype=torch.int32),
        int(lengths.max(initial=0)),
        torch.from_numpy(used.sum(1)).int(),
    )


def pad_input(tokens, indices, batch, seqlen):
    rows = _row_bytes(tokens, 1)
    padded = np.zeros((batch * seqlen, rows.shape[1]), dtype=np.uint8)
    for row, at in zip(rows, indices.tolist(), strict=True):
        padded[at] = row
    return from_bytes(padded, tokens.dtype, (batch, seqlen, *tokens.shape[1:]))
