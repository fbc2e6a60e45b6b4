"""The wheel that setup.py builds beside CANN, under the real torch_npu. No NPU is involved."""

import json
import re
import shutil
import zipfile

import pytest

from support.processes import ROOT, run

from . import host

pytestmark = pytest.mark.binding
needs_a_950 = pytest.mark.skipif(
    host.TORCH_VERSION == "2.7.1", reason="that torch_npu refuses to start on a 950"
)

PACKAGE = host.SITE_PACKAGES / "ascend_ragged"
BINDING, KERNELS = "libascend_ragged_npu.so", "libascend_ragged_kernels.so"

USE_THE_PACKAGE = """
import json, warnings, torch
from torch_npu_binding import stand_in
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    import ascend_ragged
    assert not torch.npu.is_initialized()
    x, index = torch.zeros(3).npu().requires_grad_(), torch.tensor([4, 0, 4]).npu()
    with stand_in.BuiltInsOnHost():
        y = ascend_ragged.graph_softmax(x, index)
        (grad,) = torch.autograd.grad(y, x, torch.tensor([1.0, 0, 0]).npu())
    backend = ascend_ragged.backend("npu")
said = [str(w.message) for w in caught if w.category is ascend_ragged.FallbackWarning]
values = y.cpu().tolist(), grad.cpu().tolist()
print("RESULT", json.dumps([said, backend, *values, len(stand_in.take_launches())]))
"""

CAPTURE_THE_FIRST_CALL = """
import torch, ascend_ragged
from torch_npu_binding import stand_in
x, index = torch.tensor([0.0, 0, 9]).npu(), torch.tensor([4, 0, 4]).npu()
with stand_in.captured() as graph:
    y = ascend_ragged.graph_softmax(x, index)
x.copy_(torch.zeros(3))
with stand_in.BuiltInsOnHost():
    graph.replay()
print("RESULT", ascend_ragged.backend("npu"), y.cpu().tolist())
"""

# The stand-in cannot replay the built-in operators around the kernel, so this reads no result.
CAPTURE_DROPOUT = """
import pytest, torch, ascend_ragged
from ascend_ragged._core.dropout import dropout_factors
from torch_npu_binding import stand_in
x = torch.ones(200, 1, 8).npu()
with stand_in.BuiltInsOnHost():
    edges = ascend_ragged.Graph(torch.arange(200).repeat(2, 1).npu(), num_nodes=200)
torch.npu.synchronize()
stand_in.take_launches()
with stand_in.captured() as graph, stand_in.BuiltInsOnHost():
    with pytest.raises(RuntimeError, match="capture"):
        torch.nn.functional.dropout(x, 0.75)
    factors = dropout_factors(x, 0.75)
    ascend_ragged.graph_attention(x, x, x, edges, dropout_p=0.75)
assert not stand_in.take_launches()
with stand_in.BuiltInsOnHost():
    graph.replay()
factors = factors.cpu()
assert stand_in.take_launches()
assert 0.7 < factors.mean() < 1.3
print("RESULT", ascend_ragged.backend("npu"), factors.unique().tolist())
"""

CHECK = """
from torch_npu_binding import stand_in
from ascend_ragged.__main__ import main
with stand_in.BuiltInsOnHost():
    raise SystemExit(main(["check", "--device", "npu"]))
"""

