import sys

import pytest
import torch
from torch.autograd import forward_ad
from torch_geometric import Index
from torch_geometric.utils import softmax as pyg_softmax

from ascend_ragged.pyg import softmax
from support.processes import run

from .compare import Calls, assert_same, features

SORTED = torch.tensor([0, 0, 0, 2, 3, 3, 3])
SHUFFLED = torch.tensor([3, 0, 2, 3, 0, 0, 3])
PTR = torch.tensor([0, 3, 3, 4, 7])
GROUPS = {
    "index": {"index": SHUFFLED},
    "num_nodes": {"index": SHUFFLED, "num_nodes": 6},
    "ptr": {"ptr": PTR},
    "index and ptr": {"index": SORTED, "ptr": PTR, "num_nodes": 4},
    "Index": {"index": Index(SHUFFLED, dim_size=4)},
    "sorted Index": {"index": Index(SORTED, is_sorted=True), "num_nodes": 4},
}
LAYOUTS = [((7,), 0), ((7,), -1), ((7, 3), 0), ((3, 7), 1), ((2, 7, 3), -2), ((2, 1, 3, 7), 3)]
by_index_and_ptr = pytest.mark.parametrize("groups", ["index", "ptr"])


def with_gradient(function, src, **arguments):
    out = function(src, **arguments)
    return out, *torch.autograd.grad(out, src, src.detach().cos())


def reference(src, index=None, ptr=None, num_nodes=None, dim=0):
    if ptr is not None and dim % src.dim():  # PyG's ptr route would need torch-scatter.
        index, ptr = SORTED, None
    return pyg_softmax(src, index, ptr, num_nodes, dim)


@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
@pytest.mark.parametrize("groups", GROUPS)
def test_every_form_equals_pyg(groups, shape, dim):
    src, arguments = features(*shape), GROUPS[groups] | {"dim": dim}
    with Calls() as calls:
        actual = with_gradient(softmax, src, **arguments)
    assert_same(actual, with_gradient(reference, src, **arguments))
    assert type(actual[0]) is torch.Tensor
    assert actual[0].is_contiguous()
    assert ("segment_softmax" if "ptr" in arguments else "graph_softmax") in calls.ours


def test_takes_the_expanded_ptr_that_aggregations_get():
    src, arguments = features(2, 7, 3), {"index": SORTED, "ptr": PTR[None], "dim": -2}
    assert_same(softmax(src, **arguments), pyg_softmax(src, **arguments))


def test_integer_scores_and_no_scores():
    for src, index in ((SORTED, SHUFFLED), (torch.empty(0, 3), SORTED[:0])):
        assert_same(softmax(src, index), pyg_softmax(src, index), 1e-6)


def test_needs_index_or_ptr():
    with pytest.raises(NotImplementedError, match="index and ptr are both None"):
        softmax(features(7))


@by_index_and_ptr
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_torchscript(groups):
    src, arguments = features(3, 7), GROUPS[groups] | {"dim": -1}
    actual = with_gradient(torch.jit.script(softmax), src, **arguments)
    assert_same(actual, with_gradient(reference, src, **arguments))


def forward_mode(function, x):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(function(forward_ad.make_dual(x, x.cos()))))


TRANSFORMS = {
    "vmap": lambda f, x: torch.vmap(f, in_dims=2)(torch.stack([x, 2 * x], 2)),
    "jacrev": lambda f, x: torch.func.jacrev(f)(x),
    "jacfwd": lambda f, x: torch.func.jacfwd(f)(x),
    "jvp": lambda f, x: torch.func.jvp(f, (x,), (x.cos(),)),
    "hessian": lambda f, x: torch.func.hessian(lambda y: f(y).square().sum())(x),
    "forward AD": forward_mode,
}


@by_index_and_ptr
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms(transform, groups):
    x, apply = features(7, 2).detach(), TRANSFORMS[transform]
    # Not every transform passes through PyG's ptr route, so its index route is the reference.
    index = GROUPS[groups].get("index", SORTED)
    actual = apply(lambda src: softmax(src, **GROUPS[groups]), x)
    assert_same(actual, apply(lambda src: pyg_softmax(src, index), x))


_WITHOUT_PYG_THEN_PATCHED_FIRST = """
import sys, torch
sys.modules["torch_geometric"] = None
from ascend_ragged import pyg
assert pyg.softmax(torch.zeros(2), torch.tensor([0, 0])).tolist() == [0.5, 0.5]
try:
    pyg.patch()
except ImportError as error:
    print("refused:", error)
del sys.modules["torch_geometric"]

pyg.patch()
from torch_geometric.nn.conv import gat_conv
assert gat_conv.softmax.__module__ == pyg.softmax.__module__
pyg.unpatch()
print("restored:", gat_conv.softmax.__module__)
"""


def test_works_without_pyg_and_patches_before_its_import():
    output = run(sys.executable, "-c", _WITHOUT_PYG_THEN_PATCHED_FIRST)
    assert "refused:" in output
    assert "restored: torch_geometric.utils" in output
