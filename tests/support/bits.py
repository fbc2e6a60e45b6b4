"""Tensors as bytes, for the operators that only move elements."""

import torch

# One of each element size.
BYTE_TYPES = (torch.uint8, torch.float16, torch.float32, torch.int64, torch.complex128)
OTHER_TYPES = (
    *(torch.bool, torch.int8, torch.int16, torch.int32),
    *(torch.bfloat16, torch.float64, torch.complex64, torch.float8_e4m3fn),
)


def random_bits(shape, dtype):
    """Any bit pattern, so that a copy made by arithmetic or through another type shows."""
    result = torch.empty(shape, dtype=dtype)
    result.view(-1).view(torch.uint8).random_(2 if dtype is torch.bool else 256)
    return result


def element_bytes(tensor):
    """One row of bytes for each element."""
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
    flat.view(tensor.shape).copy_(tensor.detach())
    return flat.view(torch.uint8).numpy().reshape(-1, tensor.element_size())


def from_bytes(array, dtype, shape):
    result = torch.empty(shape, dtype=dtype)
    result.view(-1).view(torch.uint8).numpy()[:] = array.ravel()
    return result


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    found, wanted = (element_bytes(tensor.cpu()) for tensor in (actual, expected))
    wrong = (found != wanted).any(1).nonzero()[0]
    assert len(wrong) == 0, (
        f"{len(wrong)} of {len(found)} elements differ; the first, at flat position {wrong[0]}, "
        f"has bytes {found[wrong[0]]}, expected {wanted[wrong[0]]}"
    )
