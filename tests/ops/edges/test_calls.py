"""Types, layouts, special values, determinism and the absence of syncs."""

from dataclasses import fields, replace
from itertools import product

import pytest
import torch

from ascend_ragged import edge_aggregate, edge_dot
from support.accuracy import FLOAT_TYPES, HALF_TYPES
from support.backends import deterministic_with_threads, same_bits
from support.layouts import LAYOUTS
from support.model import only_our_kernels

from .problem import Problem

pytestmark = pytest.mark.one_core_count


def test_every_pair_of_types_promotes_and_keeps_each_gradients_type(backend):
    problem = Problem.random(edges=60)
    for first, second in product(filter(backend.supports, FLOAT_TYPES), repeat=2):
        problem.to(first, second).verify_with_gradients(backend)


@pytest.mark.parametrize("autocast_dtype", HALF_TYPES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_autocast_keeps_the_type(dtype, autocast_dtype, backend):
    problem = Problem.random(edges=60).to(dtype)
    with torch.autocast(backend.device, dtype=autocast_dtype):
        problem.verify_with_gradients(backend)


@pytest.mark.every_simd_level
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_of_inputs_and_gradients(layout, dtype, backend):
    dense = Problem.random().to(dtype)
    problem = Problem(*(layout(getattr(dense, field.name)) for field in fields(dense)))
    problem.verify(backend)
    problem.verify_with_gradients(backend)


def test_expanded_inputs_and_gradients(backend):
    problem = Problem.random()
    replace(
        problem,
        weight=torch.ones(()).expand_as(problem.weight),  # What .sum().backward() passes.
        query=torch.ones(()).expand_as(problem.query),
        value=problem.value[:, :1].expand_as(problem.value),
    ).verify_with_gradients(backend)
    replace(problem, dst=torch.tensor(4).expand_as(problem.dst)).verify(backend)


@pytest.mark.every_simd_level
@pytest.mark.parametrize("special", [torch.nan, torch.inf])
def test_special_value_stays_in_its_row_head_and_column(special, backend):
    problem = Problem.random()
    source = problem.src[7]
    problem.value[source, 1, 4] = problem.weight[100, 2] = special
    out, dots = problem.results(backend)
    spoiled = torch.zeros_like(out, dtype=torch.bool)
    spoiled[problem.dst[problem.src == source], 1, 4] = spoiled[problem.dst[100], 2] = True
    assert torch.equal(~out.isfinite(), spoiled)
    assert torch.equal(~dots.isfinite(), (problem.src == source)[:, None] & (torch.arange(3) == 1))
    problem.verify_with_gradients(backend)


@pytest.mark.every_simd_level
def test_rows_that_no_edge_names_have_no_effect(backend):
    problem = Problem.random()
    problem = replace(
        problem, src=problem.src | 1, dst=problem.dst | 1, value=torch.randn(20, 3, 5)
    )
    problem.value[::2] = problem.query[::2] = torch.nan
    assert all(result.isfinite().all() for result in problem.results(backend))


@pytest.mark.parametrize("targets", [3, 2000])
def test_same_bits_at_any_thread_count(targets, backend):
    on_cpu = backend.device == "cpu"
    problem = Problem.random(30_000 if on_cpu else 3000, targets, 500)
    first = problem.results(backend)
    for threads in (1, 2, 5) if on_cpu else (1, 2):
        with deterministic_with_threads(threads):
            assert all(map(same_bits, first, problem.results(backend)))
    problem.verify(backend)


@pytest.mark.backends("model")
@pytest.mark.parametrize("value_dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("index_dtype", [torch.int64, torch.int32])
def test_our_kernels_do_the_work_without_a_sync(index_dtype, value_dtype, backend):
    problem = Problem.random().to(torch.float32, value_dtype).with_ids(index_dtype, index_dtype)
    problem = replace(problem, weight=problem.weight.t().contiguous().t())
    for op, args, g in (
        (edge_aggregate, problem.aggregate_args, problem.query),
        (edge_dot, problem.dot_args, problem.weight),
    ):
        a, b, *rest, g = map(backend.put, (*args, g))
        with only_our_kernels():
            result = op(a.requires_grad_(), b.requires_grad_(), *rest)
        with only_our_kernels():
            torch.autograd.grad(result, (a, b), g)
