"""Ids that name a few nodes very often. Each gives a function, as in support.ids."""

import torch


def zipf(edges, nodes, exponent, scattered=False):
    """The busiest nodes are the last ones, or lie anywhere."""

    def draw():
        odds = torch.arange(1.0, nodes + 1) ** -exponent
        ranks = torch.multinomial(odds, edges, replacement=True)
        return torch.randperm(nodes)[ranks] if scattered else nodes - 1 - ranks

    return draw


def virtual_node(edges, nodes):
    """Every other edge has the last node."""
    return lambda: torch.randint(nodes, (edges,)).where(torch.arange(edges) % 2 == 0, nodes - 1)


def in_turn(edges, nodes, hubs):
    return lambda: torch.randperm(nodes)[torch.arange(edges) % hubs]
