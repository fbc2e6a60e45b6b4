"""Loads the native kernels and knows, for each device, whether they are in use and why not."""

import importlib
import re
import threading
import warnings
from pathlib import Path
from types import ModuleType
from typing import Literal

import torch

Backend = Literal["cpu", "ascendc", "portable"]

_REBUILD = "rebuild it from its source with `pip install --force-reinstall --no-deps .`"

# Atlas A2 and A3 share one instruction set, so kernels built for any of these serve them all.
_SUPPORTED_CHIP = re.compile(r"ascend910b\d\w*(-\d)?|ascend910_93\d\d")

_lock = threading.Lock()
# By device type, once tried: why the native kernels are not in use, or None if they are.
_obstacles: dict[str, str | None] = {}


class FallbackWarning(RuntimeWarning):
    """Native kernels were to be expected on a device, but the portable forms run instead."""


class _UnavailableError(Exception):
    pass


def build_info() -> ModuleType:
    """What this build holds. Raises if the package is not built."""
    try:
        return importlib.import_module("._C", __package__)
    except ImportError as error:
        raise _UnavailableError(f"the package is not built ({error}); {_REBUILD}") from error


def _check_torch_version() -> None:
    built_for = build_info().torch_version
    if built_for.partition("+")[0] != torch.__version__.partition("+")[0]:
        raise _UnavailableError(
            f"the package was built for torch {built_for}, but this is torch "
            f"{torch.__version__}; {_REBUILD}"
        )


def _load_library(name: str) -> None:
    try:
        torch.ops.load_library(str(Path(__file__).with_name(f"libascend_ragged_{name}.so")))
    except OSError as error:
        raise _UnavailableError(
            f"its {name} library did not load ({error.__cause__ or error}); {_REBUILD}"
        ) from error


def _load_cpu_library() -> None:
    _check_torch_version()
    _load_library("cpu")


def _load_npu_library() -> None:
    if torch._C._dispatch_has_kernel_for_dispatch_key(
        "ascend_ragged::graph_softmax", "PrivateUse1"
    ):
        return
    _check_torch_version()
    if not build_info().chip:
        raise _UnavailableError(f"the package was built without CANN; with CANN set up, {_REBUILD}")
    npu = torch.get_device_module("npu")
    if not npu.is_available():
        raise _UnavailableError("torch_npu sees no NPU; check the driver with `npu-smi info`")
    npu.init()  # Loading hands the kernels to the runtime, which must be up.
    chip = npu.get_device_name()
    if not _SUPPORTED_CHIP.fullmatch(chip.lower()):
        raise _UnavailableError(
            f"the chip is {chip}, but the kernels need an Atlas A2 or A3 (Ascend910B1 to B4, or "
            "Ascend910_93xx); run on one of those, or filter out ascend_ragged.FallbackWarning"
        )
    _load_library("npu")


_LOADERS = {"cpu": _load_cpu_library, "npu": _load_npu_library}


def obstacle(device_type: str) -> str | None:
    """Why the portable forms run on this type of device, or None if the native kernels do.

    The first call for a type loads its kernels, and warns if that fails.
    """
    if device_type not in _LOADERS:
        return f"the package has no native kernels for {device_type}"
    if device_type == "npu" and not hasattr(torch, "npu"):
        return "torch_npu is not loaded; install it, source CANN's set_env.sh and import torch_npu"
    with _lock:
        if device_type not in _obstacles:
            try:
                _LOADERS[device_type]()
                _obstacles[device_type] = None
            except _UnavailableError as error:
                already_said = str(error) in _obstacles.values()
                _obstacles[device_type] = str(error)
                if not already_said:
                    warnings.warn(
                        f"ascend_ragged runs its slower portable forms on {device_type}: {error}",
                        FallbackWarning,
                        stacklevel=3,
                    )
        return _obstacles[device_type]


def load_cpu_kernels() -> None:
    obstacle("cpu")


def backend(device: torch.device | str = "cpu") -> Backend:
    """Names the implementation that runs on `device`: "cpu", "ascendc" or "portable"."""
    # torch.device("npu") is an error until something has registered that name.
    device_type = device.partition(":")[0] if isinstance(device, str) else device.type
    if device_type == "cpu":
        return "portable" if obstacle("cpu") else "cpu"
    if device_type == "npu":
        return "portable" if obstacle("npu") else "ascendc"
    torch.device(device)  # Rejects a misspelt name.
    return "portable"
