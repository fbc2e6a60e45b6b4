"""Runs every operator and a short training on a device, and compares with float64 on the CPU."""

import contextlib
import faulthandler
import functools
import statistics
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import torch

from .._core import native
from .._core.checks import type_name
from .._core.registry import operators
from . import (
    attention,
    edges,
    group_softmax,
    grouping,
    packed_softmax,
    padding,
    reduce,
    repeat,
    sampling,
    training,
)
from .environment import describe
from .record import Dice, Record, worst_error

FAMILIES = {
    family.__name__.rpartition(".")[2]: family.RECORDS
    for family in (
        group_softmax,
        edges,
        attention,
        reduce,
        packed_softmax,
        padding,
        repeat,
        sampling,
    )
}
RECORDS = [record for records in (*FAMILIES.values(), grouping.RECORDS) for record in records]
_STDOUT = 1


def _heading(op: str, dtype: torch.dtype, case: str) -> str:
    return f"{op:<27}{type_name(dtype):<11}{case:<28}"


def _judged(error: float) -> tuple[bool, str]:
    return error <= 1, f"{error:4.2f} of the allowed error"


class Trial(NamedTuple):
    record: Record
    dtype: torch.dtype
    case: str
    args: tuple[Any, ...]

    def __str__(self) -> str:
        return _heading(self.record.op, self.dtype, self.case)

    def on(self, device: torch.device | str) -> list[Any]:
        return [arg.to(device) if isinstance(arg, torch.Tensor) else arg for arg in self.args]


def trials(records: Iterable[Record], scale: float = 1) -> Iterator[Trial]:
    for record in records:
        for dtype in record.types:
            for case, args in record.samples(Dice(dtype, scale)):
                yield Trial(record, dtype, case, args)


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
    operator, args = operators[trial.record.op], trial.on(device)
    call = functools.partial(operator.signature.call, *args)
    passed, report = _judged(worst_error(call(), trial.record.reference(*trial.args)))
    if bench:
        portable = functools.partial(operator.portable, *args)
        ours, theirs = _milliseconds(call, device), _milliseconds(portable, device)
        report += f"  {ours:8.3f} ms, portable {theirs:8.3f} ms ({theirs / ours:.1f}x)"
    return passed, report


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


def _verdict(name: str, attempt: Callable[[], tuple[bool, str]], timeout: float) -> bool:
    with _step(name, timeout):
        try:
            passed, report = attempt()
        except Exception as error:  # The other operators' results still belong in the report.
            passed, report = False, f"{type(error).__name__}: {error}"
    print(f"{'ok' if passed else 'FAILED':<8}{report}")
    return passed


def check(device: torch.device, *, bench: bool, skip: Collection[str], timeout: float) -> bool:
    """Prints a report that can be pasted into a bug report, and says whether all was well."""
    for name, find in describe(device).items():
        with _step(f"{name:<12}", timeout):
            print(find())
    if device.type in ("cpu", "npu") and native.backend(device) == "portable":
        print(f"\nFAILED: the portable forms would run on {device} in place of the kernels")
        return False

    print("\nIf the report ends early, its last operator hung or crashed. --skip leaves one out.\n")
    verdicts = [
        _verdict(str(trial), functools.partial(run, trial, device, bench), timeout)
        for trial in trials(record for record in RECORDS if record.op not in skip)
    ]
    if training.NAME not in skip:
        name = _heading(training.NAME, torch.float32, f"{training.STEPS} steps through autograd")
        verdicts.append(_verdict(name, lambda: _judged(training.training_error(device)), timeout))
    skipped = f"; skipped {', '.join(skip)}" if skip else ""
    print(f"\n{sum(verdicts)} passed, {len(verdicts) - sum(verdicts)} failed{skipped}")
    return all(verdicts)
