"""Puts NaN and infinities into the rows that take no part in a result."""

import torch


def spoiled(tensor, is_unused):
    specials = torch.tensor([torch.nan, torch.inf, -torch.inf])[torch.randint(3, tensor.shape)]
    return specials.where(is_unused.view(-1, *[1] * (tensor.dim() - 1)), tensor)


def not_among(ids, count):
    return ~torch.isin(torch.arange(count), ids)
