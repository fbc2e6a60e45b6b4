"""A test that takes `backend` runs on each one. Its markers, listed in pyproject.toml, narrow that.

`-k model-7` or `-k "cpu and hub"` picks runs by name.
"""

import contextlib
import gc
import os
import zlib

# Spinning threads would take the cores from the host model and from other test processes.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

import pytest
import torch

pytest.register_assert_rewrite("support", "ops")

import npu_model  # noqa: E402
from support import backends  # noqa: E402

if torch.__version__ < "2.10":  # Later versions take fullgraph=True to ask for both.
    torch._dynamo.config.capture_scalar_outputs = True
    torch._dynamo.config.capture_dynamic_output_shape_ops = True


def pytest_addoption(parser):
    parser.addoption("--npu", action="store_true", help="use a real NPU in place of the host model")
    parser.addoption(
        "--every-simd-level", action="store_true", help="as if every test had that mark"
    )
    parser.addoption(
        "--hostile-calls",
        default="250",
        metavar="[FIRST:]END",
        help="which of its seeded calls tests/hostile makes, for each operator and backend",
    )


@pytest.hookimpl(trylast=True)  # The backend varies fastest, so that an oracle's answer is reused.
def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        choices = backends.available(metafunc.config.getoption("npu"))
        metafunc.parametrize("backend", choices, ids=str, indirect=True)


def pytest_make_parametrize_id(val):
    return str(val).removeprefix("torch.") if isinstance(val, torch.dtype) else None


def _parameters(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def _tests_the_model(item):
    return item.name.startswith("test_model_") or item.path.parent.match("npu_model/tests")


def _applies(item):
    parameters = _parameters(item)
    backend = parameters.get("backend")
    if not isinstance(backend, backends.Backend):
        return not (item.config.getoption("npu") and _tests_the_model(item))
    if (kinds := item.get_closest_marker("backends")) and backend.kind not in kinds.args:
        return False
    if backend.simd_level and not (
        item.get_closest_marker("every_simd_level") or item.config.getoption("every_simd_level")
    ):
        return False
    if backend.chip == "950" and not (
        item.path.name.endswith("cases.py") or item.get_closest_marker("also_on_950")
    ):
        return False
    if (
        item.get_closest_marker("one_core_count")
        and backend.cores in backends.MODEL_CORE_COUNTS[:-1]
    ):
        return False
    return backend.supports(parameters.get("dtype"))


def _is_left_to_the_slow_run(item):
    """Each case runs with 48 cores, and with one of the smaller counts, which its name picks."""
    backend, smaller = _parameters(item).get("backend"), backends.MODEL_CORE_COUNTS[:-1]
    if not isinstance(backend, backends.Backend):
        return False
    if backend.chip == "950":
        return item.get_closest_marker("slow_on_950") is not None
    if backend.cores not in smaller or len(_parameters(item)) == 1:
        return False
    case = item.name.replace(str(backend), "")
    return backend.cores != smaller[zlib.crc32(case.encode()) % len(smaller)]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items[:] = filter(_applies, items)
    for item in items:
        if _is_left_to_the_slow_run(item):
            item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk the modules and all the tests again.


@pytest.fixture(scope="session", autouse=True)
def _model_before_any_backward(request):
    """Autograd counts the devices once, in the process's first backward pass."""
    items = request.session.items
    # If the model does not build, the tests that need it say so and the others still run.
    with contextlib.suppress(Exception):
        if any(getattr(_parameters(item).get("backend"), "kind", "") == "model" for item in items):
            npu_model.enable()
        elif any(map(_tests_the_model, items)):
            npu_model.configure()


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.delenv("ASCEND_RAGGED_CHECK", raising=False)
    torch.default_generator.manual_seed(0)


@pytest.fixture(autouse=True)
def _our_route_at_every_size(request, monkeypatch):
    """The tests' graphs are so small that PyG's route would often be the quicker one."""
    if not request.node.get_closest_marker("routes_by_cost"):
        monkeypatch.setattr("ascend_ragged.pyg.costs.DEVICES_WITH_A_CHOICE", ())


@pytest.fixture
def backend(request):
    with request.param.active() as active:
        yield active
    if active.chip != "A2":
        npu_model.configure()


@pytest.fixture
def checked(backend, monkeypatch):
    """A backend that raises on bad values."""
    if not backend.raises_on_bad_values:
        monkeypatch.setenv("ASCEND_RAGGED_CHECK", "1")
    return backend


@pytest.fixture
def unchecked(backend, monkeypatch):
    """A backend that cannot raise on bad values, unless it is the native CPU one."""
    backends.never_raise_on_bad_values(monkeypatch)
    return backend


@pytest.fixture
def fresh_compiler():
    torch.compiler.reset()
