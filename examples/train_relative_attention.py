"""Trains an attention block over agents in scenes, with relative positions as edge features.

The block follows the trajectory model QCNet. Agents know nothing of their own position, and learn
to point to the centre of their neighbours.
"""

import argparse
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

import ascend_ragged

WIDTH, HEADS, AGENTS, NEIGHBOURS = 32, 4, 12, 5


def random_scenes(scenes: int = 32) -> tuple[Tensor, Tensor]:
    """An index from each agent's nearest neighbours to it, and each edge's offset in the plane."""
    positions = torch.randn(scenes, AGENTS, 2)
    nearest = torch.cdist(positions, positions).topk(NEIGHBOURS + 1, largest=False).indices[..., 1:]
    src = (nearest + AGENTS * torch.arange(scenes)[:, None, None]).flatten()
    dst = torch.arange(scenes * AGENTS).repeat_interleave(NEIGHBOURS)
    positions = positions.flatten(0, 1)
    return torch.stack([src, dst]), positions[src] - positions[dst]


class RelativeAttention(nn.Module):
    def __init__(self, dropout: float = 0.1) -> None:
        super().__init__()
        self.dropout = dropout
        self.qkv = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH), nn.Unflatten(1, (3, HEADS, -1))
        )
        self.edge_to_key, self.edge_to_value = (nn.Linear(WIDTH, WIDTH) for _ in "kv")
        self.gate, self.skip = nn.Linear(2 * WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def attend(self, qkv: Tensor, relations: Tensor, graph: ascend_ragged.Graph) -> Tensor:
        query, key, value = qkv.unbind(1)
        return ascend_ragged.graph_attention(
            query,
            key,
            value,
            graph,
            edge_attr=relations,
            edge_to_key=self.edge_to_key,
            edge_to_value=self.edge_to_value,
            dropout_p=self.dropout if self.training else 0.0,
        )

    def forward(self, x: Tensor, relations: Tensor, graph: ascend_ragged.Graph) -> Tensor:
        messages = self.attend(self.qkv(x), relations, graph).flatten(1)
        gate = self.gate(torch.cat([messages, x], 1)).sigmoid()
        x = x + torch.lerp(messages, self.skip(x), gate)
        return x + self.feed_forward(x)


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.agent = nn.Parameter(torch.randn(WIDTH))
        self.relation = nn.Sequential(nn.Linear(2, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.blocks = nn.ModuleList(RelativeAttention() for _ in range(2))
        self.head = nn.Linear(WIDTH, 2)

    def loss(self, edge_index: Tensor, offsets: Tensor) -> Tensor:
        centres = offsets.view(-1, NEIGHBOURS, 2).mean(1)
        graph = ascend_ragged.Graph(edge_index, len(centres))  # Grouped once, for every block.
        x, relations = self.agent.expand(len(centres), -1), self.relation(offsets)
        for block in self.blocks:
            x = block(x, relations, graph)
        return functional.mse_loss(self.head(x), centres)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--device", default="cpu", help="such as npu")
    options = parser.parse_args(arguments)
    torch.manual_seed(0)
    model = Model().to(options.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for step in range(1, options.steps + 1):
        optimizer.zero_grad()
        loss = model.loss(*(tensor.to(options.device) for tensor in random_scenes()))
        loss.backward()
        optimizer.step()
        if step == 1 or step % 20 == 0:
            print(f"step {step:4}  loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
