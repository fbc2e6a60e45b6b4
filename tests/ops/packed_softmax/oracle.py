"""The softmax over packed scores in NumPy, in float64."""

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
