"""Wide ids with chosen sort keys, found by undoing the hash in kernels/grouping/wide_keys.h."""

import torch

HASH_BITS = 29
_ODD, _OTHER_ODD, _EVEN = 0x2C1B3C6D, 0x297A2D39, 0x3C6EF372
_WORD = 2**32 - 1


def with_hash(hashes, upper):
    """The ids that have these hashes, and `upper` as their bits from HASH_BITS up."""
    mixed = ((upper >> 3) * _ODD + (upper & 7) & _WORD) * _OTHER_ODD & _WORD
    wanted = hashes - (((mixed + (mixed >> 15)) * _ODD & _WORD) >> 3)
    low = torch.zeros_like(wanted)
    for bit in range(HASH_BITS):  # Each bit of the polynomial is settled by the bits up to it.
        low |= (low * (low * _EVEN + _OTHER_ODD & _WORD) ^ wanted) & 1 << bit
    return upper << HASH_BITS | low
