"""Finds the torch that the user already has, even from inside an isolated build."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

_DESCRIBE_TORCH = """
import json, os, sys, torch
print(json.dumps({
    "python": list(sys.version_info[:2]),
    "version": torch.__version__,
    "root": os.path.dirname(torch.__file__),
    "cxx11_abi": torch.compiled_with_cxx11_abi(),
}))
"""


@dataclass(frozen=True)
class Torch:
    version: str
    root: str
    cxx11_abi: bool


def _environments() -> list[dict[str, str]]:
    # With torch_npu installed and CANN not sourced, autoloading makes `import torch` fail.
    given = {**os.environ, "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    # pip isolates a build through these two variables alone.
    unisolated = {k: v for k, v in given.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    return [given, unisolated]


def _interpreters() -> list[str]:
    if chosen := os.environ.get("ASCEND_RAGGED_PYTHON"):
        return [chosen]
    # uv builds in a venv of its own, and the user's interpreter comes next on PATH.
    on_path = (shutil.which("python", path=folder) for folder in os.get_exec_path())
    return list(dict.fromkeys([sys.executable, *filter(None, on_path)]))


def find_torch() -> Torch:
    interpreters = _interpreters()
    for python in filter(shutil.which, interpreters):
        for env in _environments():
            probe = subprocess.run(
                [python, "-c", _DESCRIBE_TORCH], env=env, capture_output=True, text=True
            )
            if probe.returncode == 0:
                found = json.loads(probe.stdout.splitlines()[-1])
                if tuple(found.pop("python")) == sys.version_info[:2]:
                    return Torch(**found)
    raise SystemExit(
        "ascend-ragged is built against the torch you will run it with, but found none for Python "
        f"{sys.version_info.major}.{sys.version_info.minor} in {', '.join(interpreters)}.\n"
        "Install it first (pip install torch), or name the interpreter that has it:\n"
        "    ASCEND_RAGGED_PYTHON=/path/to/python pip install ."
    )
