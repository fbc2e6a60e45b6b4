import re
import subprocess
import sys

import pytest
import torch

import npu_model
from ascend_ragged import check, graph_softmax
from ascend_ragged.__main__ import main
from ascend_ragged._core import native
from ascend_ragged._core.registry import operators
from ascend_ragged.attention.inputs import DIFFERENTIABLE
from ascend_ragged.check.record import worst_error
from npu_model.launchers import find_kernels
from support.processes import ROOT, run


def failures(output):
    return {line.split()[0] for line in output.splitlines() if " FAILED " in line}


def test_every_operator_has_a_record():
    # Training on an NPU reaches these through graph_softmax and graph_log_softmax.
    taking_a_grouping = {name for name in operators if name.startswith("_group")}
    taking_a_grouping.remove("_grouped_reduce")  # It also takes a Graph's.
    assert {record.op for record in check.RECORDS} == set(operators) - taking_a_grouping


FLOATS = {torch.float32, torch.float16, torch.bfloat16}
INDICES = {torch.int32, torch.int64}
ANY_WIDTH = FLOATS | INDICES | {torch.bool, torch.uint8, torch.int16}
# What `check` must give each kernel. One that is not listed must get the floats and the indices.
TYPES_OF_KERNEL = {
    "ragged_known_answer": set(),  # Launched as the device starts.
    "ragged_philox": {torch.int64},
    "ragged_unpad": INDICES,
    "ragged_logits": FLOATS,
    "ragged_topp_sample": FLOATS,
    "ragged_sum_copies": FLOATS,
    "ragged_repeat": ANY_WIDTH,
    "ragged_gather_rows": ANY_WIDTH,
    "ragged_scatter_rows": ANY_WIDTH,
    "ragged_mask_layout": ANY_WIDTH,
    "ragged_tally_sequences": INDICES,
    "ragged_list_groups": INDICES,
    "ragged_edge_features": {torch.float32},
}


@pytest.mark.backends("model")
@pytest.mark.one_core_count
def test_launches_every_kernel_in_every_type(backend):
    missing = {
        kernel.name: set(TYPES_OF_KERNEL.get(kernel.name, FLOATS | INDICES))
        for source in ROOT.glob("kernels/*/*.cpp")
        for kernel in find_kernels(source)
    }
    for trial in check.trials(check.RECORDS):
        with npu_model.record() as record:
            assert check.run(trial, torch.device("npu"))[0], trial.record.op
        assert record.launches, f"{trial.record.op} launched nothing"
        for launch in record.kernels:
            missing[launch.name] -= {arg.dtype for arg in trial.args if torch.is_tensor(arg)}
    assert {name: types for name, types in missing.items() if types} == {}


@pytest.mark.one_core_count
@pytest.mark.backends("cpu", "model")
def test_fails_where_the_portable_forms_replace_the_kernels(backend, capsys, monkeypatch):
    device = torch.empty(0, device=backend.device).device
    monkeypatch.setitem(native._obstacles, device, "the library is missing")
    assert main(["check", "--device", backend.device]) == 1
    output = capsys.readouterr().out
    assert "portable: the library is missing" in output
    assert "FAILED: the portable forms would run" in output


