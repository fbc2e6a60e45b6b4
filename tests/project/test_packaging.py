"""Installs the package as a user would: with pip's isolation, beside an existing torch."""

import dataclasses
import os
import shutil
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
import torch

import build_support
from ascend_ragged._core import native
from support.processes import ROOT, run

USE_THE_PACKAGE = """
import sys, torch, ascend_ragged
assert ascend_ragged.__file__.startswith(sys.prefix), ascend_ragged.__file__
assert ascend_ragged.backend("cpu") == "cpu"
y = ascend_ragged.graph_softmax(torch.zeros(3), torch.tensor([4, 0, 4]))
assert y.tolist() == [0.5, 1, 0.5]
print(torch.__file__)
"""


class Environment:
    """A new venv, which borrows this one's torch and pip unless it is `bare`."""

    def __init__(self, folder, bare=False):
        venv.create(folder, symlinks=True)
        self.folder, self.python = folder, folder / "bin" / "python"
        (self.site_packages,) = folder.glob("lib/python*/site-packages")
        if not bare:
            borrowed = {sysconfig.get_path("purelib"), str(Path(torch.__file__).parents[1])}
            (self.site_packages / "borrowed.pth").write_text("\n".join(borrowed))

    def run(self, *arguments, cwd=None, **variables):
        # As in a user's shell, the development venv's cmake and ninja are out of sight.
        path = os.pathsep.join(p for p in os.get_exec_path() if Path(p) != Path(sys.prefix, "bin"))
        variables = {"PATH": path, "PYTHONPATH": ""} | variables
        return run(self.python, *arguments, cwd=cwd or self.folder, **variables)

    def pip(self, *arguments, cwd=None):
        log = self.run("-m", "pip", *arguments, "--verbose", cwd=cwd)
        assert "Collecting torch" not in log

    def assert_package_works(self):
        assert self.run("-c", USE_THE_PACKAGE).splitlines()[-1] == torch.__file__

    def assert_demo_runs(self):
        examples = shutil.copytree(ROOT / "examples", self.folder / "examples")
        assert "accuracy" in self.run(examples / "train_gat.py", "--epochs", "2")


@pytest.fixture
def user(tmp_path):
    return Environment(tmp_path / "venv")


def test_wheel(user, tmp_path):
    user.pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        files = [name for name in archive.namelist() if ".dist-info/" not in name]
        (metadata,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        requirements = archive.read(metadata).decode().replace("torch-npu", "torch_npu")
    built_for = torch.__version__.partition("+")[0]
    assert f"Requires-Dist: torch=={built_for}\n" in requirements
    assert f"Requires-Dist: torch_npu=={built_for}" in requirements
    assert "ascend_ragged/py.typed" in files
    assert {name.split("/")[0] for name in files} == {"ascend_ragged", "ascend_ragged_vllm.py"}
    assert not any("npu_model" in name for name in files)
    user.pip("install", wheel)
    user.assert_package_works()
    user.assert_demo_runs()


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


@pytest.mark.slow
def test_install_from_a_clone(user, clone):
    user.pip("install", ".", cwd=clone)
    shutil.rmtree(clone)
    user.assert_package_works()


@pytest.mark.slow
def test_install_from_a_git_url(user):
    user.pip("install", f"git+{ROOT.as_uri()}")
    user.assert_package_works()
    user.assert_demo_runs()


@pytest.mark.slow
def test_install_from_an_sdist(user, clone, tmp_path):
    run(sys.executable, "setup.py", "sdist", "--dist-dir", tmp_path, cwd=clone)
    user.pip("install", *tmp_path.glob("*.tar.gz"))
    user.assert_package_works()


FIND_TORCH = """
import build_support
try:
    print(build_support.find_torch().root)
except SystemExit as stop:
    print(stop)
"""
CURE = "ASCEND_RAGGED_PYTHON=/path/to/python pip install ."


@pytest.fixture
def find_torch(tmp_path):
    bare = Environment(tmp_path / "bare", bare=True)
    defaults = {"PATH": bare.python.parent, "ASCEND_RAGGED_PYTHON": ""}
    return lambda **variables: bare.run("-c", FIND_TORCH, cwd=ROOT, **defaults | variables)


def test_absent_torch_stops_the_build_with_the_cure(find_torch):
    message = find_torch()
    assert "pip install torch" in message
    assert CURE in message


def test_wrong_interpreter_stops_the_build_with_the_cure(find_torch, tmp_path):
    on_path = Path(sys.executable).parent  # Has torch, but is not the one that was asked for.
    message = find_torch(ASCEND_RAGGED_PYTHON=tmp_path / "no-python", PATH=on_path)
    assert str(tmp_path / "no-python") in message
    assert CURE in message


@pytest.mark.parametrize("variable", ["ASCEND_RAGGED_PYTHON", "PATH"])
def test_finds_torch_in_another_interpreter(variable, find_torch, user):
    value = user.python.parent if variable == "PATH" else user.python
    assert find_torch(**{variable: value}).strip() == str(Path(torch.__file__).parent)


TORCH = build_support.Torch("2.9.0+cpu", "torch", True, "torch_npu", "2.9.0.post2+git1a2b")
TORCH_ALONE = dataclasses.replace(TORCH, npu_root=None, npu_version=None)


def test_requirements_name_what_the_build_used():
    assert build_support.torch_requirement(TORCH) == "torch==2.9.0"
    assert build_support.torch_npu_requirement(TORCH) == "torch_npu==2.9.0.post2"
    assert build_support.torch_npu_requirement(TORCH_ALONE) == "torch_npu==2.9.0.*"


def test_old_torch_stops_the_build():
    with pytest.raises(SystemExit, match=r"torch is 2\.7\.0\+cpu, expected 2\.7\.1 or later"):
        build_support.torch_requirement(dataclasses.replace(TORCH, version="2.7.0+cpu"))


@pytest.fixture
def npu_smi(tmp_path, monkeypatch):
    """A CANN toolkit, and a function that installs an npu-smi which prints the given board."""
    cmake = tmp_path / "compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake"
    cmake.parent.mkdir(parents=True)
    cmake.touch()
    (tmp_path / "compiler/version.info").write_text("Version=8.3.RC1\nversion_dir=cann\n")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("ASCEND_RAGGED_SOC_VERSION", raising=False)
    monkeypatch.delenv("ASCEND_RAGGED_REQUIRE_NPU", raising=False)

    def install(board):
        (tmp_path / "npu-smi").write_text(f"""#!/bin/sh
case "$*" in
  "info -l") printf '\\tTotal Count : 2\\n\\tNPU ID      : 4\\n\\tNPU ID      : 5\\n' ;;
  "info -t board -i 4") echo "Product Name : board" ;;
  "info -t board -i 4 -c 0") echo "{board}" ;;
  *) exit 1 ;;
esac
""")
        (tmp_path / "npu-smi").chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("board", "chip"),
    [
        ("Chip Type : Ascend\nChip Name : 910B3", "ascend910b3"),
        ("Chip Type : Ascend\nChip Name : 910B4-1", "ascend910b4-1"),
        ("NPU Name : 9392\nChip Name : Ascend910", "ascend910_9392"),
    ],
    ids=["910B3", "910B4-1", "A3"],
)
def test_detects_the_chip(npu_smi, board, chip):
    npu_smi(board)
    assert build_support.find_cann(TORCH).chip == chip


