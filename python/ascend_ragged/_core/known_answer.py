"""A small launch that shows whether the Ascend C kernels work on an NPU.

CANN's launchers report success when the kernels failed to register, and every operator would then
return unwritten memory. The kernels also need NaN and infinity to survive a cast to half precision,
and integer products to wrap round.
"""

import math
import struct

import torch

NAME = "ascend_ragged_native::known_answer"
torch.library.define(NAME, "(Device device, float[] values) -> float[]")

_VALUES = [math.nan, -math.inf, math.inf, 0.0, 1.0, -2.0, 0.5, 3.0]  # Exact in the half types.
_BITS = struct.unpack("8i", struct.pack("8f", *_VALUES))
_EXPECTED = [
    *_VALUES,  # After a trip through float16.
    *_VALUES,  # After one through bfloat16.
    *map(math.exp, _VALUES),
    *((3 * bits + 2**31) % 2**32 - 2**31 for bits in _BITS),
]


def _matches(found: float, expected: float) -> bool:
    return (
        math.isnan(found) if math.isnan(expected) else math.isclose(found, expected, rel_tol=1e-3)
    )


def fault_of(device: torch.device) -> str | None:
    """Why the kernels cannot be trusted on this device, or None if they can."""
    try:
        results = torch.ops.ascend_ragged_native.known_answer(device, _VALUES)
    except RuntimeError as error:
        return f"a test launch of the kernels failed: {error}"
    if not any(results):
        chip = torch.get_device_module(device).get_device_name(device)
        return (
            "a test launch of the kernels wrote nothing, so they did not register with CANN; the "
            f"CANN that built them may not know the chip {chip}, so rebuild with a newer one"
        )
    wrong = [pair for pair in zip(results, _EXPECTED, strict=True) if not _matches(*pair)]
    if not wrong:
        return None
    found, expected = wrong[0]
    cause = f"a test launch of the kernels gave {found} in place of {expected}"
    if math.isnan(expected) and found == 0:
        return (
            f"{cause}, so the NPU is in saturation mode; unset INF_NAN_MODE_FORCE_DISABLE and "
            "INF_NAN_MODE_ENABLE"
        )
    return f"{cause}; please report this, with what `python -m ascend_ragged check` says there"
