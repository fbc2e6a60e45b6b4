"""A tensor that no kernel could read is refused, in any place of any operator."""

import pytest
import torch

import ascend_ragged  # noqa: F401 (it defines the operators)

from .dice import Dice
from .operators import OPERATORS
from .trial import call

pytestmark = pytest.mark.one_core_count


def each_operator(least_tensors):
    def has_enough(operator):
        formals = getattr(torch.ops.ascend_ragged, operator.name).default._schema.arguments
        return sum("Tensor" in str(formal.type) for formal in formals) >= least_tensors

    return pytest.mark.parametrize("operator", list(filter(has_enough, OPERATORS)), ids=str)


def assert_refused(operator, backend, replace, error, message, least_tensors=1):
    for number in range(8):  # Enough for each optional tensor to turn up.
        args = operator.draw(Dice(number))
        positions = [at for at, arg in enumerate(args) if torch.is_tensor(arg)]
        for at in positions if len(positions) >= least_tensors else ():
            placed = [replace(arg) if i == at else backend.put(arg) for i, arg in enumerate(args)]
            name = operator.serves or operator.name
            with (
                torch.inference_mode(number % 2 == 1),
                pytest.raises(error, match=rf"^{name}: \w+ {message}"),
            ):
                call(operator.name, placed)


@each_operator(least_tensors=1)
@pytest.mark.backends("cpu")
def test_sparse(operator, backend):
    def sparse(tensor):
        return torch.empty(tensor.shape, dtype=tensor.dtype, layout=torch.sparse_coo)

    assert_refused(operator, backend, sparse, TypeError, "has layout sparse_coo, expected a dense")


@each_operator(least_tensors=2)
@pytest.mark.backends("cpu", "model", "npu", "cuda")
def test_on_another_device(operator, backend):
    other = "meta" if backend.device == "cpu" else "cpu"
    assert_refused(operator, backend, lambda t: t.to(other), ValueError, "is on .*, expected", 2)
