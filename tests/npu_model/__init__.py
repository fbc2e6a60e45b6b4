"""A host model of Ascend C, and a test-only "npu" device that runs our kernels on it."""

import ctypes
import functools
import importlib

from . import build, torch_device
from .kernel_file import KernelFile
from .recording import Launch, Record, record

__all__ = ["KernelFile", "Launch", "Record", "configure", "enable", "record"]


def configure(cores: int = 48, seed: int | None = None, chip: str = "A2") -> None:
    """Registers the device, without our operators. A seed shuffles cores and atomic copies."""
    if not 1 <= cores <= 65535:
        raise ValueError(f"npu_model: cores is {cores}, expected 1 to 65535")
    if chip not in ("A2", "950"):
        raise ValueError(f"npu_model: chip is {chip!r}, expected 'A2' or '950'")
    torch_device.library().npu_model_become_950(chip == "950")
    torch_device.library().npu_model_configure(cores, 0 if seed is None else 2 * seed + 1)


@functools.cache
def _load_operators() -> ctypes.CDLL:
    package = importlib.import_module("ascend_ragged")  # It defines the schemas.
    library = build.load_operators()
    package.backend("npu")  # Its test launch then stays out of every recording.
    return library


def enable(cores: int = 48, seed: int | None = None, chip: str = "A2") -> None:
    """Makes our operators run on the device "npu", building whatever is out of date.

    The first call must come before the process's first backward pass. Later calls only change the
    number of cores, the seed and the chip.
    """
    configure(cores, seed, chip)
    _load_operators()
