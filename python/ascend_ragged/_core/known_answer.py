"""A small launch that shows whether the Ascend C kernels work on an NPU.

CANN's launchers report success when the kernels failed to register, and every operator would then
return unwritten memory. The launch also tries, on several cores, the instructions that are
likeliest to act otherwise than the kernels assume. kernels/common/known_answer.cpp is its kernel.
"""

import itertools
import math
import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

NAME = "ascend_ragged_native::known_answer"
torch.library.define(NAME, "(Device device, int[] operands) -> int[]")

_CORES, _LANES, _SLOT_WORDS = 4, 64, 128
_RAGGED = _LANES - 3  # A count that ends inside a block.

_VALUES = [math.nan, -math.inf, math.inf, 0.0, 1.0, -2.0, 0.5, 3.0] * 8  # Exact in the half types.
_KEYS = [float(1 + 7 * i % 23) for i in range(_RAGGED)] + [30.0] * 3  # With ties.
_LONGS = [base + i for i in range(8) for base in (0, -9, 2**31 - 4, -(2**31) - 4)]
_LONGS += [base + i for i in range(8) for base in (2**32, -(2**32), 2**62, -(2**63))]
_OFFSETS = [4 * (37 * i % _LANES) for i in range(_LANES)]  # In bytes. Also the sorts' payloads.
_BLOCK_OFFSETS = [32 * ((3 * i + 1) % 8) for i in range(_LANES)]

# The table in the launchers of CANN 9.1.0. They take a 950 by the start of its name.
_KNOWN_TO_CANN = re.compile(r"ascend910b([1-4]|2c|4-1)|ascend910_93([89]1|[6-9]2)|ascend950\w*")


class _Answer(NamedTuple):
    instruction: str
    format: str  # Of struct.
    expected: Sequence[float]
    tolerance: float = 0


def _words(code: str, numbers: Sequence[float]) -> list[int]:
    return list(memoryview(struct.pack(f"{len(numbers)}{code}", *numbers)).cast("i"))


def _launch(device: torch.device) -> list[int]:
    """A slot that the cores share, and then each core's slots. What is not written stays 0."""
    operands = _words("f", _VALUES + _KEYS) + _words("q", _LONGS) + _OFFSETS + _BLOCK_OFFSETS
    return torch.ops.ascend_ragged_native.known_answer(device, operands)


def _by_falling_key(lanes: Sequence[int]) -> list[int]:
    return sorted(lanes, key=lambda lane: -_KEYS[lane])


def _records(lanes: Sequence[int]) -> list[int]:
    keys = _words("f", _KEYS)
    return [word for lane in lanes for word in (keys[lane], _OFFSETS[lane])]


def _sort_answers(reported_counts: Sequence[int]) -> Iterator[_Answer]:
    first, second = _by_falling_key(range(32)), _by_falling_key(range(32, 64))
    yield _Answer("Sort32", "i", _records(first + second))
    yield _Answer("MrgSort", "i", _records(_by_falling_key(first + second)))
    # A merge that is to stop when a list ends may stop anywhere, if it says where and gets on.
    merged = _by_falling_key(first + second[:8])[: max(sum(reported_counts), 1)]
    from_first = sum(lane < 32 for lane in merged)
    yield _Answer("GetMrgSortResult", "i", [from_first, len(merged) - from_first])
    yield _Answer("MrgSort that stops when a list ends", "i", _records(merged))