WITH_A_FAULTY_KERNEL = """
import ctypes, sys, torch
from ascend_ragged.__main__ import main
from ascend_ragged._core.registry import operators
operators["segment_softmax"].on_cpu = lambda *_: {fault}
sys.exit(main(["check", *sys.argv[1:]]))
"""


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ("ctypes.string_at(0)", "Fatal Python error: Segmentation fault"),
        ("ctypes.PyDLL(None).pause()", "Timeout"),  # It keeps the GIL, as a kernel's wait may.
    ],
)
def test_a_crash_or_hang_is_named(fault, says):
    command = [sys.executable, "-c", WITH_A_FAULTY_KERNEL.format(fault=fault), "--timeout", "10"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode != 0
    assert re.search(
        rf"^graph_softmax .* ok .*\nsegment_softmax .* {says}", done.stdout, re.M | re.S
    )


@pytest.mark.one_core_count
@pytest.mark.also_on_950
@pytest.mark.backends("cpu", "model", "npu", "cuda")
def test_passes_and_names_the_backend(backend, capsys):
    assert main(["check", "--device", backend.device]) == 0
    output = capsys.readouterr().out
    assert torch.__version__ in output
    assert re.search(r"^training .* ok ", output, re.MULTILINE)
    assert re.search(r"^\d+ passed, 0 failed$", output, re.MULTILINE)
    assert re.search(rf"^backend +{backend.reported_as}: \w", output, re.MULTILINE)


@pytest.mark.backends("portable")
@pytest.mark.parametrize("record", check.RECORDS, ids=lambda record: record.op)
def test_the_portable_forms_pass(record, backend):
    assert all(check.run(trial, torch.device("cpu"))[0] for trial in check.trials([record]))


@pytest.fixture
def one_family(monkeypatch):
    monkeypatch.setattr(check, "RECORDS", check.FAMILIES["group_softmax"])


def slightly_wrong(src, ptr):
    return operators["segment_softmax"].portable(src, ptr) * (1 + 1e-4)


def nan(src, ptr):
    return torch.full_like(src, torch.nan)


def broken(src, ptr):
    raise RuntimeError("the kernel failed")


@pytest.mark.parametrize("kernel", [slightly_wrong, nan, broken])
def test_a_faulty_kernel_fails_alone(kernel, capsys, monkeypatch, one_family):
    monkeypatch.setattr(operators["segment_softmax"], "on_cpu", kernel)
    assert main(["check"]) == 1
    assert failures(capsys.readouterr().out) == {"segment_softmax"}


@pytest.mark.parametrize(
    ("op", "result"), [("_attention", 2), ("_attention_backward", DIFFERENTIABLE.index("bias"))]
)
def test_one_slightly_wrong_edge_of_a_hub_fails(op, result):
    trial = next(check.trials(record for record in check.RECORDS if record.op == op))
    results = operators[op].signature.call(*trial.args)
    expected = trial.record.reference(*trial.args)
    assert worst_error(results, expected) <= 1
    of_the_hub = results[result][0]
    assert of_the_hub.abs().max() < 1e-3  # So no absolute tolerance would see the change.
    of_the_hub *= 1.001
    assert worst_error(results, expected) > 1


@pytest.mark.one_core_count
@pytest.mark.backends("model")
def test_a_fault_that_only_autograd_reaches_fails_the_training(backend, capsys, monkeypatch):
    def wrong_on_the_device(*args):
        y = graph_softmax(*args)
        y.register_hook(lambda grad: grad * (1 if grad.is_cpu else 1.01))
        return y

    monkeypatch.setattr(check, "RECORDS", [])
    monkeypatch.setattr("ascend_ragged.graph_softmax", wrong_on_the_device)
    assert main(["check", "--device", "npu"]) == 1
    assert re.search(r"^training .* FAILED +[\d.]+ of the", capsys.readouterr().out, re.M)
    assert main(["check", "--device", "npu", "--skip", "training"]) == 0


def test_skips_an_operator(capsys, one_family):
    assert main(["check", "--skip", "segment_softmax"]) == 0
    output = capsys.readouterr().out
    assert "segment_softmax " not in output
    assert "0 failed; skipped segment_softmax" in output


def test_bench_times_both_forms(capsys, monkeypatch):
    first = next(check.trials(check.RECORDS))
    monkeypatch.setattr(check, "trials", lambda _: [first])
    assert main(["check", "--bench"]) == 0
    assert re.search(r"[\d.]+ ms, portable +[\d.]+ ms", capsys.readouterr().out)


def test_unknown_device_is_a_usage_error(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["check", "--device", "abacus"])
    assert "cannot use 'abacus'" in capsys.readouterr().err


def test_runs_as_a_module():
    assert "--bench" in run(sys.executable, "-m", "ascend_ragged", "check", "--help")
