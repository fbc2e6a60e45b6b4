"""Runs every operator on a device and compares it with float64 on the CPU."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

from .._registry import ops, portable_forms
from . import edges, graph, packed, sampling
from .environment import describe
from .trial import Trial, worst_error

_FAMILIES = (graph, edges, packed, sampling)
_TYPES = (torch.float32, torch.float16, torch.bfloat16)


def trials(dtype: torch.dtype) -> list[Trial]:
    generator = torch.Generator().manual_seed(0)
    return [trial for family in _FAMILIES for trial in family.trials(dtype, generator)]


def _milliseconds(call: Callable[[], Any], device: torch.device) -> float:
    calls_in_a_row = 5
    synchronize = getattr(getattr(torch, device.type, None), "synchronize", lambda: None)
    times = []
    for _ in range(7):
        start = time.perf_counter()
        for _ in range(calls_in_a_row):
            call()
        synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times) / calls_in_a_row * 1e3


def _run(trial: Trial, device: torch.device, bench: bool) -> tuple[bool, str]:
    args = [arg.to(device) if isinstance(arg, torch.Tensor) else arg for arg in trial.args]
    call = functools.partial(getattr(ops, trial.op), *args, **trial.kwargs)
    error = worst_error(call(), trial.expected())
    report = f"{error:4.2f} of the allowed error"
    if bench:
        portable = functools.partial(portable_forms[trial.op], *args, **trial.kwargs)
        ours, theirs = _milliseconds(call, device), _milliseconds(portable, device)
        report += f"  {ours:8.3f} ms, portable {theirs:8.3f} ms ({theirs / ours:.1f}x)"
    return error <= 1, report


def check(device: torch.device, *, bench: bool = False) -> bool:
    """Prints a report that can be pasted into a bug report, and says whether all was well."""
    for name, value in describe(device).items():
        print(f"{name:<12}{value}")
    print()
    verdicts = []
    for dtype in _TYPES:
        for trial in trials(dtype):
            # Named first, so that a kernel that hangs or kills the process can be told.
            type_name = str(dtype).removeprefix("torch.")
            print(f"{trial.op:<22}{type_name:<10}{trial.case:<26}", end="", flush=True)
            try:
                passed, report = _run(trial, device, bench)
            except Exception as error:  # The other operators' results still belong in the report.
                passed, report = False, f"{type(error).__name__}: {error}"
            print(f"{'ok' if passed else 'FAILED':<8}{report}")
            verdicts.append(passed)
    print(f"\n{sum(verdicts)} passed, {len(verdicts) - sum(verdicts)} failed")
    return all(verdicts)
