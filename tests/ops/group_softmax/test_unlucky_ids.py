"""The NPU's grouping has no cliffs. Times here are the host model's estimates."""

import pytest
import torch

import ascend_ragged
import npu_model

from .colliding_ids import with_hash

pytestmark = [pytest.mark.backends("model"), pytest.mark.one_core_count]

EDGES = 50_000


def record(index):
    src, index = torch.zeros(len(index), 1).to("npu"), index.to("npu")
    with npu_model.record() as recorded:
        ascend_ragged.graph_softmax(src, index)
    return recorded


def with_small_random_ids(index):
    ids, groups = index.unique(return_inverse=True)
    return torch.randperm(len(ids))[groups][torch.randperm(len(index))]


def uniform():
    return torch.randint(EDGES // 8, (EDGES,))


def with_hubs(hubs):
    return uniform().where(torch.rand(EDGES) < 0.1, torch.randint(hubs, (EDGES,)))


UNLUCKY = {
    "wide_hub": lambda: with_hubs(1) + 2**30,
    "wide_hub_int32": lambda: (with_hubs(1) + 2**30).int(),
    "hubs_among_63_bits": lambda: torch.randint(2**63 - 1, (EDGES,))[with_hubs(3)],
    "multiples_of_2^20": lambda: uniform() << 20,
    "multiples_of_2^50": lambda: uniform() << 50,
    "period_of_the_samples": lambda: torch.arange(EDGES) % 33,
    "period_of_the_tiles": lambda: torch.arange(EDGES) % 1042,
}


@pytest.mark.parametrize("name", UNLUCKY)
def test_unlucky_ids_cost_at_most_twice_small_random_ones(name, backend):
    index = UNLUCKY[name]()
    assert record(index).estimated_us <= 2 * record(with_small_random_ids(index)).estimated_us


def test_ids_built_to_collide_are_sorted_again(backend):
    """Otherwise the kernel's hash has changed, and the cases with such ids prove nothing."""
    upper = torch.randint(2**34, (1000,))
    colliding = with_hash(torch.arange(1000) // 2, upper)
    apart = with_hash(torch.arange(1000), upper)
    assert record(colliding).transfers > record(apart).transfers + 2 * 1000


def test_launches_with_nothing_to_do_do_not_queue_for_the_findings(backend):
    launches = record(uniform().sort().values).kernels
    idle = [launch for launch in launches if "partition" in launch.name or "sort" in launch.name]
    assert len(idle) == 2
    assert all(launch.memory_us < 0.6 for launch in idle)
