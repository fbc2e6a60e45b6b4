import re
import sys

import pytest
import torch

from ascend_ragged import _registry, check
from ascend_ragged.__main__ import main
from support.processes import run


def failures(output):
    return {line.split()[0] for line in output.splitlines() if " FAILED " in line}


def test_every_operator_has_a_trial():
    public = {name for name in _registry.portable_forms if not name.startswith("_")}
    assert {trial.op for trial in check.trials(torch.float32)} >= public


@pytest.mark.one_core_count
def test_passes_and_names_the_backend(backend, capsys):
    assert main(["check", "--device", backend.device]) == 0
    output = capsys.readouterr().out
    assert torch.__version__ in output
    assert re.search(r"^\d+ passed, 0 failed$", output, re.MULTILINE)
    if backend.kind != "portable":
        assert re.search(rf"^backend +{backend.reported_as}: \w", output, re.MULTILINE)


def slightly_wrong(src, ptr):
    return _registry.portable_forms["segment_softmax"](src, ptr) * (1 + 1e-4)


def nan(src, ptr):
    return torch.full_like(src, torch.nan)


def broken(src, ptr):
    raise RuntimeError("the kernel failed")


@pytest.mark.parametrize("kernel", [slightly_wrong, nan, broken])
def test_a_faulty_kernel_fails_alone(kernel, capsys, monkeypatch):
    monkeypatch.setattr(check, "_TYPES", (torch.float32,))
    with torch.library._scoped_library("ascend_ragged", "IMPL") as library:
        library.impl("segment_softmax", kernel, "CPU")
        assert main(["check"]) == 1
    assert failures(capsys.readouterr().out) == {"segment_softmax"}


def test_bench_times_both_forms(capsys, monkeypatch):
    first = check.trials(torch.float32)[:1]
    monkeypatch.setattr(check, "trials", lambda dtype: first)
    assert main(["check", "--bench"]) == 0
    assert re.search(r"[\d.]+ ms, portable +[\d.]+ ms", capsys.readouterr().out)


def test_unknown_device_is_a_usage_error(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["check", "--device", "abacus"])
    assert "cannot use 'abacus'" in capsys.readouterr().err


def test_runs_as_a_module():
    assert "--bench" in run(sys.executable, "-m", "ascend_ragged", "check", "--help")
