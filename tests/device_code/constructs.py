"""Finds in LLVM IR what CUDA allows in device code, but CANN's compiler may not."""

import graphlib
import re

_FORBIDDEN = {
    "computes in double": r"^  .*\bdouble\b",
    "casts between float and an unsigned integer": r"= (?:uitofp|fptoui) ",
    "has a mutable static variable": r"^@\S+ = (?:[\w()]+ )*global ",
    "calls through a pointer": r"\bcall [^@\n]*%\d+\(",
}
_FUNCTION = re.compile(r"^define [^@\n]*@(\w+)(.*?)^}", re.MULTILINE | re.DOTALL)
_CALLEE = re.compile(r"\bcall [^@\n]*@(\w+)\(")


def forbidden_in(ir: str) -> list[str]:
    bodies = dict(_FUNCTION.findall(ir))
    places = {"the file": _FUNCTION.sub("", ir), **bodies}
    found = [
        f"{place} {complaint}"
        for place, text in places.items()
        for complaint, pattern in _FORBIDDEN.items()
        if re.search(pattern, text, re.MULTILINE)
    ]
    calls = {name: _CALLEE.findall(body) for name, body in bodies.items()}
    try:
        graphlib.TopologicalSorter(calls).prepare()
    except graphlib.CycleError as cycle:
        found.append(f"{cycle.args[1][0]} is recursive")
    return found
