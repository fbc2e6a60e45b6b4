"""Generates text with a Hugging Face model, filtering each step's logits with ascend_ragged.

Needs `pip install transformers`. The first run downloads the model, about 350 MB.
"""

import argparse
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import ascend_ragged


def generate(
    model: Any, tokenizer: Any, prompt: str, tokens: int, logits_filter: ascend_ragged.LogitsFilter
) -> str:
    ids = model.generate(
        **tokenizer(prompt, return_tensors="pt").to(model.device),
        max_new_tokens=tokens,
        pad_token_id=tokenizer.eos_token_id,
        do_sample=True,
        logits_processor=[logits_filter],
        # These turn off Hugging Face's own warpers, which would otherwise run as well.
        temperature=1.0,
        top_k=0,
        top_p=1.0,
    )
    return tokenizer.decode(ids[0], skip_special_tokens=True)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a language is")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--temperature", type=float, default=0.8)
    parser.add_argument("--top-k", type=int, default=0)
    parser.add_argument("--top-p", type=float, default=0.9)
    parser.add_argument("--min-p", type=float, default=0.0)
    args = parser.parse_args(argv)

    model: Any = AutoModelForCausalLM.from_pretrained(args.model)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    logits_filter = ascend_ragged.LogitsFilter(
        temperature=args.temperature, top_k=args.top_k, top_p=args.top_p, min_p=args.min_p
    )
    torch.manual_seed(args.seed)
    print(generate(model.to(args.device), tokenizer, args.prompt, args.tokens, logits_filter))


if __name__ == "__main__":
    main()
