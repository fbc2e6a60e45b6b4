import math

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close

from support.accuracy import HALF_TYPES, assert_accurate

from . import oracle
from .verify import BY_INDEX

ON_THE_HOST = pytest.mark.backends("cpu", "portable")


def leaves(count):
    return [torch.randn(9, 2, dtype=torch.float64, requires_grad=True) for _ in range(count)]


def dense_softmax(x, index):
    """A reference that autograd and torch.func know how to transform."""
    together = (index[:, None] == index).to(x.dtype)
    return x.exp() / (together @ x.exp())


@pytest.mark.one_core_count
@pytest.mark.parametrize("dtype", [torch.float32, *HALF_TYPES])
def test_backward_is_the_gradient_op(dtype, form, backend):
    index, g = form.random_index(300, 40), torch.randn(300, 5).to(dtype)
    x = backend.put(torch.randn(300, 5).to(dtype)).requires_grad_()
    y = form.softmax(x, backend.put(form.groups(index)))
    y.backward(backend.put(g))
    assert_accurate(x.grad, oracle.softmax_grad(index, y.cpu(), g), dtype)


@pytest.mark.one_core_count
@pytest.mark.parametrize("edges", [0, 50])
def test_backward_of_a_sum_through_a_transposed_input(edges, form, backend):
    index = form.random_index(edges, 7)
    x = backend.put(torch.randn(8, edges)).requires_grad_()
    y = form.softmax(x.t(), backend.put(form.groups(index)))
    y.backward(backend.put(torch.ones(()).expand(edges, 8)))  # What .sum().backward() passes.
    assert_accurate(x.grad.t(), oracle.softmax_grad(index, y.cpu(), torch.ones(edges, 8)), x.dtype)


@pytest.mark.one_core_count
def test_known_first_and_second_derivative(form, backend):
    x = backend.put(torch.tensor([math.log(3), 0])).requires_grad_()
    y = form.softmax(x, backend.put(form.groups(torch.tensor([0, 0]))))
    (first,) = torch.autograd.grad(y[0], x, create_graph=True)
    (second,) = torch.autograd.grad(first[0], x)
    assert [first[0].item(), second[0].item()] == pytest.approx([3 / 16, -3 / 32], rel=2e-5)


@ON_THE_HOST
@pytest.mark.parametrize("op", ["softmax", "gradient"])
def test_gradcheck_and_gradgradcheck(op, form, backend):
    groups = form.groups(form.random_index(9, 4))
    function, inputs = {
        "softmax": (lambda x: form.softmax(x, groups), leaves(1)),
        "gradient": (lambda y, g: form.gradient(groups, y, g), leaves(2)),
    }[op]
    assert gradcheck(function, inputs, check_forward_ad=True)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True)


@pytest.mark.one_core_count
def test_forward_mode_without_requires_grad(form, backend):
    index, (x, tangent) = form.random_index(40, 6), torch.randn(2, 40, 3)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(backend.put(x.clone()), backend.put(tangent.clone()))
        y, dy = forward_ad.unpack_dual(form.softmax(dual, backend.put(form.groups(index))))
        assert_accurate(dy, oracle.softmax_grad(index, y.cpu(), tangent), torch.float32)


def cubes(function):
    return lambda x: function(x).pow(3).sum()


TRANSFORMS = {
    "grad": lambda f, x: torch.func.grad(cubes(f))(x),
    "jvp": lambda f, x: torch.func.jvp(f, (x,), (x.cos(),)),
    "jacrev": lambda f, x: torch.func.jacrev(f)(x),
    "jacfwd": lambda f, x: torch.func.jacfwd(f)(x),
    "hessian": lambda f, x: torch.func.hessian(cubes(f))(x),
    "vmap": lambda f, x: torch.func.vmap(f, in_dims=1)(x),
    "vmap_of_grad": lambda f, x: torch.func.vmap(torch.func.grad(cubes(f)))(torch.stack([x, -x])),
    "functionalize": lambda f, x: torch.func.functionalize(f)(x),
    "batched_backward": lambda f, x: torch.autograd.functional.jacobian(f, x, vectorize=True),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_torch_func(name, form):
    index, x = form.random_index(9, 4), torch.randn(9, 2, dtype=torch.float64)
    groups, transform = form.groups(index), TRANSFORMS[name]
    assert_close(
        transform(lambda x: form.softmax(x, groups), x),
        transform(lambda x: dense_softmax(x, index), x),
    )


@pytest.mark.parametrize("nodes", [None, 4])
def test_vmap_over_the_index(nodes):
    x, indices = torch.randn(9, 2), torch.randint(4, (3, 9))
    batch = torch.func.vmap(lambda index: BY_INDEX.softmax(x, index, nodes))(indices)
    for y, index in zip(batch, indices, strict=True):
        assert_accurate(y, oracle.softmax(x, index), x.dtype)


@ON_THE_HOST
def test_groups_changed_before_backward_is_an_error(form, backend):
    groups = form.groups(form.random_index(9, 4))
    y = form.softmax(*leaves(1), groups)
    groups.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_tracers_see_the_operator_in_a_training_call(form):
    src, groups = torch.randn(6, 2, requires_grad=True), form.groups(form.random_index(6, 3))
    name = "graph_softmax" if form.name == "index" else "segment_softmax"
    seen = []

    class Watcher(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    with Watcher():
        form.softmax(src, groups)
    assert seen == [getattr(torch.ops.ascend_ragged, name).default]
    traced = torch.jit.trace(lambda x, at: form.softmax(x, at), (src, groups))
    assert f"ascend_ragged::{name}" in str(traced.graph)
