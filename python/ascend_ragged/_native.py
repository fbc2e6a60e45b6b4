"""Loads the native kernels and knows, for each device, whether they are in use and why not."""

import importlib
import threading
import warnings
from pathlib import Path
from types import ModuleType
from typing import Literal

import torch

Backend = Literal["cpu", "ascendc", "portable"]

_REBUILD = "rebuild it from its source with `pip install --force-reinstall --no-deps .`"

_lock = threading.Lock()
# By device type, once tried: why the native kernels are not in use, or None if they are.
_obstacles: dict[str, str | None] = {}


class FallbackWarning(RuntimeWarning):
    """Native kernels were to be expected on a device, but the portable forms run instead."""


class _UnavailableError(Exception):
    pass


def build_info() -> ModuleType:
    try:
        return importlib.import_module("._C", __package__)
    except ImportError as error:
        raise _UnavailableError(f"the package is not built ({error}); {_REBUILD}") from error


def _load_library(name: str) -> None:
    built_for = build_info().torch_version
    if built_for.partition("+")[0] != torch.__version__.partition("+")[0]:
        raise _UnavailableError(
            f"the package was built for torch {built_for}, but this is torch "
            f"{torch.__version__}; {_REBUILD}"
        )
    try:
        torch.ops.load_library(str(Path(__file__).with_name(f"libascend_ragged_{name}.so")))
    except OSError as error:
        raise _UnavailableError(
            f"its {name} library did not load ({error.__cause__ or error}); {_REBUILD}"
        ) from error


def _load_npu_library() -> None:
    if not torch._C._dispatch_has_kernel_for_dispatch_key(
        "ascend_ragged::graph_softmax", "PrivateUse1"
    ):
        raise _UnavailableError(f"the package was built without CANN; with CANN set up, {_REBUILD}")


def _obstacle(device_type: str) -> str | None:
    with _lock:
        if device_type not in _obstacles:
            try:
                _load_library("cpu") if device_type == "cpu" else _load_npu_library()
                _obstacles[device_type] = None
            except _UnavailableError as error:
                _obstacles[device_type] = str(error)
                warnings.warn(
                    f"ascend_ragged runs its slower portable forms on {device_type}: {error}",
                    FallbackWarning,
                    stacklevel=3,
                )
        return _obstacles[device_type]


def load_cpu_kernels() -> None:
    _obstacle("cpu")


def backend(device: torch.device | str = "cpu") -> Backend:
    """Names the implementation that runs on `device`: "cpu", "ascendc" or "portable"."""
    # torch.device("npu") is an error until something has registered that name.
    device_type = device.partition(":")[0] if isinstance(device, str) else device.type
    if device_type == "cpu":
        return "portable" if _obstacle("cpu") else "cpu"
    if device_type == "npu":
        return "ascendc" if hasattr(torch, "npu") and not _obstacle("npu") else "portable"
    torch.device(device)  # Rejects a misspelt name.
    return "portable"
