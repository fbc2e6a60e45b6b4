"""The packed-sequence operators in NumPy: float64 for sums, and exact for the rest."""

import numpy as np
import torch

from support.accuracy import Expected


def _blocks(lengths, heads, *tensors):
    arrays, start = [tensor.detach().cpu().double().numpy() for tensor in tensors], 0
    for n in filter(None, lengths):
        yield [array[start : start + heads * n * n].reshape(heads, n, n) for array in arrays]
        start += heads * n * n


def _joined(parts):
    columns = zip((np.zeros(0), np.zeros(0)), *parts, strict=True)
    return Expected(*(torch.from_numpy(np.concatenate(column, axis=None)) for column in columns))


@np.errstate(invalid="ignore")
def _softmax(x, seen, scale):
    scores = np.where(seen, scale * x, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    y = np.where(seen, weights / weights.sum(-1, keepdims=True), 0)
    return y, np.where(np.isneginf(scores), 0, np.maximum(y, 1e-300))


@np.errstate(invalid="ignore")
def _gradient(y, g, scale):
    size = abs(scale * y) * (abs(g) + abs(y * g).sum(-1, keepdims=True))
    return scale * y * (g - (y * g).sum(-1, keepdims=True)), size


def softmax(x, lengths, heads, scale=1.0, causal=False):
    return _joined(
        _softmax(block, np.tri(block.shape[-1], dtype=bool) if causal else True, scale)
        for (block,) in _blocks(lengths, heads, x)
    )


def softmax_grad(y, y_grad, lengths, heads, scale=1.0):
    return _joined(_gradient(*blocks, scale) for blocks in _blocks(lengths, heads, y, y_grad))


def softmax_of_rows(x, rows, causal=False):
    """Some rows of an `[L, L]` matrix, flat."""
    seen = np.arange(len(x)) <= rows.numpy()[:, None] if causal else True
    return _joined([_softmax(x[rows].double().numpy(), seen, 1.0)])


def softmax_grad_of_rows(y, y_grad, rows):
    return _joined([_gradient(y[rows].double().numpy(), y_grad[rows].double().numpy(), 1.0)])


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
