"""Builds the native libraries with CMake."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).parent.resolve()
sys.path.insert(0, str(ROOT))

from build_support import find_torch  # noqa: E402

VERSION = "0.1.0"


class CMakeBuild(build_ext):
    def run(self) -> None:
        torch = find_torch()
        package = Path(self.get_ext_fullpath("ascend_ragged._C")).parent.resolve()
        # One folder for each interpreter and torch keeps rebuilds incremental.
        build = ROOT / "build" / f"cmake-{sys.implementation.cache_tag}-torch{torch.version}"
        settings = {
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_INSTALL_PREFIX": package,
            "Python_EXECUTABLE": sys.executable,
            "pybind11_DIR": pybind11.get_cmake_dir(),
            "TORCH_ROOT": torch.root,
            "TORCH_VERSION": torch.version,
            "TORCH_CXX11_ABI": int(torch.cxx11_abi),
        }
        configure = [f"-D{name}={value}" for name, value in settings.items()]
        if ninja := shutil.which("ninja"):
            configure += ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}"]
        configure += shlex.split(os.environ.get("CMAKE_ARGS", ""))
        jobs = os.environ.get("MAX_JOBS", str(os.cpu_count() or 1))
        subprocess.run(["cmake", "-S", ROOT, "-B", build, *configure], check=True)
        subprocess.run(["cmake", "--build", build, "--parallel", jobs], check=True)
        subprocess.run(["cmake", "--install", build, "--component", "package"], check=True)


setup(
    version=VERSION,
    ext_modules=[Extension("ascend_ragged._C", sources=[])],
    cmdclass={"build_ext": CMakeBuild},
)
