"""Operators that choose the next token."""

from .cumulative import topp_sample
from .logits import filter_logits, sample, sample_with_logprobs
from .processor import LogitsFilter

__all__ = ["LogitsFilter", "filter_logits", "sample", "sample_with_logprobs", "topp_sample"]
