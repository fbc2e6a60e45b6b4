"""repeat and its gradient in NumPy."""

import numpy as np
import torch

from support.accuracy import Expected
from support.bits import element_bytes, from_bytes


def _padded(shape, multiples):
    return [1] * (len(multiples) - len(shape)) + list(shape)


def repeat(x, multiples):
    shape = _padded(x.shape, multiples)
    copies = np.tile(element_bytes(x).reshape(*shape, x.element_size()), (*multiples, 1))
    return from_bytes(copies, x.dtype, copies.shape[:-1])


def sum_repeats(copies, shape, multiples):
    def total(values):
        for axis, (size, n) in enumerate(zip(_padded(shape, multiples), multiples, strict=True)):
            values = values.reshape(*values.shape[:axis], n, size, *values.shape[axis + 1 :])
            values = values.sum(axis)
        return torch.from_numpy(np.array(values).reshape(shape))

    values = copies.detach().double().numpy()
    return Expected(total(values), total(abs(values)))
