"""Finds the user's torch, even from inside an isolated build, and their CANN and chip."""

import functools
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

_DESCRIBE_TORCH = """
import importlib.util, json, os, sys, torch
from importlib import metadata
torch_npu = importlib.util.find_spec("torch_npu")
print(json.dumps({
    "python": list(sys.version_info[:2]),
    "version": torch.__version__,
    "root": os.path.dirname(torch.__file__),
    "cxx11_abi": torch.compiled_with_cxx11_abi(),
    "npu_root": torch_npu and torch_npu.origin and os.path.dirname(torch_npu.origin),
    "npu_version": next((each.version for each in metadata.distributions(name="torch_npu")), None),
}))
"""

# A build for one chip of a family serves them all. Plain "ascend910b" is the first 910.
CHIP_FAMILIES = {
    "Atlas A2 or A3": re.compile(r"ascend910b\d\w*(-\d)?|ascend910_93\d\d"),
    "Ascend 950": re.compile(r"ascend950\w*"),
}
_NAME_THE_CHIP = (
    "Name it with ASCEND_RAGGED_SOC_VERSION, such as ascend910b1 (Atlas A2), ascend910_9391 (A3) "
    "or ascend950pr_9599"
)
_CPU_ONLY = (
    "or build for the CPU alone, with ASCEND_HOME_PATH unset and ASCEND_RAGGED_REQUIRE_NPU=0."
)
_OLDEST_TORCH = (2, 7, 1)


@dataclass(frozen=True)
class Torch:
    version: str
    root: str
    cxx11_abi: bool
    npu_root: str | None  # Of the torch_npu beside it.
    npu_version: str | None

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.version)[:3]))


@dataclass(frozen=True)
class Cann:
    root: Path
    cmake: Path
    version: str
    chip: str

    @property
    def target(self) -> str:
        """The name that stands for the chip's family. CANN's CMake lacks some of the others."""
        is_950 = CHIP_FAMILIES["Ascend 950"].fullmatch(self.chip)
        return "ascend950pr_9599" if is_950 else "ascend910b1"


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


@functools.cache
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
        "Install it first (pip install torch; docs/install.md has the command for an NPU host), or "
        "name the interpreter that has it:\n"
        "    ASCEND_RAGGED_PYTHON=/path/to/python pip install ."
    )


def _npu_smi(*arguments: str) -> dict[str, str]:
    """The first value of each "name : value" that `npu-smi info` prints."""
    try:
        text = subprocess.check_output(["npu-smi", "info", *arguments], text=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return {}
    rows = (line.partition(":") for line in reversed(text.splitlines()))
    return {" ".join(name.split()): value.strip() for name, _, value in rows}


def _detect_chip() -> str:
    if not (card := _npu_smi("-l").get("NPU ID")):
        return ""
    board = _npu_smi("-t", "board", "-i", card)
    if "Chip Name" not in board:
        board = _npu_smi("-t", "board", "-i", card, "-c", "0")
    name = board.get("Chip Name", "")
    if "a2g3" in name.lower():  # What one edition of the driver calls an A2.
        return "ascend910b1"
    # An A2 has type "Ascend" and name "910B1"; an A3 has name "Ascend910" and NPU name "9391".
    # A 950 is named as an A3 is.
    kind = "" if name.startswith("Ascend") else board.get("Chip Type", "")
    return "_".join(filter(None, [kind + name, board.get("NPU Name")]))


def find_chip() -> str:
    chip = (os.environ.get("ASCEND_RAGGED_SOC_VERSION") or _detect_chip()).lower()
    if not chip:
        raise SystemExit(f"npu-smi did not report a chip. {_NAME_THE_CHIP}, {_CPU_ONLY}")
    if not any(names.fullmatch(chip) for names in CHIP_FAMILIES.values()):
        note = " (that name means the first Ascend 910)" if chip == "ascend910b" else ""
        raise SystemExit(
            f"The chip is {chip}{note}, expected an Atlas A2 or A3, or an Ascend 950. "
            f"{_NAME_THE_CHIP}, {_CPU_ONLY}"
        )
    return chip


def _cann_version(root: Path) -> str:
    for name in (
        f"{platform.machine()}-linux/ascend_toolkit_install.info",
        "compiler/version.info",
    ):
        text = (root / name).read_text() if (root / name).is_file() else ""
        if found := re.search(r"^version=(\S+)", text, re.IGNORECASE | re.MULTILINE):
            return found[1]
    return "unknown"


def _needs_toolkit(torch: Torch) -> str | None:
    """Why a build without NPU kernels would be a mistake. pip hides all but an error."""
    required = os.environ.get("ASCEND_RAGGED_REQUIRE_NPU", "")
    if required not in ("", "0", "1"):
        raise SystemExit(f"ASCEND_RAGGED_REQUIRE_NPU is {required!r}, expected 0 or 1.")
    if required == "1":
        return "ASCEND_RAGGED_REQUIRE_NPU=1"
    return "torch_npu is installed" if torch.npu_root and required != "0" else None


def find_cann(torch: Torch) -> Cann | None:
    """The toolkit to build the NPU kernels with, or None for a build without them."""
    home = os.environ.get("ASCEND_HOME_PATH", "")
    script = "tikcpp/ascendc_kernel_cmake/ascendc.cmake"
    places = [
        Path(home, part, script) for part in ("tools", "compiler", f"{platform.machine()}-linux")
    ]
    cmake = next(filter(Path.is_file, places), None) if home else None
    need = _needs_toolkit(torch)
    if cmake is None:
        if need is None:
            return None
        found = f"{home} holds no {script}" if home else "ASCEND_HOME_PATH is not set"
        raise SystemExit(
            f"{need}, but {found}. Install the CANN toolkit and source its set_env.sh, or set "
            "ASCEND_RAGGED_REQUIRE_NPU=0 to build without the NPU kernels."
        )
    if torch.npu_root is None:
        raise SystemExit(
            f"CANN is in {home}, but torch {torch.version} has no torch_npu beside it to build "
            f"against. Install that first (docs/install.md lists the versions), {_CPU_ONLY}"
        )
    root = Path(home).absolute()
    cann = Cann(root, cmake.absolute(), _cann_version(root), find_chip())
    if CHIP_FAMILIES["Ascend 950"].fullmatch(cann.chip) and cann.version.startswith(("7.", "8.")):
        raise SystemExit(f"CANN is {cann.version}, expected 9.0.0 or later for the {cann.chip}.")
    return cann


def torch_requirement(torch: Torch) -> str:
    """The libraries load beside this torch alone. Its +cpu and CUDA builds both satisfy it."""
    if torch.release < _OLDEST_TORCH:
        oldest = ".".join(map(str, _OLDEST_TORCH))
        raise SystemExit(f"torch is {torch.version}, expected {oldest} or later. Upgrade it first.")
    return f"torch=={torch.version.partition('+')[0]}"


def torch_npu_requirement(torch: Torch) -> str:
    """Each post-release of torch_npu goes with one CANN, so the build's own is the one to get."""
    if torch.npu_version:
        return f"torch_npu=={torch.npu_version.partition('+')[0]}"
    return f"torch_npu=={'.'.join(map(str, torch.release))}.*"


def local_version(torch: Torch, cann: Cann | None) -> str:
    """What a wheel was built for, such as torch2.9.0.cann8.5.0.ascend910b1."""
    target = f"cann{cann.version}.{cann.chip}" if cann else "cpu"
    return re.sub(r"[^a-z0-9]+", ".", f"torch{torch.version.partition('+')[0]}.{target}".lower())
