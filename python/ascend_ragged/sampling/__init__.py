"""Operators that choose the next token, or score given ones."""

from .cumulative import topp_sample
from .logits import filter_logits, sample, sample_with_logprobs
from .processor import LogitsFilter
from .scores import token_logprobs

__all__ = [
    "LogitsFilter",
    "filter_logits",
    "sample",
    "sample_with_logprobs",
    "token_logprobs",
    "topp_sample",
]
