"""The implementations that a test can run on."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from unittest import mock

import torch

import ascend_ragged
import npu_model
from ascend_ragged._core import native

MODEL_CORE_COUNTS = (1, 7, 40, 48)


@dataclass(frozen=True)
class Backend:
    kind: str  # cpu, portable, model, npu or cuda: the words that the `backends` marker takes.
    device: str
    reported_as: str  # By ascend_ragged.backend.
    cores: int | None = None
    chip: str = "A2"
    simd_level: str | None = None  # Set for the levels below the best that this CPU has.

    def __str__(self):
        if self.simd_level:
            return f"{self.kind}-{self.simd_level}"
        if self.chip != "A2":
            return f"{self.kind}-{self.chip}"
        return self.kind if self.cores is None else f"{self.kind}-{self.cores}"

    @property
    def raises_on_bad_values(self):
        return self.device == "cpu"

    def supports(self, dtype):
        return dtype is not torch.float64 or self.device != "npu"

    def put(self, value):
        """A tensor's copy on the device, with the same strides and offset. Others pass through."""
        if not isinstance(value, torch.Tensor):
            return value
        length = value.untyped_storage().nbytes() // value.element_size()
        storage = value.detach().as_strided((length,), (1,), 0).to(self.device, copy=True)
        return storage.as_strided(value.shape, value.stride(), value.storage_offset()).detach()

    def run(self, op: Callable, *args, **kwargs):
        """Calls `op` on the device with CPU arguments, which it must leave unchanged."""
        placed = [self.put(arg) for arg in args]
        result = op(*placed, **kwargs)
        for position, (before, after) in enumerate(zip(args, placed, strict=True)):
            if isinstance(before, torch.Tensor):
                assert same_bits(before, after), f"argument {position} was changed"
        results = result if isinstance(result, tuple) else (result,)
        assert all(r.device.type == self.device and r.is_contiguous() for r in results)
        return tuple(r.cpu() for r in results) if isinstance(result, tuple) else result.cpu()

    @contextlib.contextmanager
    def active(self) -> Iterator["Backend"]:
        if self.kind == "model":
            npu_model.enable(cores=self.cores, chip=self.chip)
        if self.kind == "portable":
            with mock.patch.dict(
                native._obstacles, {torch.device("cpu"): "a test turned them off"}
            ):
                yield self
        else:
            # A silent fallback would pass every test without running a kernel.
            assert ascend_ragged.backend(self.device) == self.reported_as
            with _at_simd_level(self.simd_level) if self.simd_level else contextlib.nullcontext():
                yield self


@contextlib.contextmanager
def _at_simd_level(level):
    ops = torch.ops.ascend_ragged_native
    best = ops.simd_level()
    ops.use_simd_level(level)
    try:
        assert ops.simd_level() == level
        yield
    finally:
        ops.use_simd_level(best)


def lower_simd_levels():
    built = native.build_info().simd_levels  # The lowest comes first.
    return built[: built.index(torch.ops.ascend_ragged_native.simd_level())]


def same_bits(a, b):
    def dense(tensor):
        return tensor.detach().cpu().flatten().clone(memory_format=torch.contiguous_format)

    if a.dtype != b.dtype or a.shape != b.shape:
        return False
    return a.numel() == 0 or torch.equal(dense(a).view(torch.uint8), dense(b).view(torch.uint8))


@functools.cache
def available(real_npu: bool) -> list[Backend]:
    found = [Backend("cpu", "cpu", "cpu", simd_level=at) for at in (None, *lower_simd_levels())]
    found.append(Backend("portable", "cpu", "portable"))
    if real_npu:  # The model and torch_npu cannot share a process.
        import torch_npu  # noqa: F401

        found.append(Backend("npu", "npu", "ascendc"))
    else:
        found += [Backend("model", "npu", "ascendc", cores) for cores in MODEL_CORE_COUNTS]
        found.append(Backend("model", "npu", "ascendc", 72, "950"))
    if torch.cuda.is_available():
        found.append(Backend("cuda", "cuda", "portable"))
    return found


def never_raise_on_bad_values(monkeypatch):
    """Makes the portable forms act on the CPU as they do on a device."""
    monkeypatch.setattr("ascend_ragged._core.checks._READ_WITHOUT_SYNC", ())


@contextlib.contextmanager
def with_threads(threads):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextlib.contextmanager
def deterministic_with_threads(threads):
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(True)
    try:
        with with_threads(threads):
            yield
    finally:
        torch.use_deterministic_algorithms(before)
