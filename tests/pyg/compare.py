"""Runs our layers and PyG's side by side, and sees which of our operators were called."""

import contextlib

import torch
import torch_geometric.nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ascend_ragged import pyg

NODES, TARGETS, EDGES, FEATURES = 9, 6, 30, 5
FUSED = {"_order_edges", "_attention"}
LAYERS = ["GATConv", "GATv2Conv", "TransformerConv"]


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.ours = set()
        self.largest = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        if op.namespace == "ascend_ragged":
            self.ours.add(op.overloadpacket.__name__)
        self.largest = max(self.largest, 0, *(t.numel() for t in tensors(result)))
        return result


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def features(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def edges(targets=NODES):
    """Unsorted, with a self-loop, a duplicate, and a last target that no edge reaches."""
    index = torch.stack([torch.randint(NODES, (EDGES,)), torch.randint(targets - 1, (EDGES,))])
    index[:, 0], index[:, 1] = 2, index[:, 2]
    return index


def randomised(module):
    """Biases start as zeros, which would hide a missing one."""
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return module


def twins(name, in_channels=FEATURES, dtype=torch.float64, **options):
    ours, theirs = (
        getattr(home, name)(in_channels, 4, **{"heads": 3} | options).to(dtype)
        for home in (pyg, torch_geometric.nn)
    )
    ours.load_state_dict(randomised(theirs).state_dict())
    return ours, theirs


def outcome(module, *args, call=None, watch=None, **kwargs):
    """The results, then the gradients of inputs and parameters. `watch` covers the forward pass."""
    torch.default_generator.manual_seed(1)
    with watch or contextlib.nullcontext():
        results = tensors((module if call is None else call)(*args, **kwargs))
    generator = torch.Generator().manual_seed(2)
    loss = sum(
        (result.cpu() * torch.randn(result.shape, generator=generator)).sum()
        for result in results
        if result.requires_grad and result.layout == torch.strided
    )
    leaves = [t for t in tensors((args, kwargs)) if t.requires_grad] + list(module.parameters())
    return [*results, *torch.autograd.grad(loss, leaves, materialize_grads=True)]


def assert_same(actual, expected, tolerance=1e-9):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, check_device=False)


def assert_like_pyg(ours, theirs, *args, fused, **kwargs):
    calls = Calls()
    actual = outcome(ours, *args, watch=calls, **kwargs)
    assert_same(actual, outcome(theirs, *args, **kwargs))
    assert calls.ours & {"_attention", "edge_aggregate"} if fused else not calls.ours
