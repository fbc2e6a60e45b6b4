"""Stores what users may store, with its results: python write.py FOLDER, under a release."""

import sys
from pathlib import Path

import torch

import ascend_ragged
from ascend_ragged import pyg


class Operators(torch.nn.Module):
    """Every public function, so that the program names every operator behind them."""

    def forward(self, x, index, mask, lengths):
        ptr, steps = index.new_tensor([0, 2, 6]), index[:3]
        y = ascend_ragged.graph_softmax(x, index)
        value = x[:3].view(3, 4, 1)
        flat, sums = x.flatten()[:20], index.new_tensor([0, 2, 6])
        tokens, indices, *_ = ascend_ragged.unpad_input(x.view(2, 3, 4), mask)
        running = y[:3].cumsum(1)
        return (
            y,
            ascend_ragged.graph_softmax_grad(index, y, x),
            ascend_ragged.segment_softmax(x, ptr),
            ascend_ragged.segment_softmax_grad(ptr, y, x),
            ascend_ragged.edge_aggregate(y, value, index, index.flip(0), 3),
            ascend_ragged.edge_dot(value, value, index, index.flip(0)),
            ascend_ragged.fast_softmax(flat, [2, 4], 1, scale=0.5, causal=True),
            ascend_ragged.fast_softmax_grad(flat, flat, [2, 4], 1),
            ascend_ragged.varlen_softmax(flat, sums, 1),
            ascend_ragged.varlen_softmax_grad(flat, flat, sums, 1, scale=2.0),
            ascend_ragged.pad_input(2 * tokens, indices, 2, 3),
            *ascend_ragged.unpad(index.view(2, 3), seq_len=lengths),
            *ascend_ragged.unpad(index.view(2, 3), None, lengths.sum(), lengths),
            ascend_ragged.repeat(x, [2, 1]),
            ascend_ragged.filter_logits(x, top_k=3, top_p=0.8),
            ascend_ragged.sample(x[:3], temperature=0.7, seeds=steps, offsets=steps),
            *ascend_ragged.topp_sample(running, running[:, -1:], rand_seed=[7]),
        )


def main(folder):
    torch.manual_seed(0)
    graph = torch.randn(6, 4), torch.randint(6, (2, 15))
    mask = torch.tensor([[True, False, True], [True, True, False]])
    packed = graph[0], torch.tensor([2, 0, 2, 1, 0, 2]), mask, torch.tensor([2, 1])
    calls = {
        "gat": (pyg.GATConv(4, 3, heads=2), graph),
        "transformer": (pyg.TransformerConv(4, 3, heads=2, beta=True), graph),
        "filter": (ascend_ragged.LogitsFilter(temperature=0.5, top_k=3, top_p=0.9), graph[::-1]),
    }
    programs = {
        "operators": (Operators(), packed),
        "layer": (pyg.GATConv(4, 3, heads=2, add_self_loops=False), graph),
    }
    for name, (stored, _) in calls.items():
        torch.save(stored, folder / f"{name}.pickle")
        if isinstance(stored, torch.nn.Module):
            torch.save(stored.state_dict(), folder / f"{name}.state")
    for name, (module, inputs) in programs.items():
        program = torch.export.export(module, inputs)
        for node in program.graph.nodes:
            node.meta.pop("stack_trace", None)  # It holds the writer's paths.
        torch.export.save(program, folder / f"{name}.pt2")
    with torch.no_grad():
        results = {name: (args, call(*args)) for name, (call, args) in (calls | programs).items()}
    torch.save(results, folder / "results.pt")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
