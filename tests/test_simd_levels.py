"""Torch fixes its SIMD level at start-up, so each other level needs a process of its own."""

import os
import sys

import pytest
import torch

import ascend_ragged
from support.processes import run

X86_LEVELS = ["default", "avx2", "avx512"]


def level_in_use():
    return torch.ops.ascend_ragged._cpu_simd_level()


def lower_levels():
    best = torch.backends.cpu.get_cpu_capability().lower()
    return X86_LEVELS[: X86_LEVELS.index(best)] if best in X86_LEVELS else []


@pytest.mark.every_simd_level
def test_cpu_level_follows_torch():
    level = os.environ.get("ATEN_CPU_CAPABILITY", torch.backends.cpu.get_cpu_capability().lower())
    built = ascend_ragged._native.build_info().simd_levels  # The lowest comes first.
    assert level_in_use() == (level if level in built else built[0])


@pytest.mark.parametrize("level", lower_levels())
def test_lower_level(level):
    pytest_command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--tb=short", "-v"]
    output = run(*pytest_command, "-m", "every_simd_level", "-k", "cpu", ATEN_CPU_CAPABILITY=level)
    assert "test_cpu_level_follows_torch PASSED" in output
    assert "-cpu] PASSED" in output
