"""The numbers that ATB draws with glibc's `srand` and `rand`, computed without calling them."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

_DEGREE, _SEPARATION, _DISCARDED = 31, 3, 310

# An NPUGraph reads a captured copy's source at every replay, and torch_npu before 2.11 reuses it.
_kept_for_replay: list[Tensor] = []


def _draws(seed: int, count: int) -> list[int]:
    state = [seed - 2**32 if seed >= 2**31 else seed or 1]
    while len(state) < _DEGREE:
        state.append(16807 * state[-1] % (2**31 - 1))
    state += state[:_SEPARATION]
    for _ in range(_DISCARDED + count):
        state.append((state[-_DEGREE] + state[-_SEPARATION]) % 2**32)
    return [word >> 1 for word in state[len(state) - count :]]


@functools.lru_cache(maxsize=4096)
def _first_draw(seed: int) -> int:
    return _draws(seed, 1)[0]


def _row_draws(seeds: Sequence[int], rows: int) -> list[int]:
    if len(seeds) <= 1:
        return _draws(seeds[0] if seeds else 0, rows)
    return [_first_draw(seeds[row] if row < len(seeds) else 0) for row in range(rows)]


def _check_seeds(seeds: Sequence[int]) -> None:
    for i, seed in enumerate(seeds):
        if not isinstance(seed, int) or not 0 <= seed < 2**32:
            raise ValueError(f"topp_sample: rand_seed[{i}] is {seed}, expected an int in [0, 2^32)")


def _fake(seeds: Sequence[int], rows: int) -> Tensor:
    return torch.empty(rows, dtype=torch.float32, device="cpu")


def _uniform(seeds: Sequence[int], rows: int) -> Tensor:
    _check_seeds(seeds)
    if rows < 0:
        raise ValueError(f"topp_sample: rows is {rows}, expected 0 or more")
    uniform = _fake(seeds, rows)  # First, so that an absurd count fails before it is drawn.
    draws = torch.tensor(_row_draws(seeds, rows), dtype=torch.float32, device="cpu")
    return torch.div(draws, 2**31, out=uniform)  # RAND_MAX is 2^31 once it is a float.


# An operator, so that a compiled graph holds neither the seeds nor the batch size as constants.
_NAME = "ascend_ragged::_glibc_uniform"
torch.library.define(
    _NAME, "(SymInt[] seeds, SymInt rows) -> Tensor", tags=(torch.Tag.pt2_compliant_tag,)
)
torch.library.impl(_NAME, "default", _uniform)
torch.library.register_fake(_NAME, _fake)


def atb_uniform(seeds: Sequence[int], rows: int, device: torch.device) -> Tensor:
    _check_seeds(seeds)  # The schema would refuse some without naming them.
    uniform = torch.ops.ascend_ragged._glibc_uniform.default(list(seeds), rows)
    if device.type in ("npu", "cuda") and not torch.compiler.is_compiling():
        pinned = uniform.pin_memory()
        if device.type == "npu" and torch.get_device_module(device).is_current_stream_capturing():
            _kept_for_replay.append(pinned)
        return pinned.to(device, non_blocking=True)
    return uniform.to(device)