def _answers(slots: Sequence[Sequence[int]]) -> list[_Answer]:
    """What each of one core's slots must hold."""
    chosen = [value >= 0.5 for value in _VALUES]
    answers = [
        _Answer("Cast to and from float16", "f", _VALUES),
        _Answer("Cast to and from bfloat16", "f", _VALUES),
        _Answer(
            "Cast from int64 to int32", "i", [min(max(n, -(2**31)), 2**31 - 1) for n in _LONGS]
        ),
        _Answer("Exp", "f", [math.exp(value) for value in _VALUES], tolerance=1e-3),
        _Answer("Muls of int32", "I", [3 * bits % 2**32 for bits in _words("f", _VALUES)]),
        _Answer("WholeReduceSum", "f", [sum(_KEYS[:_RAGGED])]),
        _Answer("WholeReduceMax", "f", [max(_KEYS[:_RAGGED])]),
        _Answer("BlockReduceSum", "f", [sum(_KEYS[i : i + 8]) for i in range(0, _LANES, 8)]),
        _Answer("Brcb", "f", [_KEYS[i // 8] for i in range(_LANES)]),
    ]
    return [
        *answers,
        *_sort_answers(reported_counts=slots[len(answers) + 2][:2]),
        _Answer("Gather", "f", [_KEYS[offset // 4] for offset in _OFFSETS]),
        _Answer(
            "Gatherb", "f", [_KEYS[_BLOCK_OFFSETS[i // 8] // 4 + i % 8] for i in range(_LANES)]
        ),
        _Answer(
            "CompareScalar or Select", "f", [_KEYS[i] if c else -1 for i, c in enumerate(chosen)]
        ),
        _Answer("GatherMask by bits", "f", list(itertools.compress(_KEYS[:_RAGGED], chosen))),
        _Answer("GatherMask of odd words", "i", [n >> 32 for n in _LONGS[:_RAGGED]]),
    ]


_SHARED_ANSWER = _Answer(
    "DataCopyPad of bytes that lie between other cores'",
    "B",
    [byte for turn in range(_LANES) for byte in [turn % _CORES + 1] * 5 + [0] * 2],
)


def _mismatch(answer: _Answer, slot: Sequence[int]) -> str | None:
    numbers = [n for (n,) in struct.iter_unpack(answer.format, struct.pack(f"{len(slot)}i", *slot))]
    for found, expected in itertools.zip_longest(numbers, answer.expected, fillvalue=0):
        both_nan = math.isnan(found) and math.isnan(expected)
        if both_nan or math.isclose(found, expected, rel_tol=answer.tolerance):
            continue
        cause = f"in a test launch, {answer.instruction} gave {found} in place of {expected}"
        if answer.instruction.startswith("Cast") and math.isnan(expected) and found == 0:
            return (
                f"{cause}, so the NPU is in saturation mode; unset INF_NAN_MODE_FORCE_DISABLE and "
                "INF_NAN_MODE_ENABLE"
            )
        return f"{cause}; please report this, with what `python -m ascend_ragged check` says there"
    return None


def _not_registered(chip: str) -> str:
    cause = "a test launch of the kernels wrote nothing, so they did not register with CANN"
    if _KNOWN_TO_CANN.fullmatch(chip.lower()):
        return f"{cause}; CANN 9.1.0 knows the {chip}, so rebuild with that, and run with it too"
    return (
        f"{cause}; up to 9.1.0 at least, CANN cannot launch custom kernels of this kind on the "
        f"{chip}, so use another chip, or filter out ascend_ragged.FallbackWarning"
    )


def fault_of(device: torch.device) -> str | None:
    """Why the kernels cannot be trusted on this device, or None if they can."""
    try:
        words = _launch(device)
    except RuntimeError as error:
        return f"a test launch of the kernels failed: {error}"
    if not any(words):
        return _not_registered(torch.get_device_module(device).get_device_name(device))
    shared, *slots = (words[i : i + _SLOT_WORDS] for i in range(0, len(words), _SLOT_WORDS))
    each = len(slots) // _CORES
    for core in range(_CORES):
        own = slots[core * each : (core + 1) * each]
        if not any(map(any, own)):
            return f"in a test launch, core {core} wrote nothing; please report this"
        for answer, slot in zip(_answers(own), own, strict=True):
            if fault := _mismatch(answer, slot):
                return fault
    return _mismatch(_SHARED_ANSWER, shared)
