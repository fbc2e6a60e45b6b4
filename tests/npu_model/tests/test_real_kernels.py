"""The model's checks and seeds, on the project's own graph kernels."""

import json
import re
import sys

import pytest
import torch

import ascend_ragged
import npu_model
from support import processes

NEEDED_SYNCS = ["PIPE_V", "MTE2_V", "V_MTE3", "V_S", "MTE2_S"]


@pytest.fixture(scope="module")
def complaints():
    command = [sys.executable, "-m", "npu_model.mutants", *NEEDED_SYNCS, "none"]
    output = processes.run(*command, cwd=processes.ROOT / "tests")
    return json.loads(next(line for line in output.splitlines() if line.startswith("{")))


def test_the_copy_passes_with_every_sync_in_place(complaints):
    assert complaints["none"] is None


@pytest.mark.parametrize("sync", NEEDED_SYNCS)
def test_leaving_out_a_sync_is_caught(complaints, sync):
    remedy = "PipeBarrier<PIPE_V>" if sync == "PIPE_V" else "flag"
    assert re.search(rf"kernel \w+, core \d+, .*: missing {remedy}", complaints[sync] or "")
    assert re.search(r"mutants/kernels/.+:\d+", complaints[sync])


@pytest.mark.parametrize("form", ["ptr", "sorted", "unsorted"])
def test_the_order_of_cores_changes_no_bit(form):
    # The first group spans many cores.
    index = (torch.rand(30_000) ** 8 * 2_000).long()
    ptr = torch.searchsorted(index.sort().values, torch.arange(2_001))
    src, grad = torch.randn(2, 30_000, 8)

    def bits(seed):
        npu_model.enable(seed=seed)
        leaf = src.to("npu").requires_grad_()
        if form == "ptr":
            out = ascend_ragged.segment_softmax(leaf, ptr.to("npu"))
        else:
            ids = index.sort().values if form == "sorted" else index
            out = ascend_ragged.graph_softmax(leaf, ids.to("npu"), 2_000)
        out.backward(grad.to("npu"))
        return torch.cat([out.detach().cpu(), leaf.grad.cpu()]).view(torch.int32)

    *shuffled, in_order = (bits(seed) for seed in (1, 2, 3, None))
    assert all(torch.equal(result, in_order) for result in shuffled)
