"""Layouts, determinism, autocast and the absence of syncs."""

import pytest
import torch

from support.accuracy import HALF_TYPES, assert_accurate
from support.backends import deterministic_with_threads, same_bits
from support.layouts import LAYOUTS
from support.model import only_our_kernels

from . import oracle
from .verify import Problem


@pytest.mark.every_simd_level
@pytest.mark.one_core_count
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(layout, dtype, form, backend):
    problem = Problem(torch.randn(203, 2, 4).to(dtype), form.random_index(203, 30))
    groups = layout(form.groups(problem.index))
    assert_accurate(backend.run(form.softmax, layout(problem.src), groups), problem.softmax, dtype)
    for y, g in ((layout(problem.y), problem.g), (problem.y, layout(problem.g))):
        assert_accurate(backend.run(form.gradient, groups, y, g), problem.gradient, dtype)


@pytest.mark.one_core_count
def test_expanded_inputs(form, backend):
    src, g = torch.randn(50, 1).expand(50, 8), torch.randn(8).expand(50, 8)
    Problem(src, form.random_index(50, 7), grad_output=g).verify(backend, form)


@pytest.mark.parametrize("dtype", [torch.float32, *HALF_TYPES])
def test_equal_scores_give_an_exact_power_of_two(dtype, form, backend):
    groups = form.groups(torch.zeros(8192, dtype=torch.int64))
    assert (backend.run(form.softmax, torch.zeros(8192, dtype=dtype), groups) == 2**-13).all()


@pytest.mark.one_core_count
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_special_gradient_stays_in_its_group_and_column(value, form, backend):
    index, g = form.random_index(400, 20), torch.randn(400, 3)
    g[123, 1] = value
    problem = Problem(torch.randn(400, 3), index, grad_output=g)
    grad = backend.run(form.gradient, form.groups(index), problem.y, g)
    assert (~grad.isfinite()).sum() == (index == index[123]).sum()
    assert_accurate(grad, problem.gradient, torch.float32)


def large_call(form, backend, nodes, width):
    groups = form.groups(form.random_index(100_000, nodes))
    x, g = torch.randn(2, 100_000, width)

    def call():
        y = backend.run(form.softmax, x, groups)
        return torch.stack([y, backend.run(form.gradient, groups, y, g)])

    return call


GRAPH_SHAPES = pytest.mark.parametrize(("nodes", "width"), [(3, 1), (3, 8), (20_000, 3)])


@pytest.mark.backends("cpu", "portable")
@GRAPH_SHAPES
def test_same_call_gives_the_same_bits(nodes, width, form, backend):
    call = large_call(form, backend, nodes, width)
    assert same_bits(call(), call())


@pytest.mark.one_core_count
@GRAPH_SHAPES
def test_deterministic_mode_ignores_the_thread_count(nodes, width, form, backend):
    call = large_call(form, backend, nodes, width)
    results = []
    for threads in (1, 2, 5) if backend.device == "cpu" else (1, 2):
        with deterministic_with_threads(threads):
            results.append(call())
    assert all(same_bits(results[0], result) for result in results[1:])


@pytest.mark.one_core_count
@pytest.mark.parametrize("autocast_dtype", HALF_TYPES)
@pytest.mark.parametrize("dtype", [torch.float32, *HALF_TYPES])
def test_autocast_keeps_the_type(dtype, autocast_dtype, form, backend):
    problem = Problem(torch.randn(60, 4).to(dtype), form.random_index(60, 9))
    with torch.autocast(backend.device, dtype=autocast_dtype):
        problem.verify(backend, form)


@pytest.mark.backends("model")
@pytest.mark.one_core_count
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("index_dtype", [torch.int64, torch.int32])
@pytest.mark.parametrize("nodes", [None, 300])
def test_our_kernels_do_the_work_without_a_sync(nodes, index_dtype, dtype, form, backend):
    index = form.random_index(2000, 300).to(index_dtype)
    src, g = torch.randn(5, 2000).to(dtype).t(), torch.randn(2000, 5).to(dtype)
    x, groups, device_g = map(backend.put, (src, form.groups(index), g))
    with only_our_kernels():
        y = form.softmax(x.requires_grad_(), groups, nodes)
    with only_our_kernels():
        (grad,) = torch.autograd.grad(y, x, device_g)
    assert_accurate(grad, oracle.softmax_grad(index, y.cpu(), g), dtype)
