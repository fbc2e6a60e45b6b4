"""Runs a copy of the graph kernels with one kind of sync left out at a time.

`python -m npu_model.mutants [sync ...]` prints what the model said to each, as JSON. It needs a
process of its own, as the copy takes the real kernels' place.
"""

import ctypes
import json
import re
import sys

import torch

import ascend_ragged

from . import build, enable

COPY = build.BUILD / "mutants"

# The switch is read at run time, so one build serves every mutation.
_SWITCH = """#pragma once
#include "kernel_operator.h"
extern "C" { [[gnu::visibility("default")]] inline int dropped_sync = -1; }
namespace mutant {
template <AscendC::HardEvent event> NPU_API void SetFlag(int id) {
  if (dropped_sync != static_cast<int>(event)) AscendC::SetFlag<event>(id);
}
template <AscendC::HardEvent event> NPU_API void WaitFlag(int id) {
  if (dropped_sync != static_cast<int>(event)) AscendC::WaitFlag<event>(id);
}
template <pipe_t pipe> NPU_API void PipeBarrier() {
  if (dropped_sync != 16 + pipe) AscendC::PipeBarrier<pipe>();
}
}
"""
_SYNC = re.compile(r"(?:AscendC::)?\b(SetFlag|WaitFlag|PipeBarrier)<")
_PIPES = ["S", "V", "MTE2", "MTE3"]


def _code(sync: str) -> int:
    """`sync` is a flag such as "MTE2_V", a barrier such as "PIPE_V", or "none"."""
    if sync == "none":
        return -1
    first, second = sync.split("_")
    return (16 if first == "PIPE" else 4 * _PIPES.index(first)) + _PIPES.index(second)


def _load_copy() -> ctypes.CDLL:
    build.write_if_changed(COPY / "switch.h", _SWITCH)
    sources = []
    for original in sorted((build.ROOT / "kernels").glob("*/*.*")):
        copy = COPY / original.relative_to(build.ROOT)
        text = _SYNC.sub(r"::mutant::\1<", original.read_text())
        build.write_if_changed(copy, f'#include "../../switch.h"\n#line 1\n{text}')
        if copy.suffix == ".cpp" and copy.parent.name in ("group_softmax", "grouping"):
            sources.append(copy)
    return build.load_kernel_files(*sources, mode=ctypes.RTLD_GLOBAL)


def _complaint() -> str | None:
    torch.manual_seed(0)
    src, index = torch.randn(20_000, 8).to("npu"), torch.randint(500, (20_000,))
    try:
        for ids in (index, index.sort().values):
            ascend_ragged.graph_softmax(src, ids.to("npu"), 500)
    except RuntimeError as error:
        return str(error)
    return None


if __name__ == "__main__":
    switch = ctypes.c_int.in_dll(_load_copy(), "dropped_sync")
    enable(cores=3)
    complaints = {}
    for name in sys.argv[1:]:
        switch.value = _code(name)
        complaints[name] = _complaint()
    print(json.dumps(complaints))
