"""Operators for sequences of different lengths, packed without padding."""

from .padding import pad_input, unpad_input
from .repeating import repeat
from .softmax import fast_softmax, fast_softmax_grad, varlen_softmax, varlen_softmax_grad
from .token_ids import unpad

__all__ = [
    "fast_softmax",
    "fast_softmax_grad",
    "pad_input",
    "repeat",
    "unpad",
    "unpad_input",
    "varlen_softmax",
    "varlen_softmax_grad",
]
