import pytest
import torch

from ascend_ragged import filter_logits, sample, topp_sample
from support.errors import assert_raises_exactly

from .verify import Batch, run

pytestmark = pytest.mark.one_core_count

both_ops = pytest.mark.parametrize("op", [filter_logits, sample])

LOGITS, STEPS, UNIFORM = torch.zeros(2, 3), torch.arange(2), torch.zeros(2)
FLOATS = "expected float32, float16, bfloat16 or float64"
MATRIX = "expected [B, V] with V of 1 or more"
PER_ROW = "expected [2] or [2, 1], a value for each row"
ONE_SOURCE = "expected one source of randomness"
UNIT = "a value in [0, 1]"
BAD_VALUES = {
    "temperature": ([-0.5, torch.inf, torch.nan], "a finite number of 0 or more"),
    "top_k": ([-2, -(2**32)], "-1 or more"),
    "top_p": ([-0.1, 1.5, 1.0000001, torch.nan, -torch.nan], UNIT),
    "min_p": ([-0.1, 1.5, torch.nan], UNIT),
}


def assert_refused(backend, op, message, *args, **keywords):
    error = TypeError if "dtype" in message else ValueError
    assert_raises_exactly(
        error, f"{op.__name__}: {message}", lambda: run(backend, op, *args, **keywords)
    )


@both_ops
def test_shapes_and_types(op, backend):
    for message, logits, settings in (
        (f"logits has dtype int64, {FLOATS}", LOGITS.long(), {}),
        (f"logits has shape [], {MATRIX}", torch.zeros(()), {}),
        (f"logits has shape [3], {MATRIX}", torch.zeros(3), {}),
        (f"logits has shape [2, 1, 3], {MATRIX}", LOGITS[:, None], {}),
        (f"logits has shape [2, 0], {MATRIX}", torch.zeros(2, 0), {}),
        (f"temperature has dtype int64, {FLOATS}", LOGITS, {"temperature": STEPS}),
        ("top_k has dtype float32, expected int32 or int64", LOGITS, {"top_k": UNIFORM}),
        (f"top_p has shape [3], {PER_ROW}", LOGITS, {"top_p": torch.ones(3)}),
        (f"min_p has shape [1], {PER_ROW}", LOGITS, {"min_p": [1]}),
        ("min_tokens_to_keep is 0, expected 1 or more", LOGITS, {"min_tokens_to_keep": 0}),
    ):
        assert_refused(backend, op, message, logits, **settings)


@both_ops
@pytest.mark.parametrize("name", BAD_VALUES)
def test_a_bad_number_raises(name, op, backend):
    values, expected = BAD_VALUES[name]
    for value in values:
        message = f"{name} is {value}, expected {expected}"
        assert_refused(backend, op, message, LOGITS, **{name: value})


@pytest.mark.parametrize("vocabulary", [30, 4200])
@pytest.mark.parametrize("name", BAD_VALUES)
def test_a_bad_value_in_a_tensor_spoils_its_own_row(name, vocabulary, backend):
    values = torch.tensor([1, *BAD_VALUES[name][0], 0])
    batch = Batch(torch.randn(len(values), vocabulary), **{name: values})
    assert sum(row.poisoned for row in batch.rows) == len(values) - 2
    batch.verify(backend)


def test_greedy_rows_do_not_excuse_bad_values(backend):
    uniform, top_p = torch.tensor([-0.1, 1.5, torch.nan, 0.5, 0.5]), torch.tensor([1.0, 1, 1, 2, 1])
    logits = torch.tensor([0.0, 99, 0]).repeat(5, 1)
    for temperature in (0.0, 1.0):
        tokens = run(backend, sample, logits, uniform=uniform, temperature=temperature, top_p=top_p)
        assert tokens.tolist() == [-1, -1, -1, -1, 1]


@both_ops
def test_a_bad_value_in_a_tensor_raises_if_asked(op, backend, monkeypatch):
    monkeypatch.setenv("ASCEND_RAGGED_CHECK", "1")
    draw = {"uniform": BAD_VALUES["top_p"]} if op is sample else {}
    for name, (values, expected) in (BAD_VALUES | draw).items():
        for value in values:
            message = f"{name}[1] is {value}, expected {expected}"
            assert_refused(backend, op, message, LOGITS, **{name: torch.tensor([1, value])})
    Batch(torch.randn(2, 9), top_p=torch.tensor([0.0, 1])).verify(backend)


