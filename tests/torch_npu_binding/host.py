"""Sets up what an NPU host has, under build/: a venv with torch_npu, and a stand-in for CANN."""

import os
import platform
import re
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import torch

from npu_model import build as model
from support.processes import ROOT, run

HERE = Path(__file__).resolve().parent
TORCH = Path(torch.__file__).parent
TORCH_VERSION = torch.__version__.partition("+")[0]
CANN_VERSION = "8.5.0"
FOLDER = ROOT / "build" / f"binding-{sys.implementation.cache_tag}-torch{TORCH_VERSION}"
CANN = FOLDER / "cann"
PYTHON = FOLDER / "venv" / "bin" / "python"
SITE_PACKAGES = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": FOLDER / "venv"}))

# What CANN's set_env.sh exports. The development venv lends cmake and ninja.
VARIABLES = {
    "ASCEND_HOME_PATH": CANN,
    "ASCEND_OPP_PATH": CANN / "opp",
    "LD_LIBRARY_PATH": CANN / "lib64",
    "PATH": os.pathsep.join(
        [str(CANN / "bin"), str(Path(sys.executable).parent), *os.get_exec_path()]
    ),
    "PYTHONPATH": "",
}

# On a 950, torch_npu copies nothing unless these exist, although a plain copy never calls them.
# On an A2 it would prefer them, so they have a library of their own.
_NEEDED_ON_A_950 = ["aclnnInplaceCopy", "aclnnInplaceCopyGetWorkspaceSize"]
_OTHER_LIBRARIES = ["hccl", "acl_op_compiler", "acl_tdt_channel", "ge_runner", "graph", "opapi"]
_CANN_SYMBOL = re.compile(
    r" U ((?:acl|Hccl|Msprof|rt[A-Z]|_ZNK?\d+(?:ge|gert)\d)\w*)$", re.MULTILINE
)
# torch_npu looks these up by name. It is enough that they succeed.
_LOOKED_UP = """
aclSetCompileopt aclrtSetOpExecuteTimeOut aclrtSetOpWaitTimeout
aclrtSetStreamFailureMode aclrtSetStreamOverflowSwitch aclrtSynchronizeDevice
aclrtDestroyStreamForce aclrtCtxSetSysParamOpt
aclrtSetSysParamOpt aclrtGetSysParamOpt HcclSetConfig aclrtUseStreamResInCurrentThread
aclrtSetStreamAttribute aclmdlRIGetId
"""
_NPU_SMI = """#!/bin/sh
case "$*" in
  "info -l") echo "NPU ID : 0" ;;
  *"-c 0") printf 'Chip Type : Ascend\\nChip Name : 910B1\\n' ;;
esac
"""


def pip(*arguments, **variables):
    return run(PYTHON, "-m", "pip", *arguments, **VARIABLES | variables)


def on_a_950(chip):
    """The variables that make the stand-in one of these chips."""
    return {"STAND_IN_CHIP": chip, "LD_LIBRARY_PATH": f"{CANN}/950{os.pathsep}{CANN}/lib64"}


def _pybind11_abi(library):
    return re.search(rb"__pybind11_internals_v\w+", library.read_bytes())[0]


def make_venv():
    """It borrows torch, pip and pytest from the running interpreter."""
    if not (SITE_PACKAGES / "torch_npu").exists():
        venv.create(PYTHON.parents[1], symlinks=True)
        borrowed = {sysconfig.get_path("purelib"), str(TORCH.parent)}
        (SITE_PACKAGES / "borrowed.pth").write_text("\n".join(borrowed))
        pip("install", "--no-compile", "--no-deps", f"torch_npu=={TORCH_VERSION}", "pyyaml")
    if _pybind11_abi(TORCH / "lib/libtorch_python.so") != _pybind11_abi(
        SITE_PACKAGES / "torch_npu/lib/libtorch_npu.so"
    ):
        shutil.copy(HERE / "without_distributed.py", SITE_PACKAGES)
        (SITE_PACKAGES / "without_distributed.pth").write_text("import without_distributed")


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _make_runtime(lib64):
    with model._planning() as plan:
        kernels = plan.kernel_library("kernels", sorted(ROOT.glob("kernels/*/*.cpp")))
        plan.run()
        for library in (kernels, plan.MODEL):
            shutil.copy(model.BUILD / library, lib64)

    torch_npu = SITE_PACKAGES / "torch_npu"
    wanted = run("nm", "-Du", *torch_npu.glob("_C*.so"), *torch_npu.glob("lib/lib[tn]*.so"))
    names = sorted({*_CANN_SYMBOL.findall(wanted), *_LOOKED_UP.split()})
    idle = lib64 / "idle.cpp"
    _write(idle, "".join(f'extern "C" [[gnu::weak]] int {n}() {{ return 0; }}\n' for n in names))

    link = [os.environ.get("CXX", "c++"), "-std=c++17", "-shared", "-fPIC", f"-L{lib64}"]
    sources = [*HERE.glob("cann/*.cpp"), idle]
    flags = [f"-I{model.HERE}/include", f'-DCANN_VERSION="{CANN_VERSION}"']
    run(*link, *flags, *sources, "-lnpu_model", "-ldl", f"-o{lib64}/libascendcl.so")
    for name in _OTHER_LIBRARIES:
        run(*link, "-Wl,--no-as-needed", "-lascendcl", f"-o{lib64}/lib{name}.so")
    failing = CANN / "950" / "failing.cpp"
    _write(failing, "".join(f'extern "C" int {n}() {{ return 1; }}\n' for n in _NEEDED_ON_A_950))
    run(*link, failing, f"-o{failing.parent}/libopapi.so")


def make_cann():
    shutil.rmtree(CANN, ignore_errors=True)
    cmake = CANN / "compiler" / "tikcpp" / "ascendc_kernel_cmake"
    for folder in (cmake, *(CANN / name for name in ("include", "lib64", "opp", "runtime"))):
        folder.mkdir(parents=True)
    for file in (
        HERE / "cann/ascendc.cmake",
        HERE / "cann/host_stub.py",
        model.HERE / "launchers.py",
    ):
        shutil.copy(file, cmake)
    info = CANN / f"{platform.machine()}-linux" / "ascend_toolkit_install.info"
    _write(info, f"version={CANN_VERSION}\n")
    _write(CANN / "bin" / "npu-smi", _NPU_SMI)
    (CANN / "bin" / "npu-smi").chmod(0o755)
    _make_runtime(CANN / "lib64")


def build_wheel(folder, **variables):
    """As `make wheel` does, but with the build tools at hand."""
    arguments = ["--no-deps", "--no-build-isolation", "--wheel-dir", folder, ROOT]
    pip("wheel", *arguments, ASCEND_RAGGED_LOCAL_VERSION=1, **variables)
    (wheel,) = folder.glob("*.whl")
    return wheel
