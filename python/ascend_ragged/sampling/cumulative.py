"""ATB's top-p sampling from running sums of sorted probabilities."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._core.arguments import as_tensor
from .._core.checks import (
    check_dtype,
    check_npu_float,
    check_same_device,
    checks_requested,
    shape_error,
)
from .._core.registry import Operator, define_composite
from .checks import check_one_source, check_uniform, check_vocabulary, draw_uniform
from .glibc_rand import atb_uniform

_OP = "topp_sample"


def _check(cum_probs: Tensor, top_p: Tensor, uniform: Tensor) -> None:
    check_vocabulary(_OP, "cum_probs", cum_probs)
    check_dtype(_OP, "top_p", top_p, cum_probs.dtype)
    rows = cum_probs.shape[0]
    if top_p.shape not in ((rows, 1), (1, 1)):
        raise shape_error(_OP, "top_p", top_p, f"[{rows}, 1] or [1, 1]")
    check_same_device(_OP, "top_p", top_p, "cum_probs", cum_probs)
    check_uniform(_OP, uniform, "cum_probs", cum_probs)
    if cum_probs.shape[1] >= 2**31:
        raise shape_error(_OP, "cum_probs", cum_probs, "V under 2^31 for int32 results")


def _fake(cum_probs: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
    rows = cum_probs.shape[0]
    return cum_probs.new_empty((rows, 1), dtype=torch.int32), cum_probs.new_empty(
        rows, dtype=torch.int32
    )


def _falls(sums: Tensor, earlier: Tensor) -> Tensor:
    """Whether sums lie over 2 % below earlier ones. Rounding makes a row dip by less."""
    return sums < torch.minimum(0.98 * earlier, 1.02 * earlier)


def _check_values(cum_probs: Tensor, *_: Tensor) -> None:
    """The kernels look at a row's two ends. Other falls are searched for only on request."""
    if cum_probs.shape[0] == 0:
        return
    step = 1 if checks_requested() else max(cum_probs.shape[1] - 1, 1)
    sums = cum_probs.detach()[:, ::step].cpu().float()
    highest = sums.cummax(1).values  # NaN from the first NaN on.
    bad = _falls(sums, highest)
    if checks_requested():
        bad |= highest.isnan() & ~sums.isnan()
    if len(falls := bad.nonzero()):
        row, at = falls[0].tolist()
        raise ValueError(
            f"{_OP}: cum_probs[{row}, {at * step}] is {sums[row, at]:g} after "
            f"{highest[row, at]:g}, expected running sums, which never fall"
        )


def _portable(cum_probs: Tensor, top_p: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
    sums = cum_probs.float()
    below = (sums < top_p.float()).sum(1, keepdim=True)
    last = below.clamp(min=1) - 1
    reached = (sums <= uniform.reshape(-1, 1) * sums.gather(1, last)).sum(1, keepdim=True)
    start = torch.zeros_like(last)
    bad = _falls(sums.gather(1, start + (sums.shape[1] - 1)), sums.gather(1, start))
    index, count = (t.masked_fill(bad, -1).int() for t in (torch.minimum(reached, last), below))
    return index, count.squeeze(1)


_with_uniform = Operator(
    check=_check,
    check_values=_check_values,
    raises_on_cpu=False,
    check_npu=lambda cum_probs, *_: check_npu_float(_OP, "cum_probs", cum_probs),
    fake=_fake,
    portable=_portable,
).define("_topp_sample(Tensor cum_probs, Tensor top_p, Tensor uniform) -> (Tensor, Tensor)")

_topp_sample = define_composite(
    "topp_sample(Tensor cum_probs, Tensor top_p, Tensor? uniform=None) "
    "-> (Tensor select_index, Tensor select_range)",
    lambda cum_probs, top_p, uniform: _with_uniform(
        cum_probs, top_p, draw_uniform(cum_probs) if uniform is None else uniform
    ),
)


def topp_sample(
    cum_probs: Tensor,
    top_p: Tensor,
    uniform: Tensor | None = None,
    *,
    rand_seed: int | Sequence[int] | None = None,
    generator: torch.Generator | None = None,
) -> tuple[Tensor, Tensor]:
    """Samples by ATB's rule, which drops the token that crosses p. New code wants `sample`.

    Args:
        cum_probs: `[B, V]` running sums, so each row never falls. One that ends over 2 % below its
            start is an error on the CPU and gives -1 on a device.
        top_p: `[B, 1]` or `[1, 1]`, of the same dtype.
        uniform: B float32 numbers in `[0, 1]`; drawn from torch's generator if left out.
        rand_seed: Draws what ATB draws on glibc: from one seed, successive numbers down the rows;
            from several, each row's own seed's first number. A missing seed is 0.
        generator: Draws from this generator. For eager mode only.

    Returns:
        `select_index`, int32 `[B, 1]`, and `select_range`, int32 `[B]`: how many sums lie below p.
    """
    check_one_source(_OP, uniform=uniform, rand_seed=rand_seed, generator=generator)
    as_tensor(_OP, "cum_probs", cum_probs)
    if rand_seed is not None:
        check_vocabulary(_OP, "cum_probs", cum_probs)
        uniform = atb_uniform(rand_seed, cum_probs.shape[0], cum_probs.device)
    elif generator is not None:
        uniform = draw_uniform(cum_probs, generator)
    return _topp_sample(cum_probs, top_p, uniform)
