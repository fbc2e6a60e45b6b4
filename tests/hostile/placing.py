"""Puts a tensor on a backend's device in a hostile layout that keeps its values."""

import mmap

import torch

from .verdicts import VAST, extent, poison_like

_MAP_NORESERVE = 0x4000
_FAR = 2**32 + 3


def _overlaps(tensor):
    return tensor.numel() * tensor.element_size() > tensor.untyped_storage().nbytes() or (
        not tensor.permute(sorted(range(tensor.dim()), key=tensor.stride)[::-1]).is_contiguous()
    )


def _with_gaps(dice, tensor):
    """Axes in any order, at any offset, with poison between the elements."""
    order = list(range(tensor.dim()))[::-1]
    if dice.chance(0.5):
        dice.shuffle(order)
    strides, span = [0] * tensor.dim(), dice.choice([1, 1, 2])
    for dim in order:
        strides[dim] = span
        span = span * tensor.shape[dim] + dice.choice([0, 0, 1, 5])
    offset = dice.choice([0, 1, 3])
    storage = poison_like(torch.empty(offset + span, dtype=tensor.dtype))
    return storage.as_strided(tensor.shape, strides, offset).copy_(tensor)


def _with_idle_strides_changed(dice, tensor):
    """No element depends on the stride of an axis of size 1, or on any in an empty tensor."""
    strides = [
        dice.choice([0, 7, 2**31, 2**40, 2**62]) if size == 1 or not tensor.numel() else stride
        for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
    ]
    return tensor.as_strided(tensor.shape, strides)


def _far_apart(dice, tensor):
    """One axis has a stride beyond 32 bits, in memory that is mapped but hardly touched."""
    axes = [dim for dim, size in enumerate(tensor.shape) if 1 < size < 10]
    if not axes or not tensor.numel():
        return tensor.clone()
    strides, dim = list(torch.empty(tensor.shape).stride()), dice.choice(axes)
    strides[dim] = _FAR
    size = tensor.shape[dim] * _FAR * tensor.element_size()
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE)
    flat = torch.frombuffer(memory, dtype=tensor.dtype)
    return flat.as_strided(tensor.shape, strides).copy_(tensor)


def _lazy_view(dice, tensor):
    """A view that sets the conjugate or the negative bit, and is its own inverse."""
    if tensor.is_complex():
        return dice.choice([torch.conj, torch._neg_view])
    signed = tensor.dtype.is_signed and tensor.dtype is not torch.float8_e4m3fn
    return torch._neg_view if signed else None


def place(dice, tensor, backend):
    if extent(tensor.shape) >= VAST:
        return backend.put(tensor)
    if not _overlaps(tensor) and dice.chance(0.4):
        tensor = _with_gaps(dice, tensor)
    if dice.chance(0.3):
        tensor = _with_idle_strides_changed(dice, tensor)
    if dice.chance(0.1) and (view := _lazy_view(dice, tensor)):
        return view(backend.put(view(tensor)))  # `put` resolves the inner one.
    if dice.chance(0.05) and backend.device == "cpu":
        return _far_apart(dice, tensor)
    return backend.put(tensor)


def memory_of(tensor):
    """A copy of the whole storage, gaps included, unless that is mostly unmapped."""
    storage = tensor.untyped_storage()
    if storage.nbytes() >= _FAR:
        storage = tensor.detach().contiguous().untyped_storage()
    as_bytes = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)
    return as_bytes.to("cpu", copy=True)
