"""Without usable native kernels the package warns once, names the cure and still works."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch

import ascend_ragged
from ascend_ragged._core import native
from support.processes import ROOT, run

USE_THE_PACKAGE = """
import json, sys, warnings, torch
device = sys.argv[1]
if device == "npu":
    import npu_model
    npu_model.configure()  # The device without our kernels.
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    import ascend_ragged
    x = torch.zeros(3, device=device, requires_grad=True)
    y = ascend_ragged.graph_softmax(x, torch.tensor([4, 0, 4], device=device))
    y[0].backward()
    backend = ascend_ragged.backend(device)
said = [str(w.message) for w in caught if w.category is ascend_ragged.FallbackWarning]
print(json.dumps([said, backend, y.tolist(), x.grad.tolist()]))
"""


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(Path(ascend_ragged.__file__).parent, tmp_path / "ascend_ragged")


def the_one_warning(package, device="cpu"):
    output = run(
        sys.executable, "-c", USE_THE_PACKAGE, device, cwd=package.parent, PYTHONPATH=ROOT / "tests"
    )
    (warning,), backend, y, grad = json.loads(output.splitlines()[-1])
    assert (backend, y, grad) == ("portable", [0.5, 1, 0.5], [0.25, 0, -0.25])
    assert "pip install" in warning
    return warning


def remove(package, pattern):
    (file,) = package.glob(pattern)
    file.unlink()


def test_library_missing(package):
    remove(package, "libascend_ragged_cpu.so")
    assert "libascend_ragged_cpu.so" in the_one_warning(package)


def test_never_built(package):
    remove(package, f"_C.{sys.implementation.cache_tag}*.so")
    assert "not built" in the_one_warning(package)


def test_built_for_another_torch(package):
    remove(package, f"_C.{sys.implementation.cache_tag}*.so")
    (package / "_C.py").write_text("torch_version = '2.1.0'")
    warning = the_one_warning(package)
    assert "built for torch 2.1.0" in warning
    assert torch.__version__ in warning


@pytest.mark.backends("model")
@pytest.mark.one_core_count
def test_no_npu_kernels(package, backend):
    assert "on npu: the package was built without CANN" in the_one_warning(package, "npu")


@pytest.mark.parametrize(
    ("device", "expected"),
    [("cpu", "cpu"), (torch.device("cpu"), "cpu"), ("meta", "portable"), ("cuda:1", "portable")],
)
def test_backend_by_device(device, expected):
    assert ascend_ragged.backend(device) == expected


def test_backend_rejects_a_misspelt_device():
    with pytest.raises(RuntimeError, match="gpu"):
        ascend_ragged.backend("gpu")


def test_obstacle_gives_the_reason():
    assert native.obstacle(torch.device("cpu")) is None
    assert "no native kernels for cuda" in native.obstacle(torch.device("cuda"))


def test_npu_without_torch_npu():
    script = "import ascend_ragged as r; print(r.backend('npu'), r.backend('npu:1'))"
    output = run(sys.executable, "-c", script, TORCH_DEVICE_BACKEND_AUTOLOAD=0)
    assert output.startswith("portable portable")
