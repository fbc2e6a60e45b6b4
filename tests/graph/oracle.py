"""The graph operators in NumPy float64."""

import numpy as np
import torch

from support.accuracy import Expected


def _spreader(index):
    """Returns spread(ufunc, values), which gives each row the reduction over its group."""
    ids = index.numpy()
    order = np.argsort(ids, kind="stable")
    _, starts, sizes = np.unique(ids[order], return_index=True, return_counts=True)

    def spread(ufunc, values):
        result = np.empty_like(values)
        if values.size:
            result[order] = np.repeat(ufunc.reduceat(values[order], starts), sizes, axis=0)
        return result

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
