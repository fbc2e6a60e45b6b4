"""Torch fixes its SIMD level at start-up, so each other level needs a process of its own."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ascend_ragged
from support.processes import run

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


@pytest.fixture(scope="module")
def runs():
    """Starts the levels side by side. Threads that sleep when idle leave the cores to the rest."""
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--tb=short", "-v"]
    command += ["-m", "every_simd_level", "-k", "cpu"]
    with ThreadPoolExecutor() as pool:
        yield {
            level: pool.submit(run, *command, ATEN_CPU_CAPABILITY=level, OMP_WAIT_POLICY="passive")
            for level in lower_levels()
        }


@pytest.mark.parametrize("level", lower_levels())
def test_lower_level(level, runs):
    output = runs[level].result()
    assert "test_cpu_level_follows_torch PASSED" in output
    assert "-cpu] PASSED" in output
