"""The ways in which torch.func is tried on an operator and on its plain PyTorch equivalent."""

import torch


def _cubes(function):
    return lambda x: function(x).pow(3).sum()


TRANSFORMS = {
    "grad": lambda f, x: torch.func.grad(_cubes(f))(x),
    "jvp": lambda f, x: torch.func.jvp(f, (x,), (x.cos(),)),
    "jacrev": lambda f, x: torch.func.jacrev(f)(x),
    "hessian": lambda f, x: torch.func.hessian(_cubes(f))(x),
    "vmap": lambda f, x: torch.func.vmap(f, in_dims=-1)(torch.stack([x, -x], -1)),
    "vmap_of_grad": lambda f, x: torch.func.vmap(torch.func.grad(_cubes(f)))(torch.stack([x, -x])),
    "functionalize": lambda f, x: torch.func.functionalize(f)(x),
    "batched_backward": lambda f, x: torch.autograd.functional.jacobian(f, x, vectorize=True),
}
