"""A few training steps of a small model, which reach the kernels as a program does: by autograd."""

import torch
from torch import Tensor

import ascend_ragged as ragged

from .record import Dice, Expected, worst_error

NAME = "training"
STEPS = 3
_NODES, _EDGES, _HEADS, _WIDTH = 60, 400, 2, 8
_FEATURES = _HEADS * _WIDTH
_GRAPH_SIZES = [25, 1, 34]
_MATRICES = ("gat", "gatv2", "query", "key", "unfused", "tokens", "readout")
_LEARNING_RATE = 0.1


def _problem() -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the data."""
    dice = Dice(torch.float32)
    parameters = {name: dice.values(_FEATURES, _FEATURES) / 4 for name in _MATRICES}
    parameters["att"] = dice.values(_HEADS, _WIDTH) / 4
    parameters["edge_to_key"] = dice.values(_FEATURES, 3) / 4
    return parameters, {
        "x": dice.values(_NODES, _FEATURES),
        "edges": torch.stack([dice.integers(_NODES, _EDGES), dice.skewed(_EDGES, _NODES)]),
        "edge_attr": dice.values(_EDGES, 3),
        "ptr": torch.tensor([0, *_GRAPH_SIZES]).cumsum(0),
        "wanted": dice.values(len(_GRAPH_SIZES), _FEATURES),
    }


def _graph_layers(p: dict[str, Tensor], data: dict[str, Tensor]) -> Tensor:
    x, graph = data["x"], ragged.Graph(data["edges"], num_nodes=_NODES)
    src, dst = data["edges"]

    def heads(matrix: str) -> Tensor:
        return (x @ p[matrix]).view(_NODES, _HEADS, _WIDTH)

    def with_residual(update: Tensor) -> Tensor:
        return (x + update.flatten(1)).tanh()

    h = heads("gat")
    x = with_residual(ragged.gat_attention(h[..., 0], h[..., 1], h, graph, self_loops=True))
    h = heads("gatv2")
    x = with_residual(ragged.gatv2_attention(h, h, p["att"], graph))
    edges = {"edge_attr": data["edge_attr"], "edge_to_key": p["edge_to_key"]}
    x = with_residual(ragged.graph_attention(heads("query"), heads("key"), h, graph, **edges))  # type: ignore[arg-type]
    h = heads("unfused")
    weights = ragged.graph_softmax(ragged.edge_dot(h, h, src, dst), dst)
    messages = ragged.edge_aggregate(weights, h, src, dst, _NODES)
    return with_residual(messages + ragged.graph_reduce(weights, src, _NODES, "mean")[..., None])


def _loss(p: dict[str, Tensor], data: dict[str, Tensor]) -> Tensor:
    x = _graph_layers(p, data)
    # Each graph's nodes then attend to each other, as the tokens of a sequence do.
    blocks = (x @ p["tokens"]).split(_GRAPH_SIZES)
    scores = torch.cat([(block @ block.T).flatten() for block in blocks])
    weights = ragged.fast_softmax(scores, _GRAPH_SIZES, 1, scale=0.25)
    pairs = zip(weights.split([size**2 for size in _GRAPH_SIZES]), blocks, strict=True)
    x = x + torch.cat([w.view(len(block), -1) @ block for w, block in pairs])
    pooled = ragged.segment_reduce(x @ p["readout"], data["ptr"], "logsumexp")
    return (pooled - data["wanted"]).square().mean()


def _train(device: torch.device, dtype: torch.dtype) -> list[Tensor]:
    """Each step's loss and gradients."""
    parameters, data = (
        {name: (t.to(dtype) if t.is_floating_point() else t).to(device) for name, t in part.items()}
        for part in _problem()
    )
    history = []
    for _ in range(STEPS):
        with torch.enable_grad():
            loss = _loss({name: t.requires_grad_() for name, t in parameters.items()}, data)
        grads = torch.autograd.grad(loss, list(parameters.values()))
        history += [loss.detach()[None], *grads]
        steps = zip(parameters.items(), grads, strict=True)
        parameters = {name: t.detach() - _LEARNING_RATE * grad for (name, t), grad in steps}
    return history


def training_error(device: torch.device) -> float:
    """Of float32 on the device against float64 on the CPU, as a share of the error allowed."""
    # Rounding errors pass through every layer, so each tensor gets ten times one operator's share.
    expected = [Expected(t, 10 * t.abs().max()) for t in _train(torch.device("cpu"), torch.float64)]
    return worst_error(tuple(_train(device, torch.float32)), expected)
