"""PyG's layers whose message is `x_j` or a weight times `x_j`, and what each does to its edges."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch_geometric import nn
from torch_geometric.nn.models.linkx import SparseLinear


class Norm(NamedTuple):
    """The arguments with which a layer calls `gcn_norm`."""

    add_self_loops: bool
    improved: bool = False


def _always(layer: Any) -> bool:
    return True


def _never(layer: Any) -> bool:
    return False


def _uncached(layer: Any) -> bool:
    return not layer.cached and layer._cached_edge_index is None


def _no_norm(layer: Any) -> Norm | None:
    return None


def _gcn_norm(layer: Any) -> Norm | None:
    if not getattr(layer, "normalize", True):
        return None
    return Norm(getattr(layer, "add_self_loops", False), getattr(layer, "improved", False))


class Kind(NamedTuple):
    norm: Callable[[Any], Norm | None] = _no_norm
    # Whether `forward` does nothing with its edges but normalise them and hand them to `propagate`.
    # Given something other than a tensor, it then skips the normalising, and leaves that to us.
    passes_edges_on: Callable[[Any], bool] = _always
    features: str = "x"  # The names of `propagate`'s arguments.
    weight: str = "edge_weight"


KINDS: dict[Any, Kind] = {
    nn.APPNP: Kind(_gcn_norm, lambda it: _uncached(it) and not (it.training and it.dropout > 0)),
    nn.ARMAConv: Kind(_gcn_norm),
    nn.ChebConv: Kind(passes_edges_on=_never, weight="norm"),
    nn.ClusterGCNConv: Kind(passes_edges_on=_never),
    nn.GatedGraphConv: Kind(),
    nn.GCN2Conv: Kind(_gcn_norm, _uncached),
    nn.GCNConv: Kind(_gcn_norm, _uncached),
    nn.GINConv: Kind(),
    nn.GraphConv: Kind(),
    nn.GravNetConv: Kind(passes_edges_on=_never),
    nn.LabelPropagation: Kind(passes_edges_on=_never),
    nn.LGConv: Kind(_gcn_norm),
    nn.MFConv: Kind(passes_edges_on=_never),
    nn.MixHopConv: Kind(_gcn_norm),
    nn.PDNConv: Kind(_gcn_norm),
    nn.SAGEConv: Kind(),
    nn.SGConv: Kind(_gcn_norm),
    nn.SignedConv: Kind(),
    nn.SimpleConv: Kind(passes_edges_on=lambda it: it.combine_root != "self_loop"),
    nn.SSGConv: Kind(_gcn_norm),
    nn.TAGConv: Kind(_gcn_norm),
    nn.WLConvContinuous: Kind(passes_edges_on=_never),
    SparseLinear: Kind(features="weight"),
}

# Any other class that inherits one of these messages has it too, under a `forward` of its own.
_BY_MESSAGE = {
    layer.message: kind._replace(norm=_no_norm, passes_edges_on=_never)
    for layer, kind in [*KINDS.items(), (nn.MessagePassing, Kind())]
}


def kind_of(layer_class: Any) -> Kind | None:
    return KINDS.get(layer_class) or _BY_MESSAGE.get(layer_class.message)
