import pytest
import torch

from ascend_ragged import sample, sample_with_logprobs, topp_sample
from ascend_ragged.sampling import philox
from support.layouts import every_other_element

from . import oracle
from .verify import Batch, run

one_core_count = pytest.mark.one_core_count


def chi_square_p_value(tokens, probabilities):
    expected = torch.as_tensor(probabilities) * len(tokens)
    counts, possible = tokens.bincount(minlength=len(expected)), expected > 0
    assert counts[~possible].sum() == 0
    statistic = ((counts - expected)[possible] ** 2 / expected[possible]).sum()
    return torch.special.gammaincc((possible.sum() - 1).double() / 2, statistic / 2)


@one_core_count
@pytest.mark.parametrize("source", ["torch", "seeds", "offsets"])
def test_frequencies(source, backend):
    rows = 1000 if backend.kind == "model" else 20_000
    row, settings = torch.randn(16), {"temperature": 1.3, "top_k": 12, "top_p": 0.85}
    counting = torch.arange(rows)
    randomness = {
        "torch": {},
        "seeds": {"seeds": counting, "offsets": torch.zeros_like(counting)},
        "offsets": {"seeds": torch.full_like(counting, 7), "offsets": counting},
    }[source]
    tokens = run(backend, sample, row.repeat(rows, 1), **settings, **randomness)
    assert chi_square_p_value(tokens, oracle.Row(row.numpy(), **settings).probabilities()) > 1e-3


@one_core_count
def test_frequencies_by_atbs_rule(backend):
    sums = torch.tensor([0.4, 0.6, 0.8, 0.95, 1]).repeat(2000, 1)
    tokens = backend.run(topp_sample, sums, torch.tensor([[0.9]]))[0].flatten()
    assert chi_square_p_value(tokens, [0.5, 0.25, 0.25, 0, 0]) > 1e-3


@pytest.fixture(params=["sample", "topp_sample"])
def draw(request, backend):
    """Draws eight of 1,000 equally likely tokens."""
    if request.param == "sample":
        return lambda **source: run(backend, sample, torch.zeros(8, 1000), **source).tolist()
    arguments = torch.arange(1.0, 1001).repeat(8, 1), torch.tensor([[2000.0]])
    return lambda **source: run(backend, topp_sample, *arguments, **source)[0].tolist()


@one_core_count
def test_draws_follow_manual_seed(draw, backend):
    torch.manual_seed(3)
    first, second = draw(), draw()
    assert first != second
    torch.manual_seed(3)
    assert draw(uniform=torch.rand(8, device=backend.device).cpu()) == first
    assert draw() == second


@pytest.mark.backends("cpu", "portable", "npu", "cuda")  # The model has no generators of its own.
def test_draws_follow_a_generator(draw, backend):
    generator, state = torch.Generator(backend.device).manual_seed(3), torch.get_rng_state()
    first, second = draw(generator=generator), draw(generator=generator)
    assert first != second
    assert draw(generator=generator.manual_seed(3)) == first
    assert torch.equal(torch.get_rng_state(), state)


# Counter, key and result, as published with the Random123 library.
KNOWN_ANSWERS = [
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([2**32 - 1] * 4, [2**32 - 1] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


@pytest.mark.parametrize(("counter", "key", "expected"), KNOWN_ANSWERS)
def test_philox_known_answers(counter, key, expected):
    assert oracle.philox4x32(counter, key) == expected
    words = philox.philox4x32(list(torch.tensor(counter)), list(torch.tensor(key)))
    assert list(map(int, words)) == expected


def philox_uniform(seeds, offsets):
    return torch.tensor(list(map(oracle.philox_uniform, seeds.tolist(), offsets.tolist())))


@pytest.mark.every_simd_level
def test_philox_gives_the_same_u_on_every_backend(backend):
    edges = torch.tensor([0, 1, -1, 2**31, 2**32 - 1, 2**32, 2**63 - 1, -(2**63)])
    pairs = torch.cat([torch.cartesian_prod(edges, edges), torch.randint(2**63 - 1, (701, 2))])
    uniform = backend.run(torch.ops.ascend_ragged._philox_uniform, *pairs.t())
    assert uniform[0] == 0x6627E8 / 2**24
    assert torch.equal(uniform, philox_uniform(*pairs.t()))


@one_core_count
def test_seeded_draws_use_that_u_and_not_torchs_generator(backend):
    seeds, offsets = torch.randint(2**62, (2, 9))
    batch = Batch(torch.randn(9, 300), philox_uniform(seeds, offsets), top_p=0.9)
    state, columns = torch.get_rng_state(), map(every_other_element, (seeds, offsets))
    source = dict(zip(("seeds", "offsets"), (c[:, None] for c in columns), strict=True))
    batch.assert_drawn(run(backend, sample, batch.logits, top_p=0.9, **source))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_fixed_seed_moves_with_the_offset_and_not_with_the_batch(backend):
    def tokens(offsets):
        logits, seeds = torch.zeros(len(offsets), 2), torch.full_like(offsets, 7)
        return run(backend, sample, logits, seeds=seeds, offsets=offsets)

    in_order, shuffled = tokens(torch.arange(64)), torch.randperm(64)
    assert set(in_order.tolist()) == {0, 1}
    assert torch.equal(tokens(shuffled), in_order[shuffled])
    assert tokens(torch.tensor([41])) == in_order[41]


@pytest.mark.one_core_count
@pytest.mark.parametrize("function", [sample, sample_with_logprobs])
@pytest.mark.parametrize("number", [int, torch.tensor], ids=["int", "0-d"])
def test_one_seed_and_one_offset_serve_one_row_only(number, function, backend):
    logits, seed, offset = backend.put(torch.zeros(8, 1000)), number(7), number(3)
    with pytest.raises(
        ValueError, match=rf"^{function.__name__}: .* 8 rows .* a seed for each row"
    ):
        function(logits, seeds=seed, offsets=offset)
    expected = sample(logits, seeds=[7] * 8, offsets=list(range(8))).tolist()
    assert sample(logits, seeds=seed, offsets=list(range(8))).tolist() == expected
    assert sample(logits[:1], seeds=seed, offsets=offset).item() == expected[3]
