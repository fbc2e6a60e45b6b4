"""What host programs do with a module. Each returns a function that stands in for it."""

import functools

import pytest
import torch
from torch.utils import checkpoint
from torch.utils._pytree import tree_leaves


class Calling(torch.nn.Module):
    def __init__(self, function, *modules):
        super().__init__()
        self.function, self.parts = function, torch.nn.ModuleList(modules)

    def forward(self, *args):
        return self.function(*args)


def _any_sizes(args):
    return (tuple(dict.fromkeys(range(arg.dim()), torch.export.Dim.AUTO) for arg in args),)


def traced(module, args):
    return torch.jit.trace(module, args, check_trace=False)


def exported(module, args):
    return torch.export.export(module, args, dynamic_shapes=_any_sizes(args), strict=False).module()


def in_onnxruntime(module, args, any_sizes=True):
    if torch.__version__ < "2.13":
        pytest.skip("this torch's exporter is too old for the installed onnxscript")
    program = torch.onnx.export(
        module.eval(),
        args,
        dynamo=True,
        dynamic_shapes=_any_sizes(args) if any_sizes else None,
        verbose=False,
    )
    assert {node.domain for node in program.model.graph} == {""}
    return lambda *inputs: program(*(tensor.detach() for tensor in inputs))


def compiled_whole(module, args):
    torch.compiler.reset()
    return torch.compile(module, backend="aot_eager", fullgraph=True, dynamic=True)


def saving_every_result(module, args):
    contexts = functools.partial(
        checkpoint.create_selective_checkpoint_contexts,
        lambda _, op, *__, **___: op.namespace == "ascend_ragged",
    )
    return functools.partial(
        checkpoint.checkpoint, module, use_reentrant=False, context_fn=contexts
    )


HOSTS = [traced, exported, in_onnxruntime, compiled_whole, saving_every_result]


def assert_serves_other_sizes(host, module, peer, inputs):
    """`inputs(n)` makes arguments of size n. The host sees those of size 5 first."""
    hosted = host(module, inputs(5))
    for size in (5, 3, 8):
        args = inputs(size)
        actual, expected = tree_leaves(hosted(*args)), tree_leaves(peer(*args))
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)
        if host is not in_onnxruntime and args[0].requires_grad:
            losses = (
                results[0].nan_to_num(neginf=0).square().sum() for results in (actual, expected)
            )
            gradients = [torch.autograd.grad(loss, args[0]) for loss in losses]
            torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
