"""Compiles kernels with clang 15, on which CANN's device compiler is based, and no vendor code."""

import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
KERNELS = sorted(ROOT.glob("kernels/*/*.cpp"))

_CLANG = "clang++-15"
_FLAGS = ["-std=c++17", "-ffreestanding", "-nostdinc++", "-fno-exceptions"]
_FLAGS += [f"-I{HERE / 'include'}", f"-I{ROOT / 'tests' / 'npu_model' / 'include'}"]


class Rejected(Exception):
    """Holds the compiler's messages."""


def _compile(source: Path, flags: list[str], output: str) -> str:
    if shutil.which(_CLANG) is None:
        raise FileNotFoundError(f"these checks need {_CLANG}: apt-get install clang-15")
    command = [_CLANG, *_FLAGS, *flags, str(source), "-o", output]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise Rejected(done.stderr)
    return done.stdout


def device_ir(source: Path) -> str:
    """Unoptimised LLVM IR of the device functions. CUDA's rules for those are close to CANN's."""
    flags = ["-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib"]
    flags += ["-Xclang", "-fno-cuda-host-device-constexpr", "-Wno-unknown-cuda-version"]
    return _compile(source, [*flags, "-Werror=cast-qual", "-O0", "-S", "-emit-llvm"], "-")


def inlined_bytes(source: Path) -> int:
    """The code's size with every call inlined, at CANN's -O3. AArch64 stands in for the device."""
    with tempfile.NamedTemporaryFile(suffix=".o") as compiled:
        _compile(source, ["--target=aarch64-linux-gnu", "-O3", "-c"], compiled.name)
        listing = subprocess.check_output(["size", "-A", compiled.name], text=True)
    return sum(int(line.split()[1]) for line in listing.splitlines() if line.startswith(".text"))
