"""The Ascend C kernels of the packed-sequence operators, counted on the host model."""

import npu_packed_softmax
import npu_padding
import npu_repeat
from harness import Settings


def run(settings: Settings) -> None:
    for part in (npu_packed_softmax, npu_repeat, npu_padding):
        part.run(settings)
