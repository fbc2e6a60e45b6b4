"""Holds the host model's time estimate against measured times: python benchmarks/calibration.py

Huawei measured them on a 48-core Atlas A2, and publishes them with the best-practice examples of
asc-devkit: add_high_performance (rows 1-7), data_copy (8-13) and bank_conflict_nd2nz (15). The
kernels that do the same work here are our own.
"""

import argparse
import functools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from npu.counts import CORES, npu_model
from tables import Table

L2_BYTES = 192 << 20
QUICK = 12  # The work and L2 shrink by this factor, and the estimate is scaled up again.
AIM = 0.25


@functools.cache
def _kernels() -> npu_model.KernelFile:
    return npu_model.KernelFile(Path(npu_model.__file__).parent / "probes" / "calibration.cpp")


def _halves(count: int) -> Tensor:
    return torch.zeros(count, dtype=torch.float16, device="npu")


# Each kind of work runs at about 1 / shrink of its size, and returns the exact factor.
def _add(shrink: int, tile: int, cores: int, buffers: int = 1, scalar: bool = False) -> float:
    count = 8192 * 8192 // (shrink * (64 if scalar else 1)) // 4096 * 4096
    x, y, z = (_halves(count) for _ in range(3))
    _kernels().launch("add", x, y, z, count, tile, buffers, scalar, blocks=cores)
    return 8192 * 8192 / count


def _read(
    shrink: int, tile: tuple[int, int], short: int = 0, slices: int = 1, passes: int = 1
) -> float:
    narrower = 3 if shrink % 3 == 0 else 1
    rows, columns = 12288 * narrower // shrink, 12288 // narrower - short
    matrix = _halves(rows * columns)
    _kernels().launch("read_tiles", matrix, rows, columns, *tile, slices, passes, blocks=CORES)
    return shrink


def _to_panels(shrink: int) -> float:
    rows = 8192 // shrink // 16 * 16
    x, z = _halves(rows * 8192), _halves(rows * 8192)
    _kernels().launch("to_panels", x, z, rows, 8192, blocks=CORES)
    return 8192 / rows


@dataclass(frozen=True)
class Row:
    number: int
    work: str
    use: str  # Costs are set from the "calibrate" rows alone.
    measured_us: float
    run: Callable[[int], float]
    pipe: str | None = None  # The time is that of this pipe, not of the whole task.

    def estimated_us(self, shrink: int = QUICK) -> float:
        npu_model.configure(CORES)
        with npu_model.record(l2_bytes=L2_BYTES // shrink) as record:
            factor = self.run(shrink)
        (launch,) = record.kernels
        if self.pipe:
            return factor * launch.pipe_us[self.pipe]
        return launch.launch_us + factor * (launch.estimated_us - launch.launch_us)


# The examples use all 192 KiB of UB with no ordering between loads, and the model allows neither.
# So six buffers are 30 KiB each, not 32, and 64 bursts of 2 KiB go as two copies of 32.
_add_all = partial(_add, cores=CORES)
_wide = partial(_read, tile=(32, 1024))
ROWS = [
    Row(
        1,
        "add, scalar, one core",
        "calibrate",
        1_239_689,
        partial(_add, tile=4096, cores=1, scalar=True),
    ),
    Row(2, "add, 8 KiB tiles, one core", "calibrate", 6909.6, partial(_add, tile=4096, cores=1)),
    Row(3, "add, 8 KiB tiles", "validate", 306.58, partial(_add_all, tile=4096)),
    Row(4, "add, 32 KiB tiles", "validate", 268.5, partial(_add_all, tile=16384)),
    Row(5, "add, double-buffered", "validate", 264.02, partial(_add_all, tile=15360, buffers=2)),
    Row(
        7,
        "add, no bank clash: V only",
        "validate",
        6.954,
        partial(_add_all, tile=15488, buffers=2),
        "V",
    ),
    Row(8, "read, 128 B a copy", "calibrate", 564.84, partial(_read, tile=(1, 64))),
    Row(9, "read, 64 bursts of 128 B", "validate", 233.54, partial(_read, tile=(64, 64))),
    Row(10, "read, bursts of 2 KiB", "calibrate", 215.82, _wide),
    Row(11, "read, unaligned rows", "calibrate", 275.3, partial(_wide, short=1)),
    Row(12, "read 4 times, no L2 hits", "validate", 828.06, partial(_wide, passes=4)),
    Row(13, "read 4 times, in quarters", "calibrate", 365.74, partial(_wide, slices=4, passes=4)),
    Row(15, "ND to NZ", "validate", 144.0, _to_panels),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also run at full size, which is slow")
    full = parser.parse_args().full
    columns = ["work", "use", "measured us", "estimated µs", "error", f"aim {AIM:.0%}"]
    table = Table(
        f"The model's estimates, from 1/{QUICK} of the work, against the vendor's measurements",
        columns + ["at full size"] * full,
    )
    for row in ROWS:
        estimate = row.estimated_us()
        error = estimate / row.measured_us - 1
        cells = [f"{row.number}. {row.work}", row.use, f"{row.measured_us:.1f}", f"{estimate:.1f}"]
        cells += [f"{error:+.1%}", "met" if abs(error) <= AIM else "MISSED"]
        table.add(*cells, *([f"{row.estimated_us(1):.1f}"] if full else []))


if __name__ == "__main__":
    main()
