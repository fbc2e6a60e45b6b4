"""Builds the native libraries with CMake."""

import fcntl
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

from build_support import (  # noqa: E402
    Cann,
    find_cann,
    find_torch,
    local_version,
    torch_npu_requirement,
    torch_requirement,
)

VERSION = "0.2.0"
BUILD = ROOT / "build"
NPU_LIBRARIES = ("libascend_ragged_npu.so", "libascend_ragged_kernels.so")


def cmake_build(source: Path, build: Path, options: list[str], **settings: object) -> None:
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    configure = ["-DCMAKE_BUILD_TYPE=Release", *defines, *options]
    jobs = os.environ.get("MAX_JOBS", str(os.cpu_count() or 1))
    subprocess.run(["cmake", "-S", source, "-B", build, *configure], check=True)
    subprocess.run(["cmake", "--build", build, "--parallel", jobs], check=True)


def cmake_install(build: Path, package: Path) -> None:
    command = ["cmake", "--install", str(build), "--component", "package", "--prefix", str(package)]
    subprocess.run(command, check=True)


def build_kernels(cann: Cann) -> Path:
    if " " in str(ROOT):
        raise SystemExit(f"CANN cannot build in a path with a space: move '{ROOT}' elsewhere.")
    build = BUILD / "kernels"
    # CANN's steps rewrite their own outputs in place, so they start afresh.
    shutil.rmtree(build, ignore_errors=True)
    cmake_build(
        ROOT / "kernels",
        build,
        ["-GUnix Makefiles"],
        CMAKE_INSTALL_PREFIX=build / "install",
        ASCEND_CANN_PACKAGE_PATH=cann.root,
        ASCEND_PYTHON_EXECUTABLE=sys.executable,
        ASCENDC_CMAKE=cann.cmake,
        SOC_VERSION=cann.target,
    )
    return build


def build_into(package: Path) -> None:
    torch = find_torch()
    cann = find_cann(torch)
    options = [
        f"-DTORCH_ROOT={torch.root}",
        f"-DTORCH_VERSION={torch.version}",
        f"-DTORCH_CXX11_ABI={int(torch.cxx11_abi)}",
    ]
    if ninja := shutil.which("ninja"):
        options += ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}"]
    options += shlex.split(os.environ.get("CMAKE_ARGS", ""))

    # One folder for each interpreter and torch keeps rebuilds incremental.
    main = BUILD / f"cmake-{sys.implementation.cache_tag}-torch{torch.version}"
    cmake_build(
        ROOT,
        main,
        options,
        Python_EXECUTABLE=sys.executable,
        pybind11_DIR=pybind11.get_cmake_dir(),
        SOC_VERSION=cann.chip if cann else "",
        CANN_VERSION=cann.version if cann else "",
    )
    for stale in NPU_LIBRARIES:
        (package / stale).unlink(missing_ok=True)
    cmake_install(main, package)
    if cann:
        binding = main.with_name(f"{main.name}-npu")
        cmake_build(
            ROOT / "csrc" / "npu",
            binding,
            options,
            TORCH_NPU_ROOT=torch.npu_root,
            CANN_ROOT=cann.root,
            KERNELS_BUILD=build_kernels(cann),
        )
        cmake_install(binding, package)


class CMakeBuild(build_ext):
    def run(self) -> None:
        BUILD.mkdir(exist_ok=True)
        # Builds for different targets share these folders.
        with open(BUILD / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            build_into(Path(self.get_ext_fullpath("ascend_ragged._C")).parent.resolve())


def version() -> str:
    if os.environ.get("ASCEND_RAGGED_LOCAL_VERSION") != "1":
        return VERSION
    torch = find_torch()
    return f"{VERSION}+{local_version(torch, find_cann(torch))}"


setup(
    version=version(),
    install_requires=[torch_requirement(find_torch())],
    extras_require={
        "npu": [torch_npu_requirement(find_torch())],
        "pyg": ["torch_geometric>=2.7,<2.9"],
    },
    ext_modules=[Extension("ascend_ragged._C", sources=[])],
    cmdclass={"build_ext": CMakeBuild},
)
