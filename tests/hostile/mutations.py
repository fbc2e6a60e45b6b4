"""Ways to spoil a call. Each changes the list of arguments in place; a judge says what follows."""

import math
import warnings

import torch

from .dice import ALL_TYPES
from .verdicts import VAST, extent

_VAST_SIZES = (VAST, VAST, VAST + 1, 2**50 - 1, 2**50, 2**60, 2**62 + 1, 2**63 - 1)
_FLOATS = (math.nan, math.inf, -math.inf, -1.0, -0.0, 0.0, 1.0, 1 + 1e-6, 1e-42, 3e38, 1e200, 1e-60)


def _tensors(args, wanted=lambda tensor: True):
    """Positions. Those that have been made vast stay as they are."""
    tensors = ((at, arg) for at, arg in enumerate(args) if torch.is_tensor(arg))
    return [at for at, tensor in tensors if extent(tensor.shape) < VAST and wanted(tensor)]


def _sizes(args):
    return [size for arg in args if torch.is_tensor(arg) for size in arg.shape]


def _hostile_integer(dice, was, args):
    """Among them those just out of range, and those that would pass if cut to 32 bits."""
    bound = dice.choice([was, *_sizes(args), *(arg for arg in args if type(arg) is int)])
    near = (was - 1, was + 1, bound, bound - 1, bound + 1, -1, 0, -was, was + 2**32, was - 2**32)
    extreme = (2**31 - 1, 2**31, -(2**31), 2**32, -(2**63), 2**63 - 1, dice.choice(_VAST_SIZES))
    return max(-(2**63), min(dice.choice(near + extreme), 2**63 - 1))


def change_an_element(dice, args):
    is_plain = (torch.int32, torch.int64, torch.float32, torch.float64).__contains__
    if not (positions := _tensors(args, lambda t: t.numel() and is_plain(t.dtype))):
        return
    integers = [at for at in positions if not args[at].is_floating_point()]
    at = dice.choice(positions + 3 * integers)
    flat = args[at].flatten().clone()
    where = dice.choice([0, -1, dice.randrange(len(flat))])
    if flat.is_floating_point():
        flat[where] = dice.choice(_FLOATS[:-3])  # Larger ones would overflow sums.
    else:
        flat[where] = torch.tensor(_hostile_integer(dice, int(flat[where]), args)).to(flat.dtype)
    args[at] = flat.view(args[at].shape)


def change_a_number(dice, args):
    if not (positions := [at for at, arg in enumerate(args) if type(arg) in (int, float, list)]):
        return
    at = dice.choice(positions)
    if type(args[at]) is float:
        args[at] = dice.choice(_FLOATS)
    elif type(args[at]) is int:
        args[at] = _hostile_integer(dice, args[at], args)
    else:
        where = dice.randint(0, len(args[at]))
        was = args[at][where : where + 1] or [1]
        new = [_hostile_integer(dice, was[0], args)]
        args[at] = args[at][:where] + dice.choice([new, new, [], was * 2]) + args[at][where + 1 :]


def change_a_type(dice, args):
    if positions := _tensors(args):
        at = dice.choice(positions)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of the imaginary part.
            args[at] = args[at].to(dice.choice(ALL_TYPES))


def _resized(tensor, dim, size):
    """Copies of the first slice, which take no memory."""
    shape = list(tensor.shape)
    if shape[dim] == 0:
        tensor = tensor.new_zeros([1 if d == dim else min(n, 1) for d, n in enumerate(shape)])
    shape[dim] = size
    return tensor.narrow(dim, 0, 1).expand(shape)


def change_a_shape(dice, args):
    if not (positions := _tensors(args)):
        return
    at = dice.choice(positions)
    tensor = args[at]
    choices = [tensor[None], tensor[..., None], tensor.flatten(), tensor.new_zeros(())]
    for dim, size in enumerate(tensor.shape):
        choices += [_resized(tensor, dim, dice.choice([0, 1, size + 1, max(size - 1, 0)]))] * 2
        choices.append(tensor.transpose(0, dim))
    args[at] = dice.choice(choices)


def _replace_size(args, old, new):
    """Wherever it occurs, so that the arguments still agree."""
    for at, arg in enumerate(args):
        if torch.is_tensor(arg) and old in arg.shape:
            dim = arg.shape.index(old)
            if extent([*arg.shape[:dim], new, *arg.shape[dim + 1 :]]) < 2**63:
                args[at] = _resized(arg, dim, new)
        elif type(arg) is list:
            args[at] = [new if number == old else number for number in arg]
        elif type(arg) is int and arg == old:
            args[at] = new


def empty_an_axis(dice, args):
    _replace_size(args, dice.choice(_sizes(args) or [1]), 0)


def make_an_axis_vast(dice, args):
    if dice.chance(0.6):
        empty_an_axis(dice, args)
    sizes = [size for size in _sizes(args) if size] or [0]
    _replace_size(args, dice.choice(sizes), dice.choice(_VAST_SIZES))


def overlap_elements(dice, args):
    if positions := _tensors(args, torch.numel):
        at = dice.choice(positions)
        dense = args[at].contiguous()
        strides = [dice.choice([0, 1, stride]) for stride in torch.empty(dense.shape).stride()]
        args[at] = dense.as_strided(dense.shape, strides)


def pass_a_tensor_twice(dice, args):
    if len(positions := _tensors(args)) > 1:
        to, source = dice.sample(positions, 2)
        args[to] = args[source]


MUTATIONS = (
    *[change_an_element] * 4,
    *[change_a_number] * 3,
    *[make_an_axis_vast] * 3,
    *[overlap_elements] * 2,
    *(change_a_type, change_a_shape, empty_an_axis, pass_a_tensor_twice),
)