def test_sources_of_randomness(backend):
    seeded = {"seeds": STEPS, "offsets": STEPS}
    for message, source in (
        ("uniform has dtype float16, expected float32", {"uniform": UNIFORM.half()}),
        (f"uniform has shape [1], {PER_ROW}", {"uniform": torch.zeros(1)}),
        ("got one of seeds and offsets, expected both", {"seeds": STEPS}),
        ("got one of seeds and offsets, expected both", {"offsets": STEPS}),
        (f"got uniform and seeds, {ONE_SOURCE}", seeded | {"uniform": UNIFORM}),
        (f"got generator and seeds, {ONE_SOURCE}", seeded | {"generator": torch.Generator()}),
        ("seeds has dtype int32, expected int64", seeded | {"seeds": STEPS.int()}),
        ("offsets has dtype int32, expected int64", seeded | {"offsets": STEPS.int()}),
        (f"seeds has shape [1], {PER_ROW}", seeded | {"seeds": STEPS[:1]}),
        ("offsets has shape [1], expected [2] like seeds", seeded | {"offsets": STEPS[:1]}),
    ):
        assert_refused(backend, sample, message, LOGITS, **source)


def test_topp_sample(backend):
    p, seed_range = torch.ones(2, 1), "expected an int in [0, 2^32)"
    for message, arguments, keywords in (
        (f"cum_probs has dtype int64, {FLOATS}", (LOGITS.long(), p), {}),
        (f"cum_probs has shape [2, 0], {MATRIX}", (torch.zeros(2, 0), p), {}),
        (f"cum_probs has shape [], {MATRIX}", (torch.zeros(()), p), {"rand_seed": [1]}),
        ("top_p has dtype float16, expected float32", (LOGITS, p.half()), {}),
        ("top_p has shape [2], expected [2, 1] or [1, 1]", (LOGITS, UNIFORM), {}),
        ("uniform has dtype int64, expected float32", (LOGITS, p, STEPS), {}),
        (f"uniform has shape [1, 2], {PER_ROW}", (LOGITS, p, UNIFORM[None]), {}),
        (f"got uniform and rand_seed, {ONE_SOURCE}", (LOGITS, p, UNIFORM), {"rand_seed": [1]}),
        (f"rand_seed[1] is -1, {seed_range}", (LOGITS, p), {"rand_seed": [1, -1]}),
        (f"rand_seed[0] is 4294967296, {seed_range}", (LOGITS, p), {"rand_seed": [2**32]}),
    ):
        assert_refused(backend, topp_sample, message, *arguments, **keywords)


@pytest.mark.backends("model", "npu", "cuda")
def test_arguments_on_another_device(backend):
    x, seeds = backend.put(LOGITS), backend.put(STEPS)
    for op, name, like, call in (
        ("filter_logits", "top_k", "logits", lambda: filter_logits(x, top_k=STEPS)),
        ("sample", "uniform", "logits", lambda: sample(x, uniform=UNIFORM)),
        ("sample", "seeds", "logits", lambda: sample(x, seeds=STEPS, offsets=STEPS)),
        ("sample", "offsets", "seeds", lambda: sample(x, seeds=seeds, offsets=STEPS)),
        ("topp_sample", "top_p", "cum_probs", lambda: topp_sample(x, torch.ones(1, 1))),
    ):
        message = f"{op}: {name} is on cpu, expected {x.device} like {like}"
        assert_raises_exactly(ValueError, message, call)


@both_ops
@pytest.mark.backends("model", "npu")
def test_the_largest_vocabulary_on_an_npu(op, backend):
    logits = backend.put(torch.zeros(1, 1)).expand(1, 2**24 + 1)
    message = "logits has shape [1, 16777217], expected V of at most 2^24 on an NPU"
    assert_raises_exactly(ValueError, f"{op.__name__}: {message}", lambda: op(logits))
