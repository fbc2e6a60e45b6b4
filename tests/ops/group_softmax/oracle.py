"""The graph operators in NumPy float64."""

import numpy as np
import torch

from support.accuracy import Expected


def _spreader(index):
    """Returns spread(ufunc, values), which gives each row the reduction over its group."""
    ids = index.numpy()
    order = np.argsort(ids, kind="stable")
    is_first = np.ones(len(ids), dtype=bool)
    is_first[1:] = np.diff(ids[order]) != 0
    starts, group_of_row = np.flatnonzero(is_first), np.empty_like(order)
    group_of_row[order] = np.cumsum(is_first) - 1

    def spread(ufunc, values):
        if values.size == 0:
            return values
        return ufunc.reduceat(values.take(order, axis=0), starts).take(group_of_row, axis=0)

    return spread


def _float64(tensor):
    return tensor.detach().double().numpy()


@np.errstate(invalid="ignore")
def softmax(src, index):
    x, spread = _float64(src), _spreader(index)
    weights = np.exp(x - spread(np.maximum, x))
    y = weights / spread(np.add, weights)
    size = np.where(np.isneginf(x), 0, np.maximum(y, 1e-300))  # Only -inf must give exactly 0.
    return Expected(torch.from_numpy(y), torch.from_numpy(size))


@np.errstate(invalid="ignore")
def softmax_grad(index, softmax_out, grad_output):
    y, g, spread = _float64(softmax_out), _float64(grad_output), _spreader(index)
    grad = y * (g - spread(np.add, y * g))
    size = abs(y) * (abs(g) + spread(np.add, abs(y * g)))
    return Expected(torch.from_numpy(grad), torch.from_numpy(size))


@np.errstate(invalid="ignore")
def log_softmax(src, index):
    x, spread = _float64(src), _spreader(index)
    shifted = x - spread(np.maximum, x)
    y = torch.from_numpy(shifted - np.log(spread(np.add, np.exp(shifted))))
    # A difference of finite scores can overflow their type.
    return Expected(y.where(y.to(src.dtype).isfinite(), y * torch.inf), y.abs().clamp(min=1))


@np.errstate(invalid="ignore")
def log_softmax_grad(index, softmax_out, grad_output):
    shares, g, spread = np.exp(_float64(softmax_out)), _float64(grad_output), _spreader(index)
    grad, size = g - shares * spread(np.add, g), abs(g) + shares * spread(np.add, abs(g))
    return Expected(torch.from_numpy(grad), torch.from_numpy(size))
