"""Stores what users may store, with its results: python write.py FOLDER, under a release."""

import pickle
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


class LaterOperators(torch.nn.Module):
    """The functions that came with the second format, apart from attention."""

    def forward(self, x, index):
        ptr, steps = index.new_tensor([0, 2, 6]), index[:3]
        reductions = ("sum", "mean", "max", "min", "logsumexp")
        return (
            *ascend_ragged.group_index(index, 4),
            ascend_ragged.graph_log_softmax(x, index),
            ascend_ragged.segment_log_softmax(x, ptr),
            *(ascend_ragged.graph_reduce(x, index, 3, reduce) for reduce in reductions),
            *(ascend_ragged.segment_reduce(x, ptr, reduce) for reduce in reductions),
            *(pyg.scatter(x, index, 0, 4, reduce) for reduce in ("max", "min")),
            pyg.segment(x, ptr, "max"),
            *ascend_ragged.sample_with_logprobs(x[:3], top_n=2, seeds=steps, offsets=steps),
        )


class Attention(torch.nn.Module):
    """Takes a Graph or a plain index, unless it holds a Graph."""

    def __init__(self, graph=None):
        super().__init__()
        self.graph = graph

    def forward(self, x, edge_attr, graph=None):
        graph, rows = self.graph if graph is None else graph, x.unflatten(1, (2, 2))
        matrices = {"edge_to_key": x[:4, :1], "edge_to_value": x[:4, 1:2]}
        bias = edge_attr.expand(-1, 2)
        return (
            ascend_ragged.graph_attention(rows, rows, rows, graph, edge_attr=edge_attr, **matrices),
            *ascend_ragged.gat_attention(
                x[:, :2],
                x[:, 2:],
                rows,
                graph,
                bias=bias,
                return_weights=True,
            ),
            ascend_ragged.gatv2_attention(rows, rows, rows[0], graph, self_loops=True),
        )


def gradients(call, args):
    """Of the first argument, from every float result."""
    x = args[0].detach().requires_grad_()
    results = call(x, *args[1:])
    results = results if isinstance(results, (tuple, list)) else [results]
    return torch.autograd.grad(sum(t.sin().sum() for t in results if t.requires_grad), x)[0]


def add_second_format(folder, calls, programs, x, edge_index, index):
    graph, edge_attr = ascend_ragged.Graph(edge_index, 6), torch.randn(15, 1)
    torch.save(graph, folder / "graph.pt")
    (folder / "graph.pickle").write_bytes(pickle.dumps(graph))
    calls["gatv2"] = pyg.GATv2Conv(4, 3, heads=2), (x, graph)
    programs["later_operators"] = LaterOperators(), (x, index)
    programs["takes_index"] = Attention(), (x, edge_attr, edge_index)
    programs["takes_graph"] = Attention(), (x, edge_attr, graph)
    programs["takes_any_graph"] = Attention(), (x, edge_attr, graph)
    programs["holds_graph"] = Attention(graph), (x, edge_attr)


def export(name, module, inputs):
    shapes = torch.export.ShapesCollection()
    if name == "takes_any_graph":
        for tensor in (*inputs[:2], *inputs[2].tensors):
            shapes[tensor] = [torch.export.Dim.AUTO] * tensor.dim()
        shapes[inputs[0]][1] = shapes[inputs[1]][1] = torch.export.Dim.STATIC
    return torch.export.export(module, inputs, dynamic_shapes=shapes if len(shapes) else None)


def save(program, path):
    for part in program.graph_module.modules():
        for node in part.graph.nodes:
            node.meta.pop("stack_trace", None)  # It holds the writer's paths.
    torch.export.save(program, path)


def schemas():
    """A traced backward pass names operators that the programs here do not."""
    return [s for s in torch._C._jit_get_all_schemas() if s.name.startswith("ascend_ragged::")]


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
    if hasattr(ascend_ragged, "Graph"):
        add_second_format(folder, calls, programs, *graph, packed[1])
    for name, (stored, _) in calls.items():
        torch.save(stored, folder / f"{name}.pickle")
        if isinstance(stored, torch.nn.Module):
            torch.save(stored.state_dict(), folder / f"{name}.state")
    for name, (module, inputs) in programs.items():
        save(program := export(name, module, inputs), folder / f"{name}.pt2")
        if name.endswith("operators"):  # This brings out the private operators of sampling.
            save(program.run_decompositions(), folder / f"{name}.decomposed.pt2")
    (folder / "schemas.txt").write_text("".join(sorted(f"{schema}\n" for schema in schemas())))
    if "takes_any_graph" in programs:
        larger = ascend_ragged.Graph(torch.randint(9, (2, 31)), 9)
        programs["takes_any_graph"] = Attention(), (torch.randn(9, 4), torch.randn(31, 1), larger)
    with torch.no_grad():
        results = {name: (args, call(*args)) for name, (call, args) in (calls | programs).items()}
    torch.save(results, folder / "results.pt")
    trained = {name: pair for name, pair in programs.items() if isinstance(pair[0], Attention)}
    if trained:
        found = {name: gradients(*pair) for name, pair in trained.items()}
        torch.save(found, folder / "gradients.pt")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