BUILD_THE_KERNELS = """
import setuptools
setuptools.setup = lambda **_: None
import setup
setup.build_kernels(setup.find_cann(setup.find_torch()))
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    host.make_venv()
    host.make_cann()
    wheel = host.build_wheel(tmp_path_factory.mktemp("npu"))
    host.pip("install", "--no-deps", "--force-reinstall", wheel)
    return wheel


def python(*arguments, cwd=host.FOLDER, **variables):
    return run(host.PYTHON, *arguments, cwd=cwd, **host.VARIABLES | variables)


def libraries_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if re.search(r"/lib|\.[ah]$", name)}


def test_wheel_says_what_it_was_built_for(wheel):
    assert f"+torch{host.TORCH_VERSION}.cann{host.CANN_VERSION}.ascend910b1-" in wheel.name
    names = (BINDING, KERNELS, "libascend_ragged_cpu.so")
    assert libraries_in(wheel) == {f"ascend_ragged/{name}" for name in names}


def test_rpath_is_relative_to_the_package(wheel):
    (rpath,) = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "-d", PACKAGE / BINDING))
    assert rpath.split(":") == ["$ORIGIN", "$ORIGIN/../torch/lib", "$ORIGIN/../torch_npu/lib"]


@pytest.mark.parametrize("library", [BINDING, KERNELS])
def test_no_undefined_symbols(wheel, library, tmp_path):
    # A user's torch lies beside the package, while this venv borrows its own from elsewhere.
    (tmp_path / "torch").symlink_to(host.TORCH)
    (tmp_path / "torch_npu").symlink_to(host.SITE_PACKAGES / "torch_npu")
    report = run("ldd", "-r", unpack(wheel, tmp_path) / library, **host.VARIABLES)
    assert "libascendcl.so" in report
    assert not re.findall(r"undefined symbol.*libascend_ragged.*", report)
    if library == BINDING:
        for needed in (KERNELS, "libtorch_npu.so", "libtorch_cpu.so"):
            assert f"{needed} => {tmp_path}" in report


def test_on_device(wheel):
    options = ["-q", "--noconftest", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"]
    python("-m", "pytest", *options, host.HERE / "on_device.py")


def test_check_command(wheel):
    output = python("-c", CHECK, PYTHONPATH=ROOT / "tests")
    assert re.search(r"(?s)ascendc.*\ntraining [^\n]* ok ", output)


def unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder / "ascend_ragged"


def use_the_package(**options):
    output = python("-c", USE_THE_PACKAGE, PYTHONPATH=ROOT / "tests", **options)
    warnings, backend, y, grad, launches = json.loads(re.search("RESULT (.*)", output)[1])
    assert (y, grad) == ([0.5, 1, 0.5], [0.25, 0, -0.25])
    assert backend == ("ascendc" if launches > 1 else "portable")  # The first is the test launch.
    return warnings, backend


def the_one_warning(**options):
    (warning,), backend = use_the_package(**options)
    assert backend == "portable"
    return warning


def test_a2_build_serves_an_a3(wheel):
    assert use_the_package(STAND_IN_CHIP="Ascend910_9391") == ([], "ascendc")


def test_unsupported_chip(wheel):
    warning = the_one_warning(STAND_IN_CHIP="Ascend310P3")
    assert "the chip is Ascend310P3" in warning
    assert "A2 or A3" in warning


@needs_a_950
def test_a2_build_falls_back_on_a_950(wheel):
    warning = the_one_warning(**host.on_a_950("Ascend950PR_9599"))
    assert (
        "the chip is Ascend950PR_9599, but the package was built for an Atlas A2 or A3" in warning
    )


def test_launcher_that_does_nothing(wheel):
    warning = the_one_warning(STAND_IN_UNKNOWN_CHIP=1)
    assert "did not register" in warning
    assert "Ascend910B1" in warning


def test_saturation_mode(wheel):
    warning = the_one_warning(INF_NAN_MODE_FORCE_DISABLE=1, INF_NAN_MODE_ENABLE=0)
    assert "saturation mode; unset INF_NAN_MODE_FORCE_DISABLE" in warning


def test_first_call_inside_a_capture(wheel):
    output = python("-c", CAPTURE_THE_FIRST_CALL, PYTHONPATH=ROOT / "tests")
    assert "RESULT ascendc [0.5, 1.0, 0.5]" in output


def test_check_fails_on_the_portable_forms(wheel):
    with pytest.raises(AssertionError, match=r"(?s)did not register.*FAILED: the portable forms"):
        python("-m", "ascend_ragged", "check", "--device", "npu", STAND_IN_UNKNOWN_CHIP=1)


def test_kernels_build_under_a_hidden_folder_for_an_unlisted_chip(wheel, tmp_path):
    source = tmp_path / ".cache"
    for part in ("kernels", "csrc"):
        shutil.copytree(ROOT / part, source / part)
    for file in ("setup.py", "build_support.py"):
        shutil.copy(ROOT / file, source)
    # CANN's CMake lacks that name.
    python("-c", BUILD_THE_KERNELS, cwd=source, ASCEND_RAGGED_SOC_VERSION="ascend910_9363")
    assert (source / "build" / "kernels" / "lib" / KERNELS).exists()


def test_missing_toolkit_fails_the_install(wheel, tmp_path):
    with pytest.raises(AssertionError, match=r"torch_npu is installed, but .*set_env\.sh"):
        host.build_wheel(tmp_path, ASCEND_HOME_PATH="")


def test_npu_library_missing(wheel, tmp_path):
    (unpack(wheel, tmp_path) / BINDING).unlink()
    warning = the_one_warning(cwd=tmp_path)
    assert BINDING in warning
    assert "pip install" in warning


@pytest.fixture
def built_for_a_950(wheel, tmp_path):
    (module,) = unpack(wheel, tmp_path).glob("_C.*.so")
    module.unlink()
    built_for = f"torch_version, chip = '{host.TORCH_VERSION}', 'ascend950pr_957bx'"
    module.with_name("_C.py").write_text(built_for)
    return tmp_path


@needs_a_950
def test_950_build_serves_a_950_alone(built_for_a_950):
    chip = host.on_a_950("Ascend950DT_9581x")
    assert use_the_package(cwd=built_for_a_950, **chip) == ([], "ascendc")
    assert "built for an Ascend 950" in the_one_warning(cwd=built_for_a_950)


@needs_a_950
def test_attention_with_dropout_is_captured_on_a_950(built_for_a_950):
    variables = host.on_a_950("Ascend950PR_9599") | {"PYTHONPATH": ROOT / "tests"}
    output = python("-c", CAPTURE_DROPOUT, cwd=built_for_a_950, **variables)
    assert "RESULT ascendc [0.0, 4.0]" in output


def test_built_for_another_torch(wheel, tmp_path):
    (module,) = unpack(wheel, tmp_path).glob("_C.*.so")
    module.unlink()
    module.with_name("_C.py").write_text("torch_version, chip = '2.1.0', 'ascend910b1'")
    assert "built for torch 2.1.0" in the_one_warning(cwd=tmp_path)


def test_cpu_only_wheel(wheel, tmp_path):
    """Built after the NPU wheel, in the same folders, it must keep nothing of that one."""
    cpu_wheel = host.build_wheel(tmp_path, ASCEND_HOME_PATH="", ASCEND_RAGGED_REQUIRE_NPU=0)
    assert f"+torch{host.TORCH_VERSION}.cpu-" in cpu_wheel.name
    assert libraries_in(cpu_wheel) == {"ascend_ragged/libascend_ragged_cpu.so"}
    unpack(cpu_wheel, tmp_path)
    warning = the_one_warning(cwd=tmp_path)
    assert "built without CANN" in warning
    assert "pip install" in warning
