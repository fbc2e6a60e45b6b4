"""Finds kernels by regular expression, as CANN does, and writes their launch functions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_KERNEL = re.compile(r'extern\s+"C"\s+__global__\s+__aicore__\s+void\s+(\w+)\s*\(([^{]*)\)\s*\{')
_LIST = re.compile(r"RAGGED_PARAMETERS\(\s*(\w+)\s*\)")
_ENTRY = re.compile(r"(\w+)\(([\w:]+), (\w+)\)")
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


def _fields(name: str, header: str) -> Iterator[str]:
    """Expands a list of kernels/*/*launch.h, which CANN leaves to the preprocessor."""
    (entries,) = re.findall(rf"#define {name}\(FIELD, ENUM\)(.*)", header)
    for macro, kind, field in _ENTRY.findall(entries):
        if macro in ("FIELD", "ENUM"):
            yield f"{kind if macro == 'FIELD' else 'int32_t'} {field}"
        else:
            yield from _fields(macro, header)


def find_kernels(source: Path) -> list[Kernel]:
    kernels = []
    for name, listed in _KERNEL.findall(_COMMENT.sub("", source.read_text())):
        if named := _LIST.fullmatch(listed.strip()):
            paths = {source.with_name("launch.h"), *source.parents[1].glob("*/walk_launch.h")}
            header = _COMMENT.sub("", "".join(map(Path.read_text, paths))).replace("\\\n", "")
            listed = ",".join(_fields(named[1], header))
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
