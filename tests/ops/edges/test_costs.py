"""Memory never follows E * H * D, and the Ascend C kernels move whole rows."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import npu_model
from ascend_ragged import edge_aggregate, edge_dot
from ascend_ragged.edges import portable

from .busy_ids import in_turn, virtual_node, zipf
from .problem import Problem


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def peak_growth(call):
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        pytest.skip("this system cannot reset a process's peak memory")
    before = resident_bytes("VmRSS")
    call()
    return resident_bytes("VmHWM") - before


def forward_and_backward(problem):
    query, value = problem.query.requires_grad_(), problem.value.requires_grad_()
    scores = edge_dot(query, value, problem.src, problem.dst)
    edge_aggregate(scores, value, problem.src, problem.dst, len(query)).sum().backward()


@pytest.mark.backends("cpu")
def test_cpu_memory_follows_edges_and_heads(backend):
    forward_and_backward(Problem.random())  # The first backward pass imports modules.
    problem = Problem.random(200_000, 8, 8, heads=2, depth=512)  # 819 MB of messages.
    assert peak_growth(lambda: forward_and_backward(problem)) < 16 * problem.weight.nbytes


class LargestResult(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.elements = max(self.elements, result.numel())
        return result


@pytest.mark.backends("portable")
def test_portable_form_takes_a_few_features_at_a_time(backend, monkeypatch):
    problem = Problem.random(1000, 8, 8, heads=2, depth=33)
    monkeypatch.setattr(portable, "_ELEMENTS_AT_A_TIME", 2 * problem.weight.numel())
    with LargestResult() as largest:
        portable.edge_aggregate(*problem.aggregate_args)
        portable.edge_dot(*problem.dot_args)
    assert largest.elements == 2 * problem.weight.numel()
    problem.verify(backend)


@pytest.mark.backends("model")
@pytest.mark.one_core_count
def test_transfers_an_edge(backend):
    unsorted = Problem.random(20_000, 4000, 4000, heads=8, depth=16)
    for op, args in (
        (edge_aggregate, unsorted.aggregate_args),
        (edge_aggregate, unsorted.with_sorted_targets().aggregate_args),
        (edge_dot, unsorted.dot_args),
    ):
        args = [backend.put(arg) for arg in args]
        with npu_model.record() as record:
            op(*args)
        assert 0 < record.transfers <= 3.2 * len(unsorted.src)


@pytest.mark.backends("model")
@pytest.mark.one_core_count
def test_a_hubs_row_is_not_read_for_each_edge(backend):
    problem = Problem.random(5000, 1, 1, heads=8, depth=16)
    for op, args in ((edge_aggregate, problem.aggregate_args), (edge_dot, problem.dot_args)):
        args = [backend.put(arg) for arg in args]
        with npu_model.record() as record:
            op(*args)
        assert 0 < record.gm_bytes < len(problem.src) * problem.value.nbytes / 2


@pytest.mark.backends("model")
@pytest.mark.one_core_count
@pytest.mark.parametrize(
    "sources",
    [zipf(20_000, 4000, 1.1), virtual_node(20_000, 4000), in_turn(20_000, 4000, 2)],
    ids=["zipf", "virtual_node", "two_hubs"],
)
def test_busy_sources_are_estimated_near_uniform_ones(backend, sources):
    def estimate(op, args):
        args = [backend.put(arg) for arg in args]
        with npu_model.record() as record:
            op(*args)
        return record.estimated_us

    uniform = Problem.random(20_000, 4000, 4000, heads=8, depth=16)
    busy = replace(uniform, src=sources())
    for op, args in ((edge_aggregate, "aggregate_args"), (edge_dot, "dot_args")):
        assert estimate(op, getattr(busy, args)) <= 1.5 * estimate(op, getattr(uniform, args))
