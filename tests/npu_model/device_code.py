"""A build step that rejects what the device compiler lacks: double, libm and the C++ runtime.

It reads the compiled object, so host-only functions in a shared header do not count.
"""

import re
import subprocess
import sys

_DOUBLE = re.compile(
    r"\tv?(?:(?:add|sub|mul|div|sqrt|min|max|round|u?comi|cmp\w*)[sp]d|cvt\w*[sp]d\w*)\s"  # x86-64
    r"|\t(?:f(?!mov)\w+|[su]cvtf)\s.*\b(?:d\d+,|, d\d+$)"  # AArch64
)
_SOURCE_LINE = re.compile(r"/.*:\d+")
_RELOCATION = re.compile(r": R_\w+\s+(.+?)(?:[-+]0x\w+)?$")
_ALLOWED_SYMBOL = re.compile(
    r"npu_model::|mem(?:cpy|set|move)$|_Unwind_|__gxx_personality|__stack_chk|_GLOBAL_OFFSET_TABLE_"
    r"|std::terminate|__cxa_(?:call_terminate|begin_catch)"  # Violations unwind through kernels.
)


def _output(*command: str) -> list[str]:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()


def faults(compiled: str, source: str) -> list[str]:
    symbols = _output("nm", "--undefined-only", "--demangle", compiled)
    missing = {line.split(maxsplit=1)[1] for line in symbols}
    missing = {symbol for symbol in missing if not _ALLOWED_SYMBOL.match(symbol)}
    found, places, place = [], dict.fromkeys(sorted(missing), source), source
    for line in _output("objdump", "-d", "-l", "-r", "-C", "--no-show-raw-insn", compiled):
        if match := _SOURCE_LINE.match(line):
            place = match[0]
        elif _DOUBLE.search(line):
            found.append(f"{place}: device code computes in double")
        elif (match := _RELOCATION.search(line)) and match[1] in missing:
            places[match[1]] = place
    for symbol, place in places.items():
        found.append(f"{place}: device code calls {symbol}, but has no libm or C++ runtime")
    return list(dict.fromkeys(found))


if __name__ == "__main__":
    sys.exit("\n".join(faults(*sys.argv[1:])) or 0)
