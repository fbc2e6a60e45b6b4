"""The packed-sequence operators in NumPy: float64 for sums, and exact for the rest."""

import numpy as np
import torch

from support.accuracy import Expected


def _blocks(lengths, heads, *tensors):
    arrays, start = [tensor.detach().cpu().double().numpy() for tensor in tensors], 0
    for n in filter(None, lengths):
        yield [array[start : start + heads * n * n].reshape(heads, n, n) for array in arrays]
        start += heads * n * n


def _joined(values, sizes):
    flat = (np.concatenate([np.zeros(0), *map(np.ravel, parts)]) for parts in (values, sizes))
    return Expected(*map(torch.from_numpy, flat))


@np.errstate(invalid="ignore")
def softmax(x, lengths, heads, scale=1.0, causal=False):
    values, sizes = [], []
    for (block,) in _blocks(lengths, heads, x):
        seen = np.tri(block.shape[-1], dtype=bool) if causal else True
        scores = np.where(seen, scale * block, -np.inf)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        y = np.where(seen, weights / weights.sum(-1, keepdims=True), 0)
        values.append(y)
        sizes.append(np.where(np.isneginf(scores), 0, np.maximum(y, 1e-300)))
    return _joined(values, sizes)


@np.errstate(invalid="ignore")
def softmax_grad(y, y_grad, lengths, heads, scale=1.0):
    values, sizes = [], []
    for p, g in _blocks(lengths, heads, y, y_grad):
        values.append(scale * p * (g - (p * g).sum(-1, keepdims=True)))
        sizes.append(abs(scale * p) * (abs(g) + abs(p * g).sum(-1, keepdims=True)))
    return _joined(values, sizes)


def _padded(shape, multiples):
    return [1] * (len(multiples) - len(shape)) + list(shape)


def element_bytes(tensor):
    """One row of bytes for each element."""
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
    flat.view(tensor.shape).copy_(tensor.detach())
    return flat.view(torch.uint8).numpy().reshape(-1, tensor.element_size())


def _typed(array, dtype, shape):
    result = torch.empty(shape, dtype=dtype)
    result.view(-1).view(torch.uint8).numpy()[:] = array.ravel()
    return result


def repeat(x, multiples):
    shape = _padded(x.shape, multiples)
    copies = np.tile(element_bytes(x).reshape(*shape, x.element_size()), (*multiples, 1))
    return _typed(copies, x.dtype, copies.shape[:-1])


def sum_repeats(copies, shape, multiples):
    def total(values):
        for axis, (size, n) in enumerate(zip(_padded(shape, multiples), multiples, strict=True)):
            values = values.reshape(*values.shape[:axis], n, size, *values.shape[axis + 1 :])
            values = values.sum(axis)
        return torch.from_numpy(np.array(values).reshape(shape))

    values = copies.detach().double().numpy()
    return Expected(total(values), total(abs(values)))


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
        _typed(_row_bytes(hidden, 2)[indices], hidden.dtype, (len(indices), *hidden.shape[2:])),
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
    return _typed(padded, tokens.dtype, (batch, seqlen, *tokens.shape[1:]))
