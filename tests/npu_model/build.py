"""Builds the model, the "npu" device, kernels and operators with ninja, under build/."""

import ctypes
import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from . import launchers

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
_TORCH = Path(torch.__file__).resolve().parent


def _digest(path: Path) -> str:
    return hashlib.sha256(bytes(path)).hexdigest()[:8]


BUILD = ROOT / "build" / "npu_model" / f"torch-{torch.__version__}-{_digest(_TORCH)}"

_COMMON = ["-fPIC", "-fvisibility=hidden", "-ffp-contract=off", f"-I{HERE / 'include'}"]
_MODEL = ["-std=c++17", "-O2", "-ftree-vectorize", "-Wall", "-Wextra"]
# Line tables and real calls give a violation its source lines. `cast-qual` finds a lost __gm__.
_KERNEL = ["-std=c++17", "-O1", "-g1", "-fno-builtin", "-fno-optimize-sibling-calls", "-Wall"]
_KERNEL += ["-Werror=cast-qual", "-Werror=double-promotion", f"-I{ROOT}"]
_WITH_TORCH = [
    "-std=c++20" if torch.__version__ >= "2.10" else "-std=c++17",
    f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
    f"-isystem{_TORCH / 'include'}",
    f"-I{ROOT}",
]
_TORCH_LIBRARIES = [f"-L{_TORCH / 'lib'}", f"-Wl,-rpath,{_TORCH / 'lib'}", "-lc10", "-ltorch_cpu"]

_FOR_CANN_ALONE = ("torch_npu", "status_memory")

_RULES = """
rule compile
  command = $cxx $flags -MMD -MF $out.d -c $in -o $out
  depfile = $out.d
rule compile_kernel
  command = $cxx $flags -MMD -MF $out.d -c $in -o $out && $check $out $in
  depfile = $out.d
rule link
  command = $cxx -shared -Wl,--no-undefined '-Wl,-rpath,$$ORIGIN' $in $flags -o $out
"""


def _escaped(path: Path | str) -> str:
    return str(path).replace("$", "$$").replace(" ", "$ ").replace(":", "$:")


def _command(words: Iterable[object]) -> str:
    return shlex.join(map(str, words)).replace("$", "$$")


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


class _Plan:
    """A ninja file in the making. Every library in it links to the model's."""

    MODEL = "libnpu_model.so"

    def __init__(self) -> None:
        check = _command([sys.executable, "-I", "-S", HERE / "device_code.py"])
        self.text = f"cxx = {os.environ.get('CXX', 'c++')}\ncheck = {check}\n{_RULES}"
        sources = sorted(HERE.glob("src/*.cpp"))
        objects = [self.compile(source, _MODEL) for source in sources]
        self._edge(self.MODEL, "link", objects, [f"-Wl,-soname,{self.MODEL}", "-ldl"])

    def _edge(self, output: str, rule: str, inputs: list[str], flags: list[str]) -> str:
        self.text += f"build {_escaped(output)}: {rule} {' '.join(map(_escaped, inputs))}\n"
        self.text += f"  flags = {_command(flags)}\n"
        return output

    def compile(self, source: Path, flags: list[str], rule: str = "compile") -> str:
        output = f"objects/{source.stem}-{_digest(source)}.o"
        return self._edge(output, rule, [str(source)], _COMMON + flags)

    def compile_as_one(self, name: str, sources: list[Path], flags: list[str]) -> str:
        """Torch's headers take most of the time, so they are read once."""
        write_if_changed(BUILD / name, "".join(f'#include "{source}"\n' for source in sources))
        return self.compile(BUILD / name, flags)

    def link(self, name: str, inputs: list[str], flags: list[str]) -> str:
        return self._edge(f"lib{name}.so", "link", [*inputs, self.MODEL], flags)

    def kernel_library(self, name: str, sources: list[Path]) -> str:
        """Also writes each aclrtlaunch_*.h into the directory `name`."""
        kernels = [kernel for source in sources for kernel in launchers.find_kernels(source)]
        headers = {BUILD / name / f"aclrtlaunch_{kernel.name}.h": kernel for kernel in kernels}
        for stale in set((BUILD / name).glob("*.h")) - set(headers):
            stale.unlink()
        for path, kernel in headers.items():
            write_if_changed(path, launchers.header(kernel))
        stubs = BUILD / name / "kernels.launch.cpp"
        write_if_changed(stubs, launchers.definitions(kernels))
        objects = [self.compile(source, _KERNEL, "compile_kernel") for source in sources]
        return self.link(name, [*objects, self.compile(stubs, ["-std=c++17", "-g1"])], [])

    def run(self) -> None:
        write_if_changed(BUILD / "build.ninja", self.text)
        search = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        ninja = shutil.which("ninja", path=search)
        if ninja is None:
            raise RuntimeError("the NPU model is built with ninja: pip install ninja")
        jobs = len(os.sched_getaffinity(0))
        done = subprocess.run([ninja, f"-j{jobs}"], cwd=BUILD, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"building for the NPU model failed:\n{done.stdout}{done.stderr}")


@contextmanager
def _planning() -> Iterator[_Plan]:
    """Keeps other processes out of the build directory until the result has been loaded."""
    BUILD.mkdir(parents=True, exist_ok=True)
    with open(BUILD / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield _Plan()


def load_device() -> ctypes.CDLL:
    """Loading registers the device. The model's own functions are reachable through it too."""
    with _planning() as plan:
        sources = [HERE / "device" / "operators.cpp", HERE / "device" / "device.cpp"]
        device = plan.compile_as_one("device.cpp", sources, _WITH_TORCH)
        library = plan.link("npu_device", [device], _TORCH_LIBRARIES)
        plan.run()
        return ctypes.CDLL(str(BUILD / library))


def load_operators() -> ctypes.CDLL:
    """Loading registers the project's operators for the device."""
    with _planning() as plan:
        kernels = plan.kernel_library("kernels", sorted(ROOT.glob("kernels/*/*.cpp")))
        sources = sorted(ROOT.glob("csrc/npu/*/*.cpp"))
        sources = [source for source in sources if source.stem not in _FOR_CANN_ALONE]
        sources.append(HERE / "device" / "runtime_model.cpp")
        flags = [*_WITH_TORCH, f"-I{BUILD / 'kernels'}"]
        operators = plan.compile_as_one("operators.cpp", sources, flags)
        library = plan.link("npu_operators", [operators, kernels], _TORCH_LIBRARIES)
        plan.run()
        return ctypes.CDLL(str(BUILD / library))


def load_kernel_files(*sources: Path, mode: int = ctypes.DEFAULT_MODE) -> ctypes.CDLL:
    """With RTLD_GLOBAL, these kernels replace their namesakes in operators that load later."""
    with _planning() as plan:
        library = plan.kernel_library(f"{sources[0].stem}-{_digest(sources[0])}", list(sources))
        plan.run()
        return ctypes.CDLL(str(BUILD / library), mode)
