"""Runs every operator on a device and compares it with float64 on the CPU."""

import contextlib
import faulthandler
import functools
import statistics
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch

from .. import _native
from .._registry import ops, portable_forms
from . import edges, graph, packed, sampling
from .environment import describe
from .trial import Trial, worst_error

_FAMILIES = (graph, edges, packed, sampling)
_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_STDOUT = 1


def trials() -> list[Trial]:
    generator = torch.Generator().manual_seed(0)
    with_floats = [
        trial
        for dtype in _TYPES
        for family in _FAMILIES
        for trial in family.trials(dtype, generator)
    ]
    return [*with_floats, *packed.other_trials(generator), *sampling.other_trials()]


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


def run(trial: Trial, device: torch.device, bench: bool = False) -> tuple[bool, str]:
    args = [arg.to(device) if isinstance(arg, torch.Tensor) else arg for arg in trial.args]
    call = functools.partial(getattr(ops, trial.op), *args, **trial.kwargs)
    error = worst_error(call(), trial.expected())
    report = f"{error:4.2f} of the allowed error"
    if bench:
        portable = functools.partial(portable_forms[trial.op], *args, **trial.kwargs)
        ours, theirs = _milliseconds(call, device), _milliseconds(portable, device)
        report += f"  {ours:8.3f} ms, portable {theirs:8.3f} ms ({theirs / ours:.1f}x)"
    return error <= 1, report


@contextlib.contextmanager
def _step(name: str, timeout: float) -> Iterator[None]:
    """Names a step first, so that a hang or a crash in it ends the report on that line."""
    print(name, end="", flush=True)
    faulthandler.enable(_STDOUT)
    faulthandler.dump_traceback_later(timeout, file=_STDOUT, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def check(device: torch.device, *, bench: bool, skip: Collection[str], timeout: float) -> bool:
    """Prints a report that can be pasted into a bug report, and says whether all was well."""
    for name, find in describe(device).items():
        with _step(f"{name:<12}", timeout):
            print(find())
    if device.type in ("cpu", "npu") and _native.backend(device) == "portable":
        print(f"\nFAILED: the portable forms would run on {device} in place of the kernels")
        return False

    print("\nIf the report ends early, its last operator hung or crashed. --skip leaves one out.\n")
    everything = trials()
    verdicts = []
    for trial in (trial for trial in everything if trial.op not in skip):
        with _step(f"{trial.op:<22}{trial.type_name:<11}{trial.case:<28}", timeout):
            try:
                passed, report = run(trial, device, bench)
            except Exception as error:  # The other operators' results still belong in the report.
                passed, report = False, f"{type(error).__name__}: {error}"
        print(f"{'ok' if passed else 'FAILED':<8}{report}")
        verdicts.append(passed)
    skipped = f", {len(everything) - len(verdicts)} skipped" if skip else ""
    print(f"\n{sum(verdicts)} passed, {len(verdicts) - sum(verdicts)} failed{skipped}")
    return all(verdicts)
