"""Ids for the case tables. Each gives a function, which draws them once the case is seeded."""

import torch


def runs(*sizes):
    return lambda: torch.repeat_interleave(torch.tensor(sizes))


def uniform(edges, nodes):
    return lambda: torch.randint(nodes, (edges,))


def skewed(edges, nodes):
    return lambda: (torch.rand(edges) ** 3 * nodes).long()


def ordered(ids, descending=False):
    return lambda: ids().sort(descending=descending).values


def shuffled(ids):
    return lambda: (index := ids())[torch.randperm(len(index))]
