"""Torch fixes its SIMD level at start-up, so each other level needs a process of its own."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ascend_ragged
from support.processes import ROOT, run

X86_LEVELS = ["default", "avx2", "avx512"]


def level_in_use():
    return torch.ops.ascend_ragged_native.simd_level()


def lower_levels():
    best = torch.backends.cpu.get_cpu_capability().lower()
    return X86_LEVELS[: X86_LEVELS.index(best)] if best in X86_LEVELS else []


@pytest.mark.every_simd_level
def test_cpu_level_follows_torch():
    level = os.environ.get("ATEN_CPU_CAPABILITY", torch.backends.cpu.get_cpu_capability().lower())
    built = ascend_ragged._core.native.build_info().simd_levels  # The lowest comes first.
    assert level_in_use() == (level if level in built else built[0])


@pytest.mark.skipif(not lower_levels(), reason="this CPU has one level")
def test_lower_levels():
    """One test starts them all, side by side, since it may be the last that is running."""
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--tb=short", "-v"]
    command += ["-m", "every_simd_level", "-k", "cpu"]
    files = sorted(ROOT.glob("tests/**/test_*.py"))
    command += [file for file in files if "every_simd_level" in file.read_text()]
    with ThreadPoolExecutor() as pool:
        outputs = pool.map(lambda level: run(*command, ATEN_CPU_CAPABILITY=level), lower_levels())
    for output in outputs:
        assert "test_cpu_level_follows_torch PASSED" in output
        assert "-cpu] PASSED" in output
