"""The level in use. Tests marked `every_simd_level` try the kernels of each."""

import sys

import pytest
import torch

import ascend_ragged
from support.backends import lower_simd_levels
from support.processes import run

NATIVE = torch.ops.ascend_ragged_native


@pytest.mark.every_simd_level
def test_cpu_level_follows_torch():
    level = torch.backends.cpu.get_cpu_capability().lower()
    built = ascend_ragged._core.native.build_info().simd_levels  # The lowest comes first.
    assert NATIVE.simd_level() == (level if level in built else built[0])


@pytest.mark.parametrize("level", lower_simd_levels())
def test_torchs_variable_lowers_the_level(level):
    code = "import ascend_ragged, torch; print(torch.ops.ascend_ragged_native.simd_level())"
    capability = "default" if level == "baseline" else level
    assert run(sys.executable, "-c", code, ATEN_CPU_CAPABILITY=capability).split()[-1] == level


def test_a_level_that_is_lacking_is_refused():
    before = NATIVE.simd_level()
    for lacking in ("avx1024", "avx2" if before == "neon" else "neon"):
        with pytest.raises(ValueError, match=f"has no level '{lacking}'"):
            NATIVE.use_simd_level(lacking)
    assert NATIVE.simd_level() == before
