import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close

from ascend_ragged import edge_aggregate, edge_dot
from support.accuracy import HALF_TYPES, assert_accurate

from . import oracle
from .cases import EMPTY
from .problem import Problem

pytestmark = pytest.mark.one_core_count

ON_THE_HOST = pytest.mark.backends("cpu", "portable")
BOTH_OPS = pytest.mark.parametrize("op", [edge_aggregate, edge_dot])
ORACLES = {edge_aggregate: oracle.aggregate, edge_dot: oracle.dot}


def small_args(op, dtype=torch.float64):
    problem = Problem.random(5, 3, 2, heads=2, depth=2).to(dtype)
    return problem.aggregate_args if op is edge_aggregate else problem.dot_args


def plain_aggregate(weight, value, src, dst, nodes):
    """References that autograd and torch.func know how to transform."""
    into = (torch.arange(nodes)[:, None] == dst).to(value.dtype)
    return torch.einsum("ne,eh,ehd->nhd", into, weight, value[src])


def plain_dot(query, key, src, dst):
    return (query[dst] * key[src]).sum(2)


PLAIN = {edge_aggregate: plain_aggregate, edge_dot: plain_dot}


@pytest.mark.parametrize("case", EMPTY, ids=str)
def test_gradients_of_empty_calls(case, backend):
    case.problem(torch.float32).verify_with_gradients(backend)


@ON_THE_HOST
@BOTH_OPS
def test_gradcheck_and_gradgradcheck(op, backend):
    a, b, *rest = small_args(op)
    inputs = (a.requires_grad_(), b.requires_grad_(), *rest)
    assert gradcheck(op, inputs, check_forward_ad=True)
    assert gradgradcheck(op, inputs, check_fwd_over_rev=True, fast_mode=True)


@BOTH_OPS
@pytest.mark.parametrize("trained", [0, 1])
def test_second_derivative_with_one_input_frozen(trained, op, backend):
    def second_derivative(function, args):
        leaf = args[trained].requires_grad_()
        y = function(*args)
        (first,) = torch.autograd.grad(y, leaf, y, create_graph=True)
        return torch.autograd.grad(first, leaf, leaf.detach())[0].cpu()

    # Small whole numbers make every sum exact.
    a, b, *rest = small_args(op, torch.float32)
    args = [(2 * a).round(), (2 * b).round(), *rest]
    actual = second_derivative(op, [backend.put(arg) for arg in args])
    assert torch.equal(actual, second_derivative(PLAIN[op], args))


@BOTH_OPS
@pytest.mark.parametrize("moved", [0, 1])
def test_forward_mode_in_one_input(moved, op, backend):
    args = list(small_args(op, torch.float32))
    tangent = torch.randn_like(args[moved])
    args[moved][:, 0] = torch.inf  # It must not meet a zero that stands in for the other tangent.
    placed = [backend.put(arg) for arg in args]
    args[moved] = tangent
    with forward_ad.dual_level():
        placed[moved] = forward_ad.make_dual(placed[moved], backend.put(tangent))
        pushed = forward_ad.unpack_dual(op(*placed)).tangent
        assert_accurate(pushed, ORACLES[op](*args), torch.float32)


def cubes(function):
    return lambda a, b: function(a, b).pow(3).sum()


BOTH = (0, 1)
TRANSFORMS = {
    "grad": lambda f, a, b: torch.func.grad(cubes(f), BOTH)(a, b),
    "jvp": lambda f, a, b: torch.func.jvp(f, (a, b), (a.cos(), b.sin())),
    "jacrev": lambda f, a, b: torch.func.jacrev(f, BOTH)(a, b),
    "jacfwd": lambda f, a, b: torch.func.jacfwd(f, BOTH)(a, b),
    "hessian": lambda f, a, b: torch.func.hessian(cubes(f), BOTH)(a, b),
    "vmap_first": lambda f, a, b: torch.func.vmap(f, (1, None))(torch.stack([a, a.cos()], 1), b),
    "vmap_of_grad": lambda f, a, b: torch.func.vmap(torch.func.grad(cubes(f)), (None, 0))(
        a, torch.stack([b, b.cos()])
    ),
    "functionalize": lambda f, a, b: torch.func.functionalize(f)(a, b),
    "batched_backward": lambda f, a, b: torch.autograd.functional.jacobian(
        f, (a, b), vectorize=True
    ),
}


@BOTH_OPS
@pytest.mark.parametrize("name", TRANSFORMS)
def test_torch_func(name, op):
    a, b, *rest = small_args(op)
    assert_close(
        TRANSFORMS[name](lambda a, b: op(a, b, *rest), a, b),
        TRANSFORMS[name](lambda a, b: PLAIN[op](a, b, *rest), a, b),
    )


@pytest.mark.parametrize("dtype", HALF_TYPES)
def test_torch_func_sums_gradients_in_a_wide_type(dtype):
    p = Problem.on(torch.randint(2, (3000,)), 2, 2, 2, 3, torch.rand).to(dtype)
    _, pull_back = torch.func.vjp(
        lambda w, v: edge_aggregate(w, v, p.src, p.dst, 2), p.weight, p.value
    )
    grads = pull_back(p.query)
    _, pull_back = torch.func.vjp(lambda q, k: edge_dot(q, k, p.src, p.dst), p.query, p.value)
    grads += pull_back(p.weight)
    expected = oracle.aggregate_grads(*p.aggregate_args[:4], p.query)
    expected += oracle.dot_grads(*p.dot_args, p.weight)
    for grad, wanted in zip(grads, expected, strict=True):
        assert_accurate(grad, wanted, dtype)


@BOTH_OPS
def test_vmap_over_the_edges(op):
    a, b, _, _, *nodes = small_args(op)
    sources, targets = torch.randint(2, (2, 4, 5))
    batch = torch.func.vmap(lambda src, dst: op(a, b, src, dst, *nodes))(sources, targets)
    for result, src, dst in zip(batch, sources, targets, strict=True):
        assert_accurate(result, ORACLES[op](a, b, src, dst, *nodes), torch.float64)


@ON_THE_HOST
@BOTH_OPS
def test_edges_changed_before_backward_is_an_error(op, backend):
    a, b, src, *rest = small_args(op)
    result = op(a.requires_grad_(), b, src, *rest)
    src.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()
