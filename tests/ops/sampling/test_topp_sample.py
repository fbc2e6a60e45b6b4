import ctypes
import platform
import sys

import pytest
import torch

from ascend_ragged import topp_sample
from ascend_ragged.sampling.glibc_rand import atb_uniform
from support.accuracy import FLOAT_TYPES
from support.layouts import LAYOUTS
from support.model import only_our_kernels
from support.processes import run

from .verify import assert_selected, running_sums, spread_uniform, verify_topp_sample

on_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's rand()")


@pytest.mark.parametrize(
    "shape", [(1, 1), (5, 2), (17, 33), (513, 64), (1024, 9), (3100, 5)], ids=str
)
def test_batches(shape, backend):
    rows = shape[0]
    verify_topp_sample(backend, running_sums(*shape), torch.rand(rows, 1), spread_uniform(rows))


@pytest.mark.one_core_count
@pytest.mark.parametrize("dtype", FLOAT_TYPES)
@pytest.mark.parametrize("shape", [(20, 1000), (1, 262_145)], ids=str)
def test_one_p_for_all_rows(shape, dtype, backend):
    top_p = torch.tensor([[0.9]], dtype=dtype)
    verify_topp_sample(backend, running_sums(*shape, dtype), top_p, spread_uniform(shape[0]))


@pytest.mark.one_core_count
@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_any_p_and_exact_boundaries(dtype, backend):
    limits = torch.tensor([-torch.inf, -1, 0, 0.25, 0.5, 0.5 + 1e-12, 1, 2, torch.inf, torch.nan])
    top_p, uniform = torch.cartesian_prod(limits, torch.tensor([0, 0.25, 0.5, 0.75, 1])).t()
    for row in ([0, 0, 0.25, 0.25, 0.5, 0.75, 1, 1], [0.25, 0.5 - 1e-12, 1], [0, 0], [1]):
        sums = torch.tensor(row, dtype=dtype).repeat(len(top_p), 1)
        verify_topp_sample(backend, sums, top_p[:, None].to(dtype), uniform)


def test_the_crossing_token_is_dropped(backend):
    sums, top_p = torch.tensor([[0.5, 0.875, 1]]), torch.tensor([[0.75]])
    index, count = backend.run(topp_sample, sums, top_p, torch.ones(1))
    assert (index.tolist(), count.tolist()) == ([[0]], [1])


@pytest.mark.one_core_count
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, backend):
    arguments = running_sums(6, 50), torch.rand(6, 1), torch.rand(6, 1)
    verify_topp_sample(backend, *map(layout, arguments))


@pytest.mark.one_core_count
def test_no_rows(backend):
    verify_topp_sample(backend, torch.empty(0, 5), torch.ones(1, 1), torch.empty(0))


