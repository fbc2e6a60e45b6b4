"""Finds kernels by regular expression, as CANN does, and writes their launch functions."""

import re
from dataclasses import dataclass
from pathlib import Path

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_KERNEL = re.compile(r'extern\s+"C"\s+__global__\s+__aicore__\s+void\s+(\w+)\s*\(([^)]*)\)\s*\{')
_PARAMETER = re.compile(r"(?:const\s+)?(GM_ADDR|float|bool|u?int(?:8|16|32|64)_t)\s+(\w+)")


@dataclass(frozen=True)
class Kernel:
    name: str
    parameters: tuple[tuple[str, str], ...]  # (type, name)

    @property
    def launch_signature(self) -> str:
        rest = "".join(
            f", {'void*' if kind == 'GM_ADDR' else kind} {name}" for kind, name in self.parameters
        )
        return f"uint32_t aclrtlaunch_{self.name}(uint32_t blockDim, aclrtStream stream{rest})"


def find_kernels(source: Path) -> list[Kernel]:
    kernels = []
    for name, listed in _KERNEL.findall(_COMMENT.sub("", source.read_text())):
        parameters = []
        for text in filter(None, map(str.strip, listed.split(","))):
            match = _PARAMETER.fullmatch(text)
            if match is None:
                raise ValueError(
                    f"{source}: kernel {name} takes '{text}', expected GM_ADDR, float, bool or a "
                    "fixed-width integer"
                )
            parameters.append((match[1], match[2]))
        kernels.append(Kernel(name, tuple(parameters)))
    return kernels


def header(kernel: Kernel) -> str:
    return f"""#pragma once
#include <cstdint>
typedef void* aclrtStream;
#ifndef ACLRT_LAUNCH_KERNEL
#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel
#endif
extern "C" {kernel.launch_signature};
"""


def definitions(kernels: list[Kernel]) -> str:
    text = """#include "model/host.h"
typedef void* aclrtStream;
#define GM_ADDR volatile uint8_t*
"""
    for kernel in kernels:
        types = ", ".join(kind for kind, _ in kernel.parameters)
        values = ", ".join(f"static_cast<{kind}>({name})" for kind, name in kernel.parameters)
        text += f"""
extern "C" void {kernel.name}({types});
extern "C" [[gnu::visibility("default")]] {kernel.launch_signature} {{
  auto body = [&] {{ ::{kernel.name}({values}); }};
  auto call = [](void* closure) {{ (*static_cast<decltype(body)*>(closure))(); }};
  return npu_model_launch("{kernel.name}", blockDim, call, &body);
}}
"""
    return text
