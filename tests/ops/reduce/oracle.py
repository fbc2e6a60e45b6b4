"""The reductions and their gradients in NumPy float64."""

import numpy as np
import torch

from support.accuracy import Expected


def _fold(ufunc, values, ids, groups, empty=0.0):
    out = np.full((groups, *values.shape[1:]), empty)
    if values.size:
        order = np.argsort(ids, kind="stable")
        present, starts = np.unique(ids[order], return_index=True)
        out[present] = ufunc.reduceat(values[order], starts)
    return out


def _expected(values, size):
    return Expected(torch.from_numpy(np.asarray(values)), torch.from_numpy(np.asarray(size)))


@np.errstate(all="ignore")
def reduce(src, index, groups, how):
    x, ids = src.detach().double().numpy(), index.long().numpy()
    if how in ("max", "min"):
        out = _fold(np.maximum if how == "max" else np.minimum, x, ids, groups)
        return _expected(out, np.zeros_like(out))
    if how == "logsumexp":
        shifts = _fold(np.maximum, x, ids, groups)
        shifts[~np.isfinite(shifts)] = 0
        out = shifts + np.log(_fold(np.add, np.exp(x - shifts[ids]), ids, groups))
        return _expected(out, np.maximum(abs(out), 1))
    sizes = np.maximum(_fold(np.add, np.ones_like(x), ids, groups), 1) if how == "mean" else 1
    return _expected(*(_fold(np.add, terms, ids, groups) / sizes for terms in (x, abs(x))))


@np.errstate(all="ignore")
def gradient(grad, index, src, out, how):
    g, ids = grad.detach().double().numpy(), index.long().numpy()
    result = g[ids]
    if how != "sum":
        weights = np.ones_like(result)
        if how != "mean":
            x, pivots = src.detach().double().numpy(), out.detach().double().numpy()[ids]
            exponentials = np.where(np.isneginf(x), 0, np.exp(x - pivots))
            weights = exponentials if how == "logsumexp" else weights * (x == pivots)
        result = weights * (result / _fold(np.add, weights, ids, len(g))[ids])
        if how == "logsumexp":
            result[weights == 0] = 0
    return _expected(result, np.maximum(abs(result), 1e-300) if how == "logsumexp" else abs(result))
