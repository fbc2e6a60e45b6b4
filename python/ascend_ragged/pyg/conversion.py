"""Turns a model's layers into fused ones and back, and says which route each takes."""

from typing import NamedTuple, TypeVar

import torch
from torch_geometric.nn import MessagePassing

from .any_layer import fused_class
from .fusion import FusedLayer, forget_generated_propagate
from .gat import GATConv
from .gatv2 import GATv2Conv
from .transformer import TransformerConv

Model = TypeVar("Model", bound=torch.nn.Module)

_ATTENTION = {layer._plain_class: layer for layer in (GATConv, GATv2Conv, TransformerConv)}


def fuse(model: Model) -> Model:
    """Converts every `MessagePassing` layer in place, and returns the model.

    Each then takes a `Graph` in place of `edge_index`. Attention layers, and those whose message is
    `x_j` or a weight times `x_j`, no longer form a message for each edge. The layers keep their
    parameter objects, hooks, state dicts and printed names.
    """
    for layer in model.modules():
        if isinstance(layer, MessagePassing) and not isinstance(layer, FusedLayer):
            plain: type = type(layer)
            forget_generated_propagate(layer)
            layer.__class__ = _ATTENTION.get(plain) or fused_class(plain)
    return model


def unfuse(model: Model) -> Model:
    """Gives each fused layer its own class back, in place, and returns the model."""
    for layer in model.modules():
        if isinstance(layer, FusedLayer) and "_plain_class" in vars(type(layer)):
            layer._unfuse()
    return model


class Row(NamedTuple):
    name: str
    layer: str
    route: str
    reason: str  # Why the messages are PyG's, where they are.


class Report(list[Row]):
    """Prints as a table."""

    def __repr__(self) -> str:
        rows = [Row("Name", "Layer", "Route", "Reason"), *self]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def report(model: torch.nn.Module) -> Report:
    """A row for each `MessagePassing` layer: its name, its route, and the reason if that is PyG's.

    It describes the layers as they are set up now. A single call can still take PyG's route, for a
    sparse adjacency, or for shapes at which that is quicker.
    """
    rows = Report()
    for name, layer in model.named_modules():
        if isinstance(layer, MessagePassing):
            route = layer._route() if isinstance(layer, FusedLayer) else ("PyG", "it is not fused")
            rows.append(Row(name or "(the model)", type(layer).__name__, *route))
    return rows
