import re

import pytest
import torch
from torch.testing import assert_close

import ascend_ragged
import train_packed_transformer as example


def padded_logits(model, ids, mask):
    """The same weights, with padded and masked attention in plain PyTorch."""
    x = model.embedding(ids)
    q, k, v = model.qkv(x).permute(2, 0, 3, 1, 4)
    itself = torch.eye(ids.shape[1], dtype=torch.bool)  # Keeps a padding token's row finite.
    seen = (mask[:, None, None] | itself).tril()
    weights = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(~seen, -torch.inf).softmax(-1)
    x = x + model.projection((weights @ v).transpose(1, 2).flatten(2))
    return model.head(x + model.feed_forward(x)) * mask[..., None]


def through_the_device(op, device):
    """The host model has no matrix products, so only our operators go to the device."""

    def moved(values, to):
        return tuple(v.to(to) if isinstance(v, torch.Tensor) else v for v in values)

    def call(*args, **kwargs):
        result = op(*moved(args, device), **kwargs)
        return moved(result, "cpu") if isinstance(result, tuple) else result.cpu()

    return call


@pytest.mark.one_core_count
@pytest.mark.parametrize("padding", ["right", "left", "holes"])
def test_loss_and_gradients_equal_the_padded_version(padding, backend, monkeypatch):
    for name in ("unpad_input", "varlen_softmax", "pad_input"):
        op = through_the_device(getattr(ascend_ragged, name), backend.device)
        monkeypatch.setattr(ascend_ragged, name, op)
    model, (ids, mask) = example.Transformer(), example.random_batch(6, 19)
    mask = {"right": mask, "left": mask.flip(1), "holes": torch.rand(mask.shape) < 0.7}[padding]
    mask[2] = False

    def outcome(logits):
        loss = example.next_token_loss(logits, ids, mask)
        return logits, loss, *torch.autograd.grad(loss, list(model.parameters()))

    assert_close(outcome(model(ids, mask)), outcome(padded_logits(model, ids, mask)))


def test_learns_to_count(capsys):
    example.main(["--steps", "25"])
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", capsys.readouterr().out)]
    assert losses[0] > 3
    assert losses[-1] < 0.1
