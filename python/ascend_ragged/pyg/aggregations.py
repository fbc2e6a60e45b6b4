"""Runs PyG's own aggregation modules, with our reduction in place of their `scatter`."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch_geometric.nn import aggr

from .._core import torch_private
from .fusion import is_pygs

Reduce = Callable[[Tensor, str], Tensor]  # Takes rows along dimension 0, and the reduction's name.

_REDUCTIONS = {
    aggr.SumAggregation: "sum",
    aggr.MeanAggregation: "mean",
    aggr.MaxAggregation: "max",
    aggr.MinAggregation: "min",
}
# What each kind of message can be given to. var squares x, which is wrong with a weight.
OF_WEIGHTED_ROWS = (*_REDUCTIONS, aggr.MultiAggregation)
OF_PLAIN_ROWS = (*OF_WEIGHTED_ROWS, aggr.VarAggregation, aggr.StdAggregation)
OF_MESSAGES = (
    *OF_PLAIN_ROWS,
    aggr.DegreeScalerAggregation,
    aggr.PowerMeanAggregation,
    aggr.SoftmaxAggregation,
)


def _parts_of(module: Any) -> list[Any]:
    if type(module) is aggr.MultiAggregation:
        return list(module.aggrs)
    if type(module) is aggr.StdAggregation:
        return [module.var_aggr]
    return [module.aggr] if type(module) is aggr.DegreeScalerAggregation else []


def is_made_of(module: Any, kinds: tuple[type, ...]) -> bool:
    return (
        type(module) in kinds
        and is_pygs(type(module).forward)
        and torch_private.is_plain_module(module)
        and (type(module) in _REDUCTIONS or all(is_made_of(p, kinds) for p in _parts_of(module)))
    )


def name_of(module: Any) -> str:
    return _REDUCTIONS.get(type(module), "")


def is_additive(module: Any) -> bool:
    return type(module) in (aggr.SumAggregation, aggr.MeanAggregation)


class Reducing:
    """Stands in for an aggregation module as the `self` of its `forward`."""

    fused_aggr = None  # It would call `scatter` directly.

    def __init__(self, module: Any, reduce: Reduce) -> None:
        self._module, self._reduce = module, reduce
        self.aggrs = [Reducing(part, reduce) for part in _parts_of(module)]
        self.aggr = self.var_aggr = self.aggrs[0] if self.aggrs else None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)

    def __call__(self, x: Tensor, index: Any, ptr: Any, dim_size: Any, dim: int) -> Tensor:
        return type(self._module).forward(self, x, index, ptr, dim_size, dim)

    def reduce(
        self, x: Tensor, index: Any, ptr: Any, dim_size: Any, dim: int, reduce: str
    ) -> Tensor:
        if dim % x.dim() == 0:
            return self._reduce(x, reduce)
        return self._reduce(x.movedim(dim, 0), reduce).movedim(0, dim).contiguous()
