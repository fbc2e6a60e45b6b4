"""Counts what happens on the device, and estimates how long it would take."""

import ctypes
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from . import torch_device

_PIPES = ("S", "V", "MTE2", "MTE3")


@dataclass
class Launch:
    """One kernel launch. Every time is an estimate, and NaN on the 950, whose costs are unknown."""

    name: str
    blocks: int
    estimated_us: float  # launch_us, plus the larger of memory_us and the busiest core's time.
    launch_us: float
    memory_us: float  # The least that the shared memory needs.
    pipe_us: dict[str, float]  # How long each pipe of the busiest core is busy.
    core_us: list[float] = field(repr=False)
    load_us: float = field(repr=False)  # MTE2's busy time over all cores,
    overlapped_us: float = field(repr=False)  # and the part in which another pipe is busy too.

    @property
    def overlap(self) -> float:
        return self.overlapped_us / self.load_us if self.load_us else 0.0


@dataclass
class Record:
    """What happened on the device; filled in when the `with` block ends."""

    launches: int = 0
    gm_bytes: int = 0  # Read plus written by kernels.
    transfers: int = 0  # Bursts between GM and UB; a scalar GM access counts as one.
    scalar_accesses: int = 0  # Every GetValue and SetValue.
    host_syncs: int = 0  # Reads by the host, blocking uploads and synchronize().
    aten_ops: list[str] = field(default_factory=list)  # Built-in operators, as "aten::fill_".
    kernels: list[Launch] = field(default_factory=list)
    core_us: list[float] = field(default_factory=list)  # Each core's busy time over all launches.
    estimated_us: float = 0.0  # Of the launches, one after another. Built-in operators are free.
    overlap: float = 0.0  # The share of load time in which another pipe of that core is busy.


def _totals() -> dict[str, int]:
    library = torch_device.library()
    counters = (ctypes.c_int64 * 4)()
    library.npu_model_read_counters(counters)
    names = ("launches", "gm_bytes", "transfers", "scalar_accesses")
    return dict(zip(names, counters, strict=True), host_syncs=library.npu_model_host_syncs())


def _add_estimates(result: Record, report: bytes) -> None:
    result.core_us = [0.0] * torch_device.library().npu_model_cores()
    known = not torch_device.library().npu_model_is_950()
    for fields in json.loads(report):
        if not known:
            for name in (name for name in fields if name.endswith("_us")):
                fields[name] = (
                    [math.nan] * len(fields[name]) if name in ("pipe_us", "core_us") else math.nan
                )
        fields["pipe_us"] = dict(zip(_PIPES, fields["pipe_us"], strict=True))
        launch = Launch(**fields)
        result.kernels.append(launch)
        result.estimated_us += launch.estimated_us
        result.core_us += [0.0] * (len(launch.core_us) - len(result.core_us))
        for core, busy in enumerate(launch.core_us):
            result.core_us[core] += busy
    if loading := sum(launch.load_us for launch in result.kernels):
        result.overlap = sum(launch.overlapped_us for launch in result.kernels) / loading


@contextmanager
def record(launch_us: float | None = None, l2_bytes: int | None = None) -> Iterator[Record]:
    """Starts with an empty L2, unless inside another recording, whose parameters then hold.

    `launch_us` is the overhead of a launch on 48 cores. Both defaults are in src/costs.h.
    """
    library = torch_device.library()
    result, before, position = Record(), _totals(), library.npu_model_begin_log()
    first_launch = library.npu_model_begin_estimate(
        -1 if launch_us is None else launch_us, -1 if l2_bytes is None else l2_bytes
    )
    try:
        yield result
    finally:
        _add_estimates(result, library.npu_model_end_estimate(first_launch))
        result.aten_ops = library.npu_model_end_log(position).decode().split()
        for name, total in _totals().items():
            setattr(result, name, total - before[name])
