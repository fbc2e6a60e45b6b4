"""An operator's arguments, as the dispatcher hands them over and as callers pass them."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch.nn import Parameter

from . import torch_private
from .arguments import CONVERTERS

# The Python types that need no conversion, and that the dispatcher hands over as they are.
_PLAIN_TYPES: dict[str, tuple[type, ...]] = {
    "Tensor": (Tensor, Parameter),
    "Optional[Tensor]": (Tensor, Parameter, type(None)),
    "int": (int,),
    "Optional[int]": (int, type(None)),
    "float": (float,),
    "bool": (bool,),
    "str": (str,),
}


class Signature:
    """The dispatcher leaves out arguments that equal their defaults, and names some of the rest."""

    def __init__(self, op: Any) -> None:
        self.op = op
        arguments = torch_private.arguments_of(op)
        self.names = [argument.name for argument in arguments]
        self._types = [str(argument.type) for argument in arguments]
        self._defaults = [argument.default_value for argument in arguments]
        self._unnamed = sum(not argument.kwarg_only for argument in arguments)
        self._integers = [at for at, kind in enumerate(self._types) if "int" in kind]
        self._plain: dict[tuple[type, ...], bool] = {}

    def are_plain(self, args: Sequence[Any]) -> bool:
        """Whether a kernel would receive just these."""
        types = tuple(map(type, args))
        if (plain := self._plain.get(types)) is None:
            pairs = zip(types, self._types, strict=True)
            plain = self._plain[types] = all(t in _PLAIN_TYPES.get(kind, ()) for t, kind in pairs)
        if plain:
            for at in self._integers:
                if args[at] and args[at].bit_length() > 63:
                    return False
        return plain

    def complete(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        if len(args) == len(self.names):
            return args
        if not kwargs:
            return (*args, *self._defaults[len(args) :])
        rest = zip(self.names[len(args) :], self._defaults[len(args) :], strict=True)
        return (*args, *(kwargs.get(name, default) for name, default in rest))

    def split(self, args: Sequence[Any]) -> tuple[Sequence[Any], dict[str, Any]]:
        """The inverse of `complete`."""
        named = zip(self.names[self._unnamed :], args[self._unnamed :], strict=True)
        return tuple(args[: self._unnamed]), dict(named)

    def call(self, *args: Any) -> Any:
        if len(args) == self._unnamed:
            return self.op(*args)
        unnamed, named = self.split(args)
        return self.op(*unnamed, **named)

    def converter(self, op_name: str) -> Callable[[Sequence[Any]], list[Any]]:
        """Of all the arguments, in order."""
        steps = [
            (name, CONVERTERS[kind]) for name, kind in zip(self.names, self._types, strict=True)
        ]
        return lambda args: [
            convert(op_name, name, arg) for (name, convert), arg in zip(steps, args, strict=True)
        ]

    def has_traced_size(self, args: Sequence[Any]) -> bool:
        sizes = [arg for arg, kind in zip(args, self._types, strict=True) if "int" in kind]
        lists = (size if isinstance(size, list) else [size] for size in sizes)
        return any(isinstance(size, Tensor) for each in lists for size in each)
