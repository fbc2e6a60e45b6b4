import pytest
import torch

from ascend_ragged import group_index
from support.accuracy import INDEX_TYPES
from support.ids import ordered, runs, shuffled, skewed, uniform
from support.model import only_our_kernels

CASES = {
    "no rows": (uniform(0, 1), 3),
    "no groups": (uniform(0, 1), 0),
    "one row": (runs(0, 1), 4),
    "one group": (runs(5000), 1),
    "random": (uniform(9000, 700), 700),
    "skewed": (skewed(150_000, 9000), 9000),
    "sorted": (ordered(uniform(9000, 700)), 800),
    "falling": (ordered(uniform(9000, 700), descending=True), 700),
    "a hub": (shuffled(runs(2, 0, 40_000, 5)), 6),
    "mostly empty": (uniform(300, 200_000), 200_000),
}


@pytest.mark.parametrize("ids", INDEX_TYPES)
@pytest.mark.parametrize("name", CASES)
def test_case(name, ids, backend):
    draw, nodes = CASES[name]
    order, ptr = backend.run(group_index, (index := draw()).to(ids), nodes)
    assert order.dtype == ptr.dtype == ids
    assert torch.equal(order.long(), index.argsort(stable=True))
    assert ptr[0] == 0
    assert torch.equal(ptr.diff().long(), index.bincount(minlength=nodes))


@pytest.mark.backends("model")
def test_needs_no_sync(backend):
    index = backend.put(torch.randint(50, (4000,)))
    with only_our_kernels():
        group_index(index, 50)
