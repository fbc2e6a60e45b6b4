"""Runs inside the venv that has torch_npu and the installed wheel; test_binding.py starts it."""

import sys

import pytest
import torch
import torch_npu

import ascend_ragged
from ascend_ragged._core import upload
from ops.group_softmax import oracle
from support.accuracy import assert_accurate

from . import stand_in

NZ = 29
pytestmark = pytest.mark.filterwarnings("error::ascend_ragged.FallbackWarning")


def problem(edges=300, columns=(4,), dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    src = torch.randn(edges, *columns, generator=generator).to(dtype)
    return src, torch.randint(edges // 8, (edges,), generator=generator)


def assert_softmax(y, src, index):
    assert_accurate(y, oracle.softmax(src, index), src.dtype)


def finished_launches():
    for device in range(torch.npu.device_count()):
        # Not synchronize(): it starts an unused device without streams, and autograd then aborts.
        torch.zeros(1).npu(device).cpu()
    return stand_in.take_launches()


@pytest.fixture(autouse=True)
def _idle_devices():
    finished_launches()


def test_first_call_loads_the_installed_kernels():
    assert ascend_ragged.__file__.startswith(sys.prefix)
    src, index = problem()
    assert_softmax(ascend_ragged.graph_softmax(src.npu(), index.npu()), src, index)
    assert finished_launches()
    assert ascend_ragged.backend("npu") == "ascendc"


def test_each_device_gets_one_test_launch_on_a_stream_of_its_own():
    assert [ascend_ragged.backend("npu:1") for _ in range(2)] == ["ascendc"] * 2
    assert torch.npu.current_device() == 0
    (launch,) = finished_launches()
    assert launch.device == 1
    assert launch.stream != torch.npu.current_stream(1).npu_stream


def test_launches_allocate_nothing():
    src, index = problem()
    for device in range(2):
        assert_softmax(ascend_ragged.graph_softmax(src.npu(device), index.npu(device)), src, index)
    assert len(finished_launches()) > 2
    assert stand_in.launcher_allocations() == 2  # One for each device, since the process began.


def most_cores_used():
    src, index = problem(edges=20_000, columns=())
    assert_softmax(ascend_ragged.graph_softmax(src.npu(), index.npu()), src, index)
    return max(launch.blocks for launch in finished_launches())


def test_keeps_to_the_streams_share_of_the_cores():
    limited = torch.npu.Stream()
    torch.npu.set_stream_limit(limited, vector_num=5)
    with torch.npu.stream(limited):
        assert most_cores_used() == 5
    assert most_cores_used() == stand_in.VECTOR_CORES[0]
    torch.npu.set_stream_limit(limited, vector_num=stand_in.VECTOR_CORES[0])


def scribble_on_free_pinned_memory():
    blocks = [torch.empty(2**n, dtype=torch.uint8, pin_memory=True) for n in list(range(12)) * 8]
    for block in blocks:
        block.fill_(0x55)


def test_replay_keeps_the_lengths_and_draws_sent_from_the_host():
    lengths, sums = [2, 1] * 50, (torch.arange(1, 101) / 100).repeat(3, 1).npu()
    x, top_p = torch.zeros(5 * 50).npu(), torch.full((1, 1), 2.0).npu()
    with stand_in.captured() as graph:
        y = ascend_ragged.fast_softmax(x, lengths, 1)
        drawn, _ = ascend_ragged.topp_sample(sums, top_p, rand_seed=[0])
    assert finished_launches() == []
    scribble_on_free_pinned_memory()
    with stand_in.BuiltInsOnHost():
        graph.replay()
    assert y.cpu().tolist() == [0.5, 0.5, 0.5, 0.5, 1] * 50
    assert drawn.cpu().tolist() == [[84], [39], [78]]


def test_replay_keeps_the_lists_of_settings_and_seeds():
    logits = torch.randn(3, 100, generator=torch.Generator().manual_seed(0))
    lists = {"top_k": [1, 50, 0], "top_p": [1, 0.9, 0.8], "seeds": [7, 8, 9], "offsets": [3, 2, 1]}
    on_device = logits.npu()
    with stand_in.captured() as graph:
        tokens = ascend_ragged.sample(on_device, **lists)
    assert finished_launches() == []
    scribble_on_free_pinned_memory()
    with stand_in.BuiltInsOnHost():
        graph.replay()
    assert tokens.cpu().tolist() == ascend_ragged.sample(logits, **lists).tolist()


def test_pinned_buffers_go_with_their_graph_where_torch_npu_sees_to_that():
    x, before = torch.zeros(5).npu(), len(upload._kept_for_replay)
    with stand_in.captured():
        ascend_ragged.fast_softmax(x, [2, 1], 1)
    assert len(upload._kept_for_replay) - before == (torch.__version__ < "2.11")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_results_and_gradients(dtype):
    src, index = problem(dtype=dtype)
    grad, _ = problem(dtype=dtype, seed=1)
    x = src.npu().requires_grad_()
    y = ascend_ragged.graph_softmax(x, index.npu())
    assert_softmax(y, src, index)
    (x_grad,) = torch.autograd.grad(y, x, grad.npu())
    assert_accurate(x_grad, oracle.softmax_grad(index, y.cpu(), grad), dtype)


def test_tiles_fit_the_ub_that_ascend_c_leaves():
    src, index = problem(edges=20_000, columns=(8,))
    assert_softmax(ascend_ragged.graph_softmax(src.npu(), index.npu()), src, index)


def test_strided_input():
    src, index = problem()
    x = src.t().contiguous().npu().t()
    assert not x.is_contiguous()
    with stand_in.BuiltInsOnHost():
        y = ascend_ragged.graph_softmax(x, index.npu())
    assert finished_launches()
    assert_softmax(y, src, index)


def test_waits_behind_a_slow_task_while_the_host_goes_on():
    src, index = problem()
    x, staged, ids = torch.zeros_like(src).npu(), src.npu(), index.npu()
    with stand_in.copies_held():
        x.copy_(staged, non_blocking=True)
        y = ascend_ragged.graph_softmax(x, ids)
        assert stand_in.take_launches() == []
    assert_softmax(y, src, index)


def test_tensors_freed_and_reused_before_the_kernels_run():
    src, index = problem()
    x, ids = src.npu(), index.npu()
    zeros, spare = torch.zeros_like(src).npu(), torch.zeros_like(src).npu()
    freed = x.data_ptr()
    with stand_in.copies_held():
        spare.copy_(zeros, non_blocking=True)
        y = ascend_ragged.graph_softmax(x, ids)
        del x, ids
        reused = [torch.empty_like(zeros).copy_(zeros, non_blocking=True) for _ in range(16)]
        assert any(abs(other.data_ptr() - freed) < src.nbytes for other in reused)
        assert stand_in.take_launches() == []
    assert_softmax(y, src, index)


def test_side_stream():
    src, index = problem()
    x, ids, side = src.npu().requires_grad_(), index.npu(), torch.npu.Stream()
    assert side.npu_stream != torch.npu.current_stream().npu_stream
    with torch.npu.stream(side):
        y = ascend_ragged.graph_softmax(x, ids)
    torch.autograd.grad(y, x, src.npu())  # Autograd goes back to the forward pass's stream.
    assert {launch.stream for launch in finished_launches()} == {side.npu_stream}
    assert_softmax(y, src, index)


@pytest.mark.parametrize(("device", "current"), [(1, 0), (0, 1)])
def test_runs_on_the_tensors_device_with_its_core_count(device, current):
    src, index = problem(edges=20_000, columns=())
    x, ids = src.npu(device), index.npu(device)
    with torch.npu.device(current):
        y = ascend_ragged.graph_softmax(x, ids)
        assert torch.npu.current_device() == current
    launches, stream = finished_launches(), torch.npu.current_stream(device).npu_stream
    assert {(launch.device, launch.stream) for launch in launches} == {(device, stream)}
    assert max(launch.blocks for launch in launches) == stand_in.VECTOR_CORES[device]
    assert y.device == x.device
    assert_softmax(y, src, index)


def test_private_format():
    torch.npu.config.allow_internal_format = True
    src, index = problem(columns=(40,))
    x = torch_npu.npu_format_cast(src.npu(), NZ)
    assert x.is_contiguous()
    y = ascend_ragged.graph_softmax(x, index.npu())
    assert torch_npu.get_npu_format(x) == NZ != torch_npu.get_npu_format(y)
    assert_softmax(y, src, index)


@pytest.mark.parametrize("columns", [(2, 3, 2), (2, 1, 3, 2)], ids=["NCHW", "NCDHW"])
def test_base_formats_are_left_as_they_are(columns):
    src, index = problem(columns=columns)
    x = src.npu()
    before = torch_npu.get_npu_format(x)
    assert_softmax(ascend_ragged.graph_softmax(x, index.npu()), src, index)
    assert torch_npu.get_npu_format(x) == before


@pytest.mark.parametrize(
    "devices", [("npu:0", "cpu"), ("cpu", "npu:0"), ("npu:0", "npu:1")], ids=str
)
@pytest.mark.parametrize("inference", [True, False])
def test_mixed_devices_are_refused(devices, inference):
    src, index = (tensor.to(device) for tensor, device in zip(problem(), devices, strict=True))
    with (
        torch.inference_mode(inference),
        pytest.raises((ValueError, RuntimeError), match=f"graph_softmax: index .*{devices[1]}"),
    ):
        torch.ops.ascend_ragged.graph_softmax(src, index)
    assert finished_launches() == []
