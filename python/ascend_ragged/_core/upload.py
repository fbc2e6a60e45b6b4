"""Copies values from the host to a device without waiting, so that a graph can capture the copy."""

from collections.abc import Sequence
from importlib import metadata

import torch
from torch import Tensor
from torch.torch_version import TorchVersion

_kept_for_replay: list[Tensor] = []


def _keep_for_replay(pinned: Tensor) -> None:
    """An NPUGraph reads a captured copy's source at every replay, so that must not be reused.

    From 2.11 on, torch_npu keeps it for as long as the graph lives, though not in every release
    candidate. Other versions do not say when a graph is destroyed, so there it is kept for good.
    """
    version = metadata.version("torch_npu")
    if "rc" in version or TorchVersion(version) < "2.11":
        _kept_for_replay.append(pinned)


# For the copies that csrc/npu makes.
_NAME = "ascend_ragged_native::keep_for_replay"
torch.library.define(_NAME, "(Tensor pinned) -> ()")
torch.library.impl(_NAME, "default", _keep_for_replay)


def _can_pin_for(device: torch.device) -> bool:
    return device.type in ("npu", "cuda") and not torch.compiler.is_compiling()


def upload(values: Tensor, device: torch.device) -> Tensor:
    if not _can_pin_for(device):
        return values.to(device)
    pinned = values.pin_memory()
    if device.type == "npu" and torch.get_device_module(device).is_current_stream_capturing():
        _keep_for_replay(pinned)
    return pinned.to(device, non_blocking=True)


def to_device(values: Tensor, device: torch.device) -> Tensor:
    """`values.to(device)`, which does not wait if they come from the host."""
    return upload(values, device) if values.is_cpu else values.to(device)


def upload_list(numbers: Sequence[float], dtype: torch.dtype, device: torch.device) -> Tensor:
    if not _can_pin_for(device):
        return torch.tensor(numbers, dtype=dtype, device=device)
    return upload(torch.tensor(numbers, dtype=dtype, device="cpu"), device)
