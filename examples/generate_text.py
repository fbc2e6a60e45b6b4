"""Decodes a batch of requests, each with its own settings, penalties and seed, as a server would.

Needs `pip install transformers`. The first run downloads the model, about 350 MB.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

import ascend_ragged


@dataclass(frozen=True)
class Request:
    prompt: str
    seed: int = 0
    temperature: float = 1.0
    top_k: int = -1
    top_p: float = 1.0
    min_p: float = 0.0
    presence_penalty: float = 0.0  # Taken off the logit of each token that was generated already,
    frequency_penalty: float = 0.0  # and this for every time that it was.


@dataclass
class Reply:
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    alternatives: list[dict[int, float]] = field(default_factory=list)  # The best, at each step.


@torch.inference_mode()
def decode(
    model: Any, tokenizer: Any, requests: Sequence[Request], steps: int, top_n: int = 3
) -> list[Reply]:
    def column(name: str) -> Tensor:
        dtype = torch.int64 if name in ("seed", "top_k") else torch.float32
        return torch.tensor([getattr(r, name) for r in requests], dtype=dtype, device=model.device)

    settings: dict[str, Any] = {
        name: column(name) for name in ("temperature", "top_k", "top_p", "min_p")
    }
    presence, frequency = (column(f"{kind}_penalty")[:, None] for kind in ("presence", "frequency"))
    seeds = column("seed")

    tokenizer.pad_token = tokenizer.eos_token
    prompts = tokenizer(
        [r.prompt for r in requests], padding=True, padding_side="left", return_tensors="pt"
    ).to(model.device)
    ids, mask = prompts.input_ids, prompts.attention_mask
    cache: dict[str, Any] = {}
    counts = torch.zeros(len(requests), model.config.vocab_size, device=model.device)
    results = []
    for step in range(steps):
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        out = model(ids, attention_mask=mask, position_ids=positions, **cache)
        logits = out.logits[:, -1] - presence * (counts > 0) - frequency * counts
        # A draw depends on the request's seed and step alone, and nothing here syncs the host.
        results.append(
            ascend_ragged.sample_with_logprobs(
                logits, top_n=top_n, seeds=seeds, offsets=step, **settings
            )
        )
        ids = results[-1][0].clamp(min=0)[:, None]  # A request that failed has the token -1.
        counts.scatter_add_(1, ids, torch.ones_like(ids, dtype=counts.dtype))
        mask = torch.cat([mask, torch.ones_like(ids)], 1)
        # Its name depends on the version of transformers.
        cache = {name: value for name, value in out.items() if name in ("cache", "past_key_values")}

    by_request = (torch.stack(each, 1).tolist() for each in zip(*results, strict=True))
    return [_reply(*each, end=tokenizer.eos_token_id) for each in zip(*by_request, strict=True)]


def _reply(*steps: list[Any], end: int) -> Reply:
    reply = Reply()
    for token, logprob, best, of_best in zip(*steps, strict=True):
        if token in (end, -1):
            break
        reply.tokens.append(token)
        reply.logprobs.append(logprob)
        reply.alternatives.append({t: p for t, p in zip(best, of_best, strict=True) if t >= 0})
    return reply


REQUESTS = [
    Request("The best way to learn a language is", seed=1, temperature=0.8, top_p=0.9),
    Request("Once upon a time", seed=2, top_k=40, frequency_penalty=0.5),
    Request("The capital of France is", temperature=0, presence_penalty=1.0),
    Request("In the morning we walked down to the harbour, where", seed=3, min_p=0.1),
]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", nargs="*", help="in place of the built-in requests")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tokens", type=int, default=24)
    args = parser.parse_args(argv)
    if args.tokens < 1:
        parser.error("--tokens must be 1 or more")
    requests = [replace(REQUESTS[0], prompt=prompt) for prompt in args.prompts] or REQUESTS

    model: Any = AutoModelForCausalLM.from_pretrained(args.model)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    replies = decode(model.to(args.device), tokenizer, requests, args.tokens)
    for request, reply in zip(requests, replies, strict=True):
        print(
            f"{sum(reply.logprobs):7.2f}  {request.prompt + str(tokenizer.decode(reply.tokens))!r}"
        )


if __name__ == "__main__":
    main()
