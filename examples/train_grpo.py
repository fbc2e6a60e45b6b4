"""Teaches a tiny language model to count by GRPO, computing nothing for the padding.

Each prompt gets a group of sampled responses. A response's reward is the share of its tokens that
are one above the token before, and its advantage is that reward relative to its group's.
"""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

import ascend_ragged
from train_packed_transformer import VOCABULARY, Transformer, packed_attention

PROMPTS, GROUP, LONGEST = 16, 8, 6
TEMPERATURE, CLIP, ENTROPY_BONUS = 0.9, 0.2, 0.02
IGNORED = -100


class Rollouts(NamedTuple):
    """Each is `[batch, seqlen]`. Prompts are padded on the left, and responses on the right."""

    ids: Tensor
    mask: Tensor
    is_response: Tensor
    logprobs: Tensor  # Of each response token, when it was sampled.


@torch.no_grad()
def roll_out(model: Transformer, device: str) -> Rollouts:
    ids = torch.randint(VOCABULARY, (PROMPTS, LONGEST)).repeat_interleave(GROUP, 0).to(device)
    starts = torch.randint(LONGEST, (PROMPTS, 1)).repeat_interleave(GROUP, 0)
    ends = LONGEST + torch.randint(2, LONGEST + 1, starts.shape)
    positions = torch.arange(2 * LONGEST)
    mask = ((positions >= starts) & (positions < ends)).to(device)
    logprobs = torch.zeros(mask.shape, device=device)
    for at in range(LONGEST, 2 * LONGEST):
        logits = model(ids, mask[:, :at])[:, -1]
        tokens, logprobs[:, at], _, _ = ascend_ragged.sample_with_logprobs(
            logits, temperature=TEMPERATURE
        )
        ids = torch.column_stack([ids, tokens])
    return Rollouts(ids, mask, mask & (positions >= LONGEST).to(device), logprobs)


def rewards_of(rollouts: Rollouts) -> Tensor:
    counts = rollouts.ids == (rollouts.ids.roll(1, 1) + 1) % VOCABULARY
    return (counts & rollouts.is_response).sum(1) / rollouts.is_response.sum(1)


def advantages_of(rewards: Tensor) -> Tensor:
    groups = rewards.view(-1, GROUP)
    return (
        (groups - groups.mean(1, keepdim=True)) / (groups.std(1, keepdim=True) + 1e-4)
    ).flatten()


def packed_logits(model: Transformer, ids: Tensor, cu_seqlens: Tensor, lengths: Tensor) -> Tensor:
    x = model.embedding(ids)
    x = x + model.projection(packed_attention(model.qkv(x), cu_seqlens, lengths.tolist()))
    return model.head(x + model.feed_forward(x))


def grpo_loss(model: Transformer, rollouts: Rollouts, advantages: Tensor) -> Tensor:
    ids, indices, cu_seqlens, _, lengths = ascend_ragged.unpad_input(rollouts.ids, rollouts.mask)

    def of_next_token(values: Tensor) -> Tensor:
        return values.roll(-1, 1).flatten().index_select(0, indices)

    # Shifting the tokens, and not the logits, spares autograd a second tensor of the logits' size.
    targets = of_next_token(rollouts.ids.masked_fill(~rollouts.is_response, IGNORED))
    logprobs, entropy = ascend_ragged.token_logprobs(
        packed_logits(model, ids, cu_seqlens, lengths),
        targets,
        temperature=TEMPERATURE,
        return_entropy=True,
    )
    ratio = (logprobs - of_next_token(rollouts.logprobs)).exp()
    advantage = of_next_token(advantages[:, None] * rollouts.is_response)
    gain = torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
    return -(gain + ENTROPY_BONUS * entropy).sum() / rollouts.is_response.sum()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    torch.default_generator.manual_seed(0)
    model = Transformer().to(options.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    print(f"backend: {ascend_ragged.backend(options.device)}")
    for step in range(1, options.steps + 1):
        rollouts = roll_out(model, options.device)
        rewards = rewards_of(rollouts)
        for _ in range(2):  # In the second update the model has moved, so the clip matters.
            optimizer.zero_grad()
            grpo_loss(model, rollouts, advantages_of(rewards)).backward()
            optimizer.step()
        if step % 10 == 0 or step in (1, options.steps):
            print(f"step {step:4}  reward {rewards.mean().item():.3f}")


if __name__ == "__main__":
    main()
