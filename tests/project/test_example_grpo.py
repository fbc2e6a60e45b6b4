import re

import pytest
import torch
from torch.testing import assert_close

import ascend_ragged
import train_grpo as example

from .test_example_transformer import padded_logits, through_the_device


def padded_loss(model, rollouts, advantages):
    """The same loss on the padded batch, in plain PyTorch."""
    ids, mask, is_response, sampled = rollouts
    logs = (padded_logits(model, ids, mask)[:, :-1] / example.TEMPERATURE).log_softmax(-1)
    ratio = (logs.gather(-1, ids[:, 1:, None])[..., 0] - sampled[:, 1:]).exp()
    clipped = ratio.clamp(1 - example.CLIP, 1 + example.CLIP)
    assert (ratio != clipped)[is_response[:, 1:]].any()
    gain = torch.minimum(ratio * advantages[:, None], clipped * advantages[:, None])
    entropy = -(logs.exp() * logs).sum(-1)
    return -(gain + example.ENTROPY_BONUS * entropy)[is_response[:, 1:]].mean()


@pytest.mark.one_core_count
def test_loss_and_gradients_equal_the_padded_version(backend, monkeypatch):
    monkeypatch.setattr(example, "PROMPTS", 3)
    rollouts, model = example.roll_out(example.Transformer(), "cpu"), example.Transformer()
    advantages = example.advantages_of(torch.rand(len(rollouts.ids)))
    for name in ("unpad_input", "varlen_softmax", "token_logprobs"):
        op = through_the_device(getattr(ascend_ragged, name), backend.device)
        monkeypatch.setattr(ascend_ragged, name, op)

    def outcome(loss_of):
        loss = loss_of(model, rollouts, advantages)
        return loss, *torch.autograd.grad(loss, list(model.parameters()))

    assert_close(outcome(example.grpo_loss), outcome(padded_loss))


def test_the_reward_rises(capsys):
    example.main(["--steps", "8"])
    rewards = [float(each) for each in re.findall(r"reward ([\d.]+)", capsys.readouterr().out)]
    assert rewards[-1] > 3 * rewards[0]
