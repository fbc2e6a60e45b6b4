"""The layers under the tools that real training uses."""

import functools
import sys

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from support.processes import ROOT, run

from .compare import (
    FEATURES,
    FUSED,
    LAYERS,
    NODES,
    Calls,
    assert_same,
    edges,
    features,
    outcome,
    twins,
)

each_layer = pytest.mark.parametrize("name", LAYERS)


@each_layer
def test_autocast(name):
    ours, theirs = twins(name, dtype=torch.float32)
    arguments = (features(NODES, FEATURES, dtype=torch.float32), edges())
    exact = outcome(theirs, *arguments)
    lowered = functools.partial(torch.autocast, "cpu", torch.bfloat16)
    actual, pygs = (outcome(layer, *arguments, watch=lowered()) for layer in (ours, theirs))
    assert [t.dtype for t in actual] == [t.dtype for t in pygs]
    for mine, reference in zip(actual, exact, strict=True):
        # A few roundings to bfloat16, of terms that are near 1 even where their sum is 0.
        assert (mine - reference).norm() <= 8 * 2**-8 * max(reference.norm(), 1)


@each_layer
@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(name, reentrant):
    ours, theirs = twins(name, dropout=0.3)
    x, index, gradients = features(NODES, FEATURES), edges(), []
    checkpointed = functools.partial(checkpoint, ours, use_reentrant=reentrant)
    for layer, call in ((ours, checkpointed), (theirs, theirs)):
        torch.default_generator.manual_seed(1)
        x.grad = None
        call(x, index).square().sum().backward()
        gradients.append([x.grad, *(parameter.grad for parameter in layer.parameters())])
    assert_same(*gradients)


@each_layer
def test_second_derivatives_and_torch_func(name):
    x, index = features(NODES, FEATURES), edges()

    def derivatives(layer):
        (first,) = torch.autograd.grad(layer(x, index).square().sum(), x, create_graph=True)
        jacobian = torch.func.jacrev(layer)(x, index)
        return jacobian, *torch.autograd.grad(first.square().sum(), list(layer.parameters()))

    assert_same(*map(derivatives, twins(name)))


@each_layer
def test_compiles_into_one_fused_graph(name):
    ours, theirs = twins(name)
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph.code)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    arguments = (features(NODES, FEATURES), edges())
    torch.compiler.reset()
    compiled = torch.compile(ours, backend=backend, fullgraph=True)
    assert_same(outcome(ours, *arguments, call=compiled), outcome(theirs, *arguments))
    (code,) = graphs
    assert all(op in code for op in FUSED)


def test_two_ranks_match_one_process(tmp_path):
    command = (sys.executable, "-m", "pyg.two_ranks", tmp_path / "store")
    output = run(*command, cwd=ROOT / "tests", GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS=1)
    assert output.count("matches one process") == 2


@each_layer
@pytest.mark.backends("portable", "model", "npu", "cuda")
@pytest.mark.one_core_count
def test_a_step_on_the_device(name, backend):
    ours, theirs = twins(name, dtype=torch.float32)
    x, index, calls = features(NODES, FEATURES, dtype=torch.float32), edges(), Calls()
    placed = (backend.put(x).requires_grad_(), backend.put(index))
    actual = outcome(ours.to(backend.device), *placed, watch=calls)
    assert calls.ours >= FUSED
    assert all(t.device.type == backend.device for t in actual)
    expected = outcome(theirs.double(), x.double(), index)
    assert_same([t.cpu().double() for t in actual], expected, 2e-5)
