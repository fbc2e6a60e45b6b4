"""Turns the attention layers of a model that was built with PyG's into ours."""

from typing import TypeVar

import torch

from .gat import GATConv
from .gatv2 import GATv2Conv
from .transformer import TransformerConv

Model = TypeVar("Model", bound=torch.nn.Module)

_OURS = {layer.peer: layer for layer in (GATConv, GATv2Conv, TransformerConv)}


def fuse(model: Model) -> Model:
    """Converts each GATConv, GATv2Conv and TransformerConv in place, and returns the model.

    The layers keep their parameter objects and hooks. A subclass of PyG's is left as it is.
    """
    for module in model.modules():
        if ours := _OURS.get(type(module)):
            module.__class__ = ours
    return model
