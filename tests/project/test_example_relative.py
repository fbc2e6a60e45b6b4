import re

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.utils import scatter, softmax

import train_relative_attention as example


def attend_with_pyg(self, qkv, relations, graph):
    (query, key, value), (src, dst) = qkv.unbind(1), graph.edge_index
    keys = key[src] + self.edge_to_key(relations).view(len(src), example.HEADS, -1)
    values = value[src] + self.edge_to_value(relations).view(keys.shape)
    weights = softmax((query[dst] * keys).sum(2) / keys.shape[2] ** 0.5, dst)
    weights = torch.nn.functional.dropout(weights, self.dropout, self.training)
    return scatter(weights[..., None] * values, dst, dim_size=len(query))


@pytest.mark.one_core_count
@pytest.mark.backends("cpu", "portable", "model")  # A real device draws other dropout masks.
def test_loss_and_gradients_equal_the_block_written_with_pyg(backend, monkeypatch):
    model, scenes = example.Model(), example.random_scenes(4)

    def outcome(device):
        torch.default_generator.manual_seed(1)
        loss = model.to(device).loss(*(tensor.to(device) for tensor in scenes))
        return [t.cpu() for t in (loss, *torch.autograd.grad(loss, list(model.parameters())))]

    actual = outcome(backend.device)
    monkeypatch.setattr(example.RelativeAttention, "attend", attend_with_pyg)
    assert_close(actual, outcome("cpu"))


def test_learns_where_the_neighbours_are(capsys):
    example.main(["--steps", "60"])
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", capsys.readouterr().out)]
    assert losses[-1] < 0.03 < 0.3 < losses[0]