@pytest.mark.one_core_count
@pytest.mark.parametrize("vocabulary", [77, 9000])
def test_counts_are_exact_where_rounding_made_a_row_dip(vocabulary, backend):
    sums = running_sums(40, vocabulary) * (1 + 0.015 * torch.rand(40, vocabulary))
    sums[1::4] = torch.linspace(-1, 1, vocabulary) * (1 + 0.0195 * torch.rand(10, vocabulary))
    top_p = sums.gather(1, torch.randint(vocabulary, (40, 1)))
    sums[::3, vocabulary // 2 :] = torch.nan
    verify_topp_sample(backend, sums, top_p, spread_uniform(40))


@pytest.mark.backends("model")
@pytest.mark.one_core_count
def test_little_of_a_long_row_is_read(backend):
    sums, top_p = (
        backend.put(torch.linspace(0, 1, 150_000)[None]),
        backend.put(torch.ones(1, 1) / 2),
    )
    with only_our_kernels() as record:
        topp_sample(sums, top_p)
    assert record.gm_bytes < sums.nbytes / 10


PROBABILITIES = torch.tensor([[0.5, 0.8, 1], [0.5, 0.3, 0.2]]), torch.tensor([[0.9]]), torch.ones(2)


@pytest.mark.one_core_count
def test_probabilities_in_place_of_their_sums_raise(checked):
    with pytest.raises(ValueError, match=r"cum_probs\[1, .\] is 0.. after 0.5, expected running"):
        checked.run(topp_sample, *PROBABILITIES)


@pytest.mark.one_core_count
@pytest.mark.parametrize(
    ("middle", "message"), [(0.1, "0.1 after 0.5"), (torch.nan, "1 after nan")]
)
def test_other_falls_are_found_on_request(middle, message, backend, monkeypatch):
    arguments = torch.tensor([[0.5, middle, 1]]), torch.ones(1, 1)
    monkeypatch.delenv("ASCEND_RAGGED_CHECK", raising=False)
    assert backend.run(topp_sample, *arguments)[1].item() >= 0
    monkeypatch.setenv("ASCEND_RAGGED_CHECK", "1")
    with pytest.raises(ValueError, match=f"is {message}, expected running"):
        backend.run(topp_sample, *arguments)


@pytest.mark.one_core_count
@pytest.mark.backends("portable", "model", "npu", "cuda")
def test_a_row_that_ends_below_its_start_gives_minus_one_on_a_device(unchecked):
    index, count = unchecked.run(topp_sample, *PROBABILITIES)
    assert (index.tolist(), count.tolist()) == ([[1], [-1]], [2, -1])
    slowly = torch.stack([torch.linspace(1, end, 9000) for end in (0.975, 0.985, 2)])
    assert unchecked.run(topp_sample, slowly, torch.zeros(1, 1))[1].tolist() == [-1, 0, 0]


@pytest.mark.one_core_count
def test_rand_seed_zero(backend):
    arguments = (torch.arange(1, 1001) / 1000).repeat(3, 1), torch.tensor([[2.0]])
    for seed in ([0], 0, torch.tensor([0])):
        results = backend.run(topp_sample, *arguments, rand_seed=seed)
        assert_selected(results, *arguments, torch.tensor([0.840188, 0.394383, 0.783099]))


GLIBC_DRAWS = """
import ctypes, sys
libc = ctypes.CDLL(None)
for seed in sys.argv[1:]:
    libc.srand(ctypes.c_uint(int(seed)))
    print(*(libc.rand() for _ in range(600)))
"""


@on_glibc
def test_rand_seed_draws_what_glibc_draws():
    seeds = [0, 1, 2, 42, 127_773, 2**31 - 2, 2**31 - 1, 2**31, 2**31 + 1, 3 * 2**30, 2**32 - 1]
    lines = run(sys.executable, "-S", "-c", GLIBC_DRAWS, *map(str, seeds)).splitlines()
    draws = torch.tensor([list(map(int, line.split())) for line in lines]).float()
    expected, cpu = draws / torch.tensor(2**31 - 1).float(), torch.device("cpu")
    for seed, successive in zip(seeds, expected, strict=True):
        assert torch.equal(atb_uniform([seed], 600, cpu), successive)
    assert torch.equal(atb_uniform([], 600, cpu), expected[0])
    assert torch.equal(atb_uniform(seeds, 4, cpu), expected[:4, 0])
    assert torch.equal(atb_uniform(seeds, 13, cpu), expected[[*range(len(seeds)), 0, 0], 0])


@on_glibc
def test_rand_seed_leaves_the_process_generators_alone():
    libc, arguments = ctypes.CDLL(None), (running_sums(4, 9), torch.ones(1, 1))
    topp_sample(*arguments, rand_seed=[1])  # Whatever loads on first use is not under test.
    libc.srand(5)
    expected, state = libc.rand(), torch.get_rng_state()
    libc.srand(5)
    topp_sample(*arguments, rand_seed=[9])
    topp_sample(*arguments, rand_seed=[9, 8])
    assert libc.rand() == expected
    assert torch.equal(torch.get_rng_state(), state)
