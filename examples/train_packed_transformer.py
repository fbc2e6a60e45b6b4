"""Trains a causal transformer block on padded batches, computing nothing for the padding.

Each sequence counts upwards from a random token, and the model learns to predict the next one.
"""

import argparse
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

import ascend_ragged

VOCABULARY, WIDTH, HEADS = 32, 32, 4


def random_batch(batch: int = 16, seqlen: int = 24) -> tuple[Tensor, Tensor]:
    """Token ids and their attention mask, padded on the right."""
    positions = torch.arange(seqlen)
    mask = positions < torch.randint(2, seqlen + 1, (batch, 1))
    return (torch.randint(VOCABULARY, (batch, 1)) + positions) % VOCABULARY * mask, mask


def packed_attention(qkv: Tensor, cu_seqlens: Tensor, lengths: list[int]) -> Tensor:
    """Takes `[tokens, 3, heads, size]`, and gives `[tokens, heads * size]`."""
    queries, keys, values = (part.split(lengths, 1) for part in qkv.permute(1, 2, 0, 3))
    scores = torch.cat([(q @ k.mT).flatten() for q, k in zip(queries, keys, strict=True)])
    weights = ascend_ragged.varlen_softmax(
        scores, cu_seqlens, HEADS, scale=qkv.shape[-1] ** -0.5, causal=True
    )
    blocks = weights.split([HEADS * n * n for n in lengths])
    mixed = [w.view(HEADS, n, n) @ v for w, v, n in zip(blocks, values, lengths, strict=True)]
    return torch.cat(mixed, 1).transpose(0, 1).flatten(1)


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.qkv = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH), nn.Unflatten(-1, (3, HEADS, -1))
        )
        self.projection = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Logits of shape `[batch, seqlen, vocabulary]`, which are 0 at the padding."""
        x, indices, cu_seqlens, _, lengths = ascend_ragged.unpad_input(self.embedding(ids), mask)
        # The matrix products run a sequence at a time, so the host needs the lengths too.
        x = x + self.projection(packed_attention(self.qkv(x), cu_seqlens, lengths.tolist()))
        x = x + self.feed_forward(x)
        return ascend_ragged.pad_input(self.head(x), indices, *ids.shape)


def next_token_loss(logits: Tensor, ids: Tensor, mask: Tensor) -> Tensor:
    targets = ids[:, 1:].masked_fill(~(mask[:, :-1] & mask[:, 1:]), -1)
    return functional.cross_entropy(logits[:, :-1].mT, targets, ignore_index=-1)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    torch.default_generator.manual_seed(0)
    model = Transformer().to(options.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    print(f"backend: {ascend_ragged.backend(options.device)}")
    for step in range(1, options.steps + 1):
        ids, mask = (tensor.to(options.device) for tensor in random_batch())
        loss = next_token_loss(model(ids, mask), ids, mask)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 20 == 0 or step in (1, options.steps):
            skipped = 1 - mask.float().mean().item()
            print(f"step {step:4}  loss {loss.item():.4f}  padding skipped {skipped:.0%}")


if __name__ == "__main__":
    main()
