"""The facts about a host that a bug report needs."""

import os
import platform
from collections.abc import Callable
from importlib import metadata

import torch

from .._core import native


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "not installed"


def _build() -> str:
    try:
        build = native.build_info()
    except Exception as error:
        return str(error)
    npu = f"{build.chip} with CANN {build.cann_version}" if build.chip else "no NPU kernels"
    return f"torch {build.torch_version}; {', '.join(build.simd_levels)}; {npu}"


def _chip(device: torch.device) -> str:
    if device.type == "cpu":
        return f"{torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads"
    name_of = getattr(getattr(torch, device.type, None), "get_device_name", None)
    return name_of(device) if name_of else "unknown"


def _backend(device: torch.device) -> str:
    backend = native.backend(device)
    if backend == "cpu":
        return f"cpu: the {torch.ops.ascend_ragged_native.simd_level()} kernels are loaded"
    if backend == "ascendc":
        return "ascendc: the Ascend C kernels are loaded, and passed their test launch"
    return f"portable: {native.obstacle(device)}"


def describe(device: torch.device) -> dict[str, Callable[[], str]]:
    """Each fact is found only when asked for, since the last two start the device."""
    return {
        "version": lambda: _version("ascend-ragged"),
        "built for": _build,
        "python": lambda: f"{platform.python_version()} on {platform.platform()}",
        "torch": lambda: torch.__version__,
        "torch_npu": lambda: _version("torch_npu"),
        "CANN": lambda: os.environ.get("ASCEND_HOME_PATH", "ASCEND_HOME_PATH is not set"),
        "device": lambda: f"{device} ({_chip(device)})",
        "backend": lambda: _backend(device),
    }
