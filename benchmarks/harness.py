"""The method that every family's benchmark shares.

Ours and the peers take turns in one process, each through its public Python call with its own
output allocation. Results are compared before anything is timed, and times are medians.
"""

import ctypes
import gc
import importlib
import math
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

import ascend_ragged
from headlines import label_of
from tables import RESULTS, Table, judged, milliseconds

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
    headlines_only: bool = False

    def wants_row(self, name: str, title: str = "") -> bool:
        if self.headlines_only:
            return label_of(title, name) is not None
        return self.rows.search(name) is not None

    def wants_peer(self, name: str) -> bool:
        return not (self.skipped_peers and self.skipped_peers.search(name))


def optional_module(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except (ImportError, OSError):
        return None


def median_seconds(calls: Sequence[Call], seconds: float) -> list[float]:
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


@dataclass(frozen=True)
class Contest:
    ours: Call
    peers: Mapping[str, Call]
    copy_bytes: int = 0  # The size of a copy that moves as many bytes.
    tolerance: float = 0.0  # Of the norm of a peer's difference from our result, over its norm.


@dataclass(frozen=True)
class Race:
    name: str
    prepare: Callable[[], Contest]
    # The speed-up to reach: over the fastest peer, or over each one named. Below 1, the peer is
    # another call of ours that does less.
    target: float | Mapping[str, float | None] | None


def _compare(expected: Tensor, peers: Mapping[str, Call], tolerance: float) -> None:
    for name, peer in peers.items():
        error = float((peer().detach() - expected).norm() / expected.norm())
        if not error <= tolerance:
            raise AssertionError(f"{name} differs by {error:.2g}, expected {tolerance:g}")


def _time(contest: Contest, settings: Settings) -> tuple[float, dict[str, float], float]:
    """Seconds for us, for each peer, and for a copy into memory that is already mapped."""
    peers = {name: call for name, call in contest.peers.items() if settings.wants_peer(name)}
    if contest.tolerance < math.inf:
        _compare(contest.ours().detach().double(), peers, contest.tolerance)
    source = torch.ones(max(contest.copy_bytes // 4, 1))
    target = source.clone()
    calls = [contest.ours, *peers.values(), lambda: target.copy_(source)]
    ours, *theirs, copy = median_seconds(calls, settings.seconds)
    return ours, dict(zip(peers, theirs, strict=True)), copy


def run_races(title: str, races: Iterable[Race], settings: Settings) -> None:
    columns = ["Workload", "Ours, ms", "Peers, ms".ljust(34), "Speed-up".ljust(20), "Over a copy"]
    table = Table(title, columns)
    for race in (race for race in races if settings.wants_row(race.name, title)):
        torch.compiler.reset()  # Each row gets code for its own shapes.
        contest = race.prepare()
        ours, peers, copy = _time(contest, settings)
        if isinstance(race.target, Mapping):
            goals = [(peer, race.target.get(peer)) for peer in peers]
        else:
            goals = [(min(peers, key=peers.__getitem__), race.target)] if peers else []
        cells = [
            race.name,
            milliseconds(ours),
            ", ".join(f"{name} {milliseconds(time)}" for name, time in peers.items()),
            ", ".join(judged(peers[peer] / ours, goal, at_least=True) for peer, goal in goals),
            f"{ours / copy:.1f}" if contest.copy_bytes else "",
        ]
        table.add(*cells)
        record = {"table": title, "row": race.name, "ours": ours, "peers": peers}
        record["met"] = [peers[peer] / ours >= goal for peer, goal in goals if goal]
        record["headline"] = label_of(title, race.name)
        if record["headline"]:
            calls = contest.ours, next(iter(contest.peers.values()))
            record["peaks"] = [peak_bytes(call) for call in calls]
        RESULTS["races"].append(record)


def draw(shape: Sequence[int], dtype: torch.dtype = torch.float32, seed: int = 1) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def with_backward(function: Callable[..., Tensor], grad: Tensor, *inputs: Tensor) -> Call:
    """Finds the gradients of all the inputs, and returns the first."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    return lambda: torch.autograd.grad(function(*leaves), leaves, grad)[0]


def peak_bytes(call: Call) -> int:
    """The most that the calling thread holds from torch's allocator, the result included."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or it logs each start and stop.
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        call()
    events = profiler.profiler.kineto_results.events()
    held = peak = 0
    for event in sorted(events, key=lambda event: event.start_ns()):
        if event.name() == "[memory]":
            held += event.nbytes()
            peak = max(peak, held)
    return peak


def scratch_bytes(call: Call) -> int:
    return peak_bytes(call) - call().nbytes


def _resident_peak() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10


def _resident_growth(prepare: Callable[[str], Call], threads: int, kind: str) -> int:
    torch.set_num_threads(threads)
    (
        torch.ones(512, 512, requires_grad=True) @ torch.ones(512, 512)
    ).sum().backward()  # Starts the threads.
    step = prepare(kind)
    ctypes.CDLL(None).malloc_trim(0)  # Or the steps would find memory that preparing left mapped.
    ascend_ragged.empty_cache()
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before = _resident_peak()
    step()
    step()  # This one meets whatever the first left in the pool.
    return _resident_peak() - before


def measure_memory(
    title: str,
    steps: Mapping[str, tuple[Callable[[str], Call], float | None]],
    ours: str,
    peer: str,
    settings: Settings,
) -> None:
    """Each row has a function from `ours` or `peer` to a step, and how many times less to take."""
    table = Table(
        f"{title}: growth of a fresh process in two steps, idle pooled blocks included",
        ["Workload", "Ours, MB", f"{peer}, MB", "Smaller by"],
    )
    spawn = multiprocessing.get_context("spawn")
    for name, (prepare, least) in steps.items():
        if settings.wants_row(f"memory, {name}"):
            with ProcessPoolExecutor(2, spawn, max_tasks_per_child=1) as processes:
                measure = partial(_resident_growth, prepare, torch.get_num_threads())
                mine, theirs = processes.map(measure, (ours, peer))
            table.add(
                name,
                f"{mine / 1e6:.0f}",
                f"{theirs / 1e6:.0f}",
                judged(theirs / mine, least, at_least=True),
            )