def test_a_950_needs_cann_9(npu_smi, tmp_path):
    npu_smi("NPU Name : 9579\nChip Name : Ascend950PR")
    with pytest.raises(SystemExit, match=r"expected 9\.0\.0 or later"):
        build_support.find_cann(TORCH)
    (tmp_path / "compiler/version.info").write_text("Version=9.0.0\n")
    assert build_support.find_cann(TORCH).chip == "ascend950pr_9579"


@pytest.mark.parametrize(
    ("chip", "target"),
    [
        ("Ascend950PR_957bx", "ascend950pr_9599"),
        ("Ascend950DT_9581x", "ascend950pr_9599"),
        ("Ascend950DT_9582", "ascend950pr_9599"),
        ("Ascend910_9363", "ascend910b1"),
        ("Ascend910B4-1", "ascend910b1"),
    ],
)
def test_cann_is_given_one_name_for_each_family(npu_smi, tmp_path, monkeypatch, chip, target):
    (tmp_path / "compiler/version.info").write_text("Version=9.0.0\n")
    monkeypatch.setenv("ASCEND_RAGGED_SOC_VERSION", chip)
    assert build_support.find_cann(TORCH).target == target
    assert native._family_of(chip) == native._family_of(target)


def test_named_chip_wins_and_joins_the_local_version(npu_smi, monkeypatch):
    npu_smi("Chip Type : Ascend\nChip Name : 310P3")
    monkeypatch.setenv("ASCEND_RAGGED_SOC_VERSION", "Ascend910_9391")
    version = build_support.local_version(TORCH, build_support.find_cann(TORCH))
    assert version == "torch2.9.0.cann8.3.rc1.ascend910.9391"


@pytest.mark.parametrize(
    ("chip", "complaint"),
    [("", "did not report"), ("ascend910b", "first Ascend 910"), ("ascend310p3", "is ascend310p3")],
)
def test_unusable_chip_stops_the_build_with_the_cure(npu_smi, monkeypatch, chip, complaint):
    monkeypatch.setenv("ASCEND_RAGGED_SOC_VERSION", chip)
    with pytest.raises(SystemExit, match=f"{complaint}.*ASCEND_RAGGED_SOC_VERSION"):
        build_support.find_cann(TORCH)


def test_cann_without_torch_npu_stops_the_build(npu_smi):
    with pytest.raises(SystemExit, match="no torch_npu"):
        build_support.find_cann(TORCH_ALONE)


@pytest.mark.parametrize("home", ["", "/runtime-only"])
@pytest.mark.parametrize(
    ("found", "required", "stops"),
    [(TORCH, "", True), (TORCH, "0", False), (TORCH_ALONE, "", False), (TORCH_ALONE, "1", True)],
)
def test_missing_toolkit(monkeypatch, home, found, required, stops):
    monkeypatch.setenv("ASCEND_HOME_PATH", home)
    monkeypatch.setenv("ASCEND_RAGGED_REQUIRE_NPU", required)
    if stops:
        with pytest.raises(SystemExit, match=r"set_env\.sh.*ASCEND_RAGGED_REQUIRE_NPU=0"):
            build_support.find_cann(found)
    else:
        assert build_support.find_cann(found) is None


def test_unclear_requirement_stops_the_build(monkeypatch):
    monkeypatch.setenv("ASCEND_RAGGED_REQUIRE_NPU", "no")
    with pytest.raises(SystemExit, match="is 'no', expected 0 or 1"):
        build_support.find_cann(TORCH)


def test_build_and_loader_accept_the_same_chips():
    assert build_support.CHIP_FAMILIES == native._CHIP_FAMILIES
