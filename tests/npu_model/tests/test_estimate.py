"""The model's time estimate: its error against the vendor's measurements, and its bookkeeping."""

from pathlib import Path

import pytest
import torch

import npu_model
from calibration import AIM, QUICK, ROWS


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.use}-{row.number}")
def test_estimate_is_near_the_measured_time(row):
    tolerance = 0.05 if row.use == "calibrate" else AIM
    assert row.estimated_us() == pytest.approx(row.measured_us, rel=tolerance)


@pytest.mark.parametrize("row", [r for r in ROWS if r.number in (3, 13)], ids=lambda r: r.work)
def test_estimate_is_linear_in_the_work(row):
    assert row.estimated_us(QUICK // 2) == pytest.approx(row.estimated_us(QUICK), rel=0.02)


@pytest.fixture(scope="module")
def kernels():
    return npu_model.KernelFile(Path(npu_model.__file__).parent / "probes" / "calibration.cpp")


@pytest.fixture
def add(kernels):
    npu_model.configure(cores=4)
    tensors = [torch.zeros(1 << 18, dtype=torch.float16, device="npu") for _ in range(3)]

    def run(blocks=1, tile=4096, buffers=1, **parameters):
        with npu_model.record(**parameters) as record:
            kernels.launch("add", *tensors, 1 << 18, tile, buffers, False, blocks=blocks)
        return record

    return run


def test_launches_add_up_and_share_l2(add):
    with npu_model.record() as both:
        cold, warm = add(blocks=2), add(blocks=2)
    assert [(launch.name, launch.blocks) for launch in both.kernels] == [("add", 2)] * 2
    assert both.estimated_us == pytest.approx(cold.estimated_us + warm.estimated_us)
    assert both.core_us[0] == pytest.approx(cold.core_us[0] + warm.core_us[0])
    assert both.core_us[2:] == [0, 0]
    assert warm.estimated_us < cold.estimated_us == add(blocks=2).estimated_us


def test_blocks_beyond_the_cores_wait_their_turn(add):
    assert add(blocks=8).estimated_us >= add(blocks=4).estimated_us


def test_a_second_buffer_overlaps_loads(add):
    single, double = add(), add(buffers=2)
    assert 0 < single.overlap < double.overlap <= 1
    assert double.estimated_us < single.estimated_us


def test_sources_in_one_bank_group_halve_the_rate(add):
    clashing, clear = (add(tile=tile).kernels[0].pipe_us["V"] for tile in (16384, 16384 + 128))
    assert 1.7 < clashing / clear < 2


def test_launch_overhead_is_a_parameter(add):
    free, costly = add(launch_us=0), add(launch_us=20)
    assert free.estimated_us == pytest.approx(max(free.core_us))
    assert costly.estimated_us == pytest.approx(free.estimated_us + costly.kernels[0].launch_us)
    assert costly.kernels[0].launch_us > 0


def test_an_empty_recording():
    npu_model.configure()
    with npu_model.record() as record:
        pass
    assert (record.kernels, record.estimated_us, record.core_us) == ([], 0, [0] * 48)
