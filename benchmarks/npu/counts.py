"""What every family's Ascend C counts share. They come from the host model; times are estimates."""

import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from torch import Tensor

from tables import Table, judged

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
import npu_model

Result = TypeVar("Result", bound=Tensor | Sequence[Tensor])

CORES = 48
BYTES_PER_US = 1.4e6  # What the vendor measures for cold reads on all cores.

MAX_BUSY_RATIO = 1.5  # An estimate with busy nodes, over that with uniform ids.


def enable() -> None:
    """Must come before the process's first backward pass."""
    npu_model.enable(cores=CORES)


@dataclass(frozen=True)
class Targets:
    """Upper bounds; None where there is none."""

    traffic: float | None = None
    transfers: float | None = None  # For each unit of the table.


class Counts:
    """A table with a row for each call. `unit` is what transfers are counted by: "an edge"."""

    def __init__(self, title: str, unit: str) -> None:
        columns = ["traffic", f"transfers {unit}", "busiest core / mean", "load overlap"]
        columns.append("scalar an element")
        self._table = Table(
            f"{title}: Ascend C kernels on the host model, {CORES} cores; no NPU was used",
            [
                "workload",
                *(column.ljust(21) for column in columns),
                "launches",
                "host syncs",
                "estimated µs",
                "estimate / time at 1.4 TB/s",
            ],
        )

    def add(
        self,
        name: str,
        call: Callable[[], Result],
        inputs: Sequence[Tensor],
        units: int,
        targets: Targets,
    ) -> Result:
        """Traffic is relative to `inputs` plus the results, and elements are the largest one's."""
        with npu_model.record() as record:
            result = call()
        outputs: Sequence[Tensor] = [result] if isinstance(result, Tensor) else result
        input_bytes = sum(tensor.nbytes for tensor in inputs)
        useful_bytes = input_bytes + sum(tensor.nbytes for tensor in outputs)
        elements = max(tensor.numel() for tensor in (*inputs, *outputs))
        imbalance = max(record.core_us) / statistics.fmean(record.core_us)
        self._table.add(
            name,
            judged(record.gm_bytes / useful_bytes, targets.traffic),
            judged(record.transfers / units, targets.transfers),
            judged(imbalance, None),
            judged(record.overlap, None),
            judged(record.scalar_accesses / elements, None),
            str(record.launches),
            str(record.host_syncs),
            f"{record.estimated_us:.1f}",
            f"{record.estimated_us * BYTES_PER_US / useful_bytes:.1f}",
        )
        return result
