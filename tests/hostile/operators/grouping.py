import torch

from ..verdicts import Operator, afford, equals, need, need_integers, spoiled


def _order(index, nodes):
    return index.argsort(stable=True), torch.searchsorted(
        index.sort().values, torch.arange(nodes + 1)
    )


def _draw_index(dice):
    nodes = dice.size(least=1)
    return [dice.ids(dice.size(4099), nodes), nodes]


def _judge_index(index, nodes):
    need_integers(index)
    need(index.dim() == 1 and nodes >= min(len(index), 1))
    afford(index.shape, [nodes + 1])
    results = [t.to(index.dtype) for t in _order(index.long().contiguous(), nodes)]
    return (spoiled if ((index < 0) | (index.long() >= nodes)).any() else equals)(*results)


OPERATORS = [Operator("group_index", _draw_index, _judge_index)]
