"""Loads the native kernels and knows, for each device, whether they are in use and why not."""

import importlib
import re
import threading
import warnings
from pathlib import Path
from types import ModuleType
from typing import Literal

import torch

from . import known_answer, torch_private

Backend = Literal["cpu", "ascendc", "portable"]

_REBUILD = "rebuild it from its source with `pip install --force-reinstall --no-deps .`"

# The chips of a family share one instruction set, so kernels built for one serve them all.
_CHIP_FAMILIES = {
    "Atlas A2 or A3": re.compile(r"ascend910b\d\w*(-\d)?|ascend910_93\d\d"),
    "Ascend 950": re.compile(r"ascend950\w*"),
}

_lock = threading.Lock()
# By device, once tried: why the native kernels are not in use, or None if they are.
_obstacles: dict[torch.device, str | None] = {}

CPU = torch.device("cpu")


class FallbackWarning(RuntimeWarning):
    """Native kernels were to be expected on a device, but the portable forms run instead."""


class _UnavailableError(Exception):
    pass


def build_info() -> ModuleType:
    """What this build holds. Raises if the package is not built."""
    try:
        return importlib.import_module(".._C", __package__)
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
        torch.ops.load_library(str(Path(__file__).parent.with_name(f"libascend_ragged_{name}.so")))
    except OSError as error:
        raise _UnavailableError(
            f"its {name} library did not load ({error.__cause__ or error}); {_REBUILD}"
        ) from error


def _start_cpu(_: torch.device) -> None:
    _check_torch_version()
    _load_library("cpu")


def _family_of(chip: str) -> str | None:
    return next(
        (name for name, chips in _CHIP_FAMILIES.items() if chips.fullmatch(chip.lower())), None
    )


def _load_npu_library(device: torch.device) -> None:
    _check_torch_version()
    if not build_info().chip:
        raise _UnavailableError(f"the package was built without CANN; with CANN set up, {_REBUILD}")
    npu = torch.get_device_module(device)
    npu.init()  # Loading hands the kernels to the runtime, which must be up.
    chip, built_for = npu.get_device_name(device), build_info().chip
    if _family_of(chip) is None:
        raise _UnavailableError(
            f"the chip is {chip}, but the kernels need an Atlas A2 or A3 (Ascend910B1 to B4, or "
            "Ascend910_93xx) or an Ascend 950; run on one of those, or filter out "
            "ascend_ragged.FallbackWarning"
        )
    if _family_of(chip) != _family_of(built_for):
        raise _UnavailableError(
            f"the chip is {chip}, but the package was built for an {_family_of(built_for)} "
            f"({built_for}); on this host, {_REBUILD}"
        )
    _load_library("npu")


def _start_npu(device: torch.device) -> None:
    if not torch_private.has_kernel(known_answer.NAME, "CompositeExplicitAutograd"):
        _load_npu_library(device)
    if fault := known_answer.fault_of(device):
        raise _UnavailableError(fault)


_STARTERS = {"cpu": _start_cpu, "npu": _start_npu}


def _start(device: torch.device) -> None:
    try:
        _STARTERS[device.type](device)
        _obstacles[device] = None
    except _UnavailableError as error:
        already_said = str(error) in _obstacles.values()
        _obstacles[device] = str(error)
        if not already_said:
            warnings.warn(
                f"ascend_ragged runs its slower portable forms on {device.type}: {error}",
                FallbackWarning,
                stacklevel=4,
            )


def obstacle(device: torch.device) -> str | None:
    """Why the portable forms run on a tensor's device, or None if the native kernels do.

    The first call for a device loads and tests its kernels, and warns if that fails.
    """
    if device not in _obstacles:
        if device.type not in _STARTERS:
            return f"the package has no native kernels for {device.type}"
        with _lock:
            if device not in _obstacles:
                _start(device)
    return _obstacles[device]


def empty_cache() -> None:
    """Gives back to the system the freed CPU memory that is kept for reuse."""
    if not obstacle(CPU):
        torch.ops.ascend_ragged_native.empty_cache()


def backend(device: torch.device | str = "cpu") -> Backend:
    """Names the implementation that runs on `device`: "cpu", "ascendc" or "portable"."""
    # torch.device("npu") is an error until torch_npu has registered that name.
    if str(device).partition(":")[0] == "npu" and not (
        hasattr(torch, "npu") and torch.npu.is_available()
    ):
        return "portable"
    device = torch.device(device)
    if device.type == "cpu":
        return "portable" if obstacle(CPU) else "cpu"
    if device.type == "npu" and device.index is None:
        device = torch.device("npu", torch.get_device_module(device).current_device())
    return "portable" if obstacle(device) else "ascendc"
