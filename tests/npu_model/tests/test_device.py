"""The "npu" test device, whole launches on it, and what `record` counts."""

import copy
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import npu_model


@pytest.fixture(autouse=True)
def default_device_state():
    npu_model.configure()
    yield
    npu_model.configure()


@pytest.fixture(scope="module")
def kernels():
    return npu_model.KernelFile(Path(npu_model.__file__).parent / "probes" / "pipelines.cpp")


@pytest.mark.parametrize("blocks", [1, 7, 48])
def test_double_buffered_kernel_and_its_counts(kernels, blocks):
    x = torch.arange(10_001.0)
    on_device, y = x.to("npu"), torch.empty(10_001, device="npu")
    with npu_model.record() as seen:
        kernels.launch("twice", on_device, y, 10_001, 101, blocks=blocks)
    assert torch.equal(y.cpu(), 2 * x)
    assert (seen.launches, seen.gm_bytes, seen.transfers) == (1, 8 * 10_001, 200)
    assert (seen.scalar_accesses, seen.host_syncs, seen.aten_ops) == (0, 0, [])


@pytest.mark.parametrize("blocks", [1, 8])
def test_seed_reorders_atomic_copies_repeatably(kernels, blocks):
    x = torch.tensor([2.0**24, 1.0] + [1.0, 1.0] * (blocks - 1)).to("npu")

    def total(seed):
        npu_model.configure(seed=seed)
        result = torch.ones(1, device="npu")
        kernels.launch("atomic_sum", x, result, blocks=blocks)
        return result.item()

    totals = [total(seed) for seed in range(8)]
    assert totals == [total(seed) for seed in range(8)]
    assert totals == pytest.approx([2**24 + 2 * blocks] * 8, abs=2 * blocks)
    assert len(set(totals)) > 1


def test_scalar_accesses_with_one_owner_for_each_line(kernels):
    lines = torch.zeros(3, 8, dtype=torch.int64, device="npu")
    with npu_model.record() as seen:
        kernels.launch("own_cache_line", lines, blocks=3)
    assert lines[:, 1].tolist() == [2**40, 2**40 + 1, 2**40 + 2]
    assert (seen.scalar_accesses, seen.transfers, seen.gm_bytes) == (9, 9, 3 * (8 + 32 + 8))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_fresh_memory_is_aligned_and_poisoned(dtype):
    fresh = torch.empty(37, dtype=dtype, device="npu")
    assert fresh.data_ptr() % 512 == 0
    assert fresh.cpu().isnan().all()


@pytest.mark.parametrize(
    ("action", "syncs", "ops"),
    [
        (lambda x: torch.empty_like(x).view(2, 3).t()[1:], 0, []),
        (lambda x: x.exp(), 0, ["aten::exp"]),
        (lambda x: x[::2].contiguous(), 0, ["aten::copy_"]),
        (lambda x: x[0].item(), 1, []),
        (lambda x: x.cpu(), 1, ["aten::copy_"]),
        (lambda x: x.nonzero(), 1, ["aten::nonzero"]),
        (lambda x: torch.npu.synchronize(), 1, []),
        (lambda x: x.copy_(torch.ones(6)), 1, ["aten::copy_"]),
        (lambda x: x.copy_(torch.ones(6), non_blocking=True), 1, ["aten::copy_"]),
        (lambda x: x.copy_(torch.ones(6).pin_memory(), non_blocking=True), 0, ["aten::copy_"]),
        (lambda x: torch.ones(6, pin_memory=True).to("npu", non_blocking=True), 0, ["aten::copy_"]),
    ],
)
def test_host_syncs_and_built_in_ops_are_recorded(action, syncs, ops):
    x = torch.ones(6, device="npu")
    with npu_model.record() as seen:
        action(x)
    assert (seen.host_syncs, seen.aten_ops) == (syncs, ops)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_training_step_matches_the_cpu(compiled):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(5, 8), torch.nn.ELU(), torch.nn.Linear(8, 3))
    x, labels, rows = torch.randn(9, 5), torch.arange(4) % 3, torch.tensor([0, 2, 2, 7])

    def step(device):
        moved = copy.deepcopy(model).to(device)
        forward = torch.compile(moved, backend="aot_eager", fullgraph=True) if compiled else moved
        scores = forward(x.to(device))[rows.to(device)]
        torch.nn.functional.cross_entropy(scores, labels.to(device)).backward()
        torch.optim.Adam(moved.parameters()).step()
        return [tensor.cpu() for p in moved.parameters() for tensor in (p, p.grad)]

    assert_close(step("npu"), step("cpu"))


def test_random_state_can_be_restored():
    state = torch.npu.get_rng_state()
    first = torch.nn.functional.dropout(torch.ones(64, device="npu"))
    torch.npu.set_rng_state(state)
    assert torch.equal(first, torch.nn.functional.dropout(torch.ones(64, device="npu")))


def test_autocast_lowers_matrix_products_only():
    x = torch.ones(2, 2, device="npu", requires_grad=True)
    with torch.autocast("npu", torch.bfloat16):
        product, total = x @ x, x + x
    product.sum().backward()
    assert (product.dtype, total.dtype) == (torch.bfloat16, torch.float32)
    assert torch.equal(x.grad.cpu(), torch.full((2, 2), 4.0))
