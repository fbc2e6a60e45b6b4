"""A host model of Ascend C, and a test-only "npu" device that runs our kernels on it."""

import ctypes
import functools
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from . import build, torch_device
from .kernel_file import KernelFile

__all__ = ["KernelFile", "Record", "configure", "enable", "record"]


def configure(cores: int = 48, seed: int | None = None) -> None:
    """Registers the device, without our operators. A seed shuffles cores and atomic copies."""
    if not 1 <= cores <= 65535:
        raise ValueError(f"npu_model: cores is {cores}, expected 1 to 65535")
    torch_device.library().npu_model_configure(cores, 0 if seed is None else 2 * seed + 1)


@functools.cache
def _load_operators() -> ctypes.CDLL:
    importlib.import_module("ascend_ragged")  # It defines the schemas.
    return build.load_operators()


def enable(cores: int = 48, seed: int | None = None) -> None:
    """Makes our operators run on the device "npu", building whatever is out of date.

    The first call must come before the process's first backward pass. Later calls only change the
    number of cores and the seed.
    """
    configure(cores, seed)
    _load_operators()


@dataclass
class Record:
    """What happened on the device; filled in when the `with` block ends."""

    launches: int = 0
    gm_bytes: int = 0  # Read plus written by kernels.
    transfers: int = 0  # Bursts between GM and UB; a scalar GM access counts as one.
    scalar_accesses: int = 0  # Every GetValue and SetValue.
    host_syncs: int = 0  # Reads by the host, blocking uploads and synchronize().
    aten_ops: list[str] = field(default_factory=list)  # Built-in operators, as "aten::fill_".


def _totals() -> dict[str, int]:
    library = torch_device.library()
    counters = (ctypes.c_int64 * 4)()
    library.npu_model_read_counters(counters)
    names = ("launches", "gm_bytes", "transfers", "scalar_accesses")
    return dict(zip(names, counters, strict=True), host_syncs=library.npu_model_host_syncs())


@contextmanager
def record() -> Iterator[Record]:
    library = torch_device.library()
    result, before, position = Record(), _totals(), library.npu_model_begin_log()
    try:
        yield result
    finally:
        result.aten_ops = library.npu_model_end_log(position).decode().split()
        for name, total in _totals().items():
            setattr(result, name, total - before[name])
