"""The method that every family's benchmark shares.

Ours and the peers take turns in one process, each through its public Python call with its own
output allocation. Results are compared before anything is timed, and times are medians.
"""

import gc
import importlib
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

Call = Callable[[], Tensor]

MIN_ROUNDS = 3
# A turn is several calls in a row where they are short, so that none is timed only in the state
# that its predecessor left the caches and the heap in. Every call counts towards the median.
TURN_SECONDS = 0.02
MAX_TURN_CALLS = 10


@dataclass(frozen=True)
class Settings:
    data: Path | None
    rows: re.Pattern[str]
    skipped_peers: re.Pattern[str] | None
    seconds: float

    def wants_row(self, name: str) -> bool:
        return self.rows.search(name) is not None

    def wants_peer(self, name: str) -> bool:
        return not (self.skipped_peers and self.skipped_peers.search(name))


@dataclass(frozen=True)
class Timing:
    """Seconds a call. `copy` moves the same bytes into memory that is already mapped."""

    ours: float
    peers: dict[str, float]
    copy: float

    @property
    def speedup(self) -> float:
        return min(self.peers.values(), default=float("nan")) / self.ours


def optional_module(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except (ImportError, OSError):
        return None


def _median_seconds(calls: Sequence[Call], seconds: float) -> list[float]:
    samples: list[list[float]] = [[] for _ in calls]
    deadline = time.perf_counter() + seconds
    rounds = 0
    gc.disable()
    try:
        while rounds < MIN_ROUNDS or time.perf_counter() < deadline:
            for call, times in zip(calls, samples, strict=True):
                turn_end = time.perf_counter() + TURN_SECONDS
                for _ in range(MAX_TURN_CALLS):
                    start = time.perf_counter()
                    call()
                    end = time.perf_counter()
                    times.append(end - start)
                    if end > turn_end:
                        break
            rounds += 1
    finally:
        gc.enable()
    return [statistics.median(times) for times in samples]


def race(
    ours: Call, peers: Mapping[str, Call], *, copy_bytes: int, tolerance: float, seconds: float
) -> Timing:
    """`tolerance` bounds the norm of a peer's difference from our result, relative to its norm."""
    expected = ours().detach().double()
    for name, peer in peers.items():
        error = float((peer().detach() - expected).norm() / expected.norm())
        if not error <= tolerance:
            raise AssertionError(f"{name} differs from us by {error:.2g}, expected {tolerance:g}")
    del expected

    source = torch.ones(max(copy_bytes // 4, 1))
    target = source.clone()
    mine, *theirs, copy = _median_seconds(
        [ours, *peers.values(), lambda: target.copy_(source)], seconds
    )
    return Timing(mine, dict(zip(peers, theirs, strict=True)), copy)


@dataclass(frozen=True)
class Contest:
    """A race against one peer."""

    ours: Call
    peer: Call
    copy_bytes: int  # The size of a copy that moves as many bytes.
    tolerance: float = 0.0

    def race(self, seconds: float) -> Timing:
        return race(
            self.ours,
            {"peer": self.peer},
            copy_bytes=self.copy_bytes,
            tolerance=self.tolerance,
            seconds=seconds,
        )


def draw(shape: Sequence[int], dtype: torch.dtype = torch.float32, seed: int = 1) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def with_backward(function: Callable[..., Tensor], grad: Tensor, *inputs: Tensor) -> Call:
    """Finds the gradients of all the inputs, and returns the first."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    return lambda: torch.autograd.grad(function(*leaves), leaves, grad)[0]


def scratch_bytes(call: Call) -> int:
    """The most that the calling thread holds from torch's allocator, beyond the result."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or it logs each start and stop.
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        result = call()
    events = profiler.profiler.kineto_results.events()
    held = peak = 0
    for event in sorted(events, key=lambda event: event.start_ns()):
        if event.name() == "[memory]":
            held += event.nbytes()
            peak = max(peak, held)
    return peak - result.nbytes


def milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:.0f}"


def verdict(ratio: float, target: float) -> str:
    return f"{target:g}x {'met' if ratio >= target else 'MISSED'}"


class Table:
    """Prints Markdown, a row as soon as it is known. A table without rows prints nothing."""

    def __init__(self, title: str, columns: Sequence[str]) -> None:
        self._title = title
        self._columns = columns
        self._widths = [34, *(max(len(column), 10) for column in columns[1:])]
        self._started = False

    def add(self, *cells: str) -> None:
        if not self._started:
            self._started = True
            print(f"\n{self._title}\n")
            self._print(self._columns)
            self._print("-" * width for width in self._widths)
        self._print(cells)

    def _print(self, cells: Iterable[str]) -> None:
        padded = (cell.ljust(width) for cell, width in zip(cells, self._widths, strict=True))
        print("|", " | ".join(padded), "|", flush=True)
