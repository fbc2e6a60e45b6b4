import ctypes

import torch

from ops.sampling import oracle
from ops.sampling.verify import Batch, assert_selected, running_sums, spread_uniform

from ..verdicts import Answer, Operator, afford, equals, need, need_floats, need_integers

_HIGHEST = {"temperature": torch.finfo().max, "top_k": 2**63 - 1, "top_p": 1, "min_p": 1}
_LOWEST = {"top_k": -1}
_USUAL = {
    "temperature": (1.0, 1.0, 0.7, 0.0, 1e-6, 50.0),
    "top_k": (0, -1, 1, 2, 40, 2**31, 2**63 - 1),
    "top_p": (1.0, 0.9, 0.5, 0.0),
    "min_p": (0.0, 0.0, 0.1, 1.0),
}


def _column(dice, values):
    return values[:, None] if dice.chance(0.3) else values


def _draw_logits(dice):
    rows = dice.size(9)
    logits = dice.scores((rows, dice.size(4099, least=1)), dice.float_type())

    def per_row(name):
        values = dice.choices(_USUAL[name], k=rows)
        if name == "top_k":
            return _column(dice, dice.integers(values))
        return _column(dice, torch.tensor(values, dtype=dice.float_type()))

    numbers = [dice.choice(usual) for usual in _USUAL.values()]
    tensors = [per_row(name) if dice.chance(0.25) else None for name in _USUAL]
    rules = dice.choice([1, 1, 1, 2, 7, 70]), dice.chance(0.3), dice.chance(0.3)
    return [logits, *numbers, *tensors, *rules]


def _draw_seeds(dice, shape):
    return [torch.randint(-(2**63), 2**63 - 1, shape) >> dice.choice([0, 60]) for _ in range(2)]


def _draw_private_sample(dice):
    logits, *settings = _draw_logits(dice)
    return [logits, _column(dice, spread_uniform(len(logits))), *settings]


def _draw_sample(dice):
    logits, uniform, *settings = _draw_private_sample(dice)
    sources = [uniform, None, None], [None, *_draw_seeds(dice, uniform.shape)], [None] * 3
    return [logits, *settings[:8], *dice.choice(sources), *settings[8:]]


def _need_per_row(values, rows):
    need(values.shape in ((len(rows),), (len(rows), 1)))


def _need_vocabulary(rows, uniform):
    need_floats(rows)
    need(rows.dim() == 2 and rows.shape[1] > 0)
    if uniform is not None:
        need(uniform.dtype is torch.float32)
        _need_per_row(uniform, rows)


def _in_range(values, name):
    values = values.float() if values.is_floating_point() else values.long()
    return bool(((values >= _LOWEST.get(name, 0)) & (values <= _HIGHEST.get(name, 1))).all())


def _checked_settings(logits, uniform, arguments):
    _need_vocabulary(logits, uniform)
    settings = dict(
        zip(("min_tokens_to_keep", "keep_ties", "min_p_first"), arguments[8:], strict=True)
    )
    need(arguments[8] >= 1)
    for name, number, per_row in zip(_HIGHEST, arguments[:4], arguments[4:8], strict=True):
        need(_LOWEST.get(name, 0) <= number <= _HIGHEST[name])
        settings[name] = number if per_row is None else per_row
        if per_row is not None:
            (need_integers if name == "top_k" else need_floats)(per_row)
            _need_per_row(per_row, logits)
    return settings


def _batch(logits, uniform, settings):
    """Also says whether a tensor holds a bad setting."""
    afford(logits.shape)
    columns = [(v, name) for name, v in settings.items() if torch.is_tensor(v)]
    columns += [] if uniform is None else [(uniform, "uniform")]
    return Batch(logits, uniform, **settings), not all(_in_range(*pair) for pair in columns)


def _judge_filter(logits, *arguments):
    batch, bad = _batch(logits, None, _checked_settings(logits, None, arguments))
    return Answer(batch.assert_filtered, bad_settings=bad)


def _judge_divided(logits, *arguments):
    batch, bad = _batch(logits, None, _checked_settings(logits, None, arguments))

    def verify(scores):
        """A quotient may overflow, so -inf may stand for a token that must be kept."""
        filtered = logits.masked_fill(scores.cpu() == -torch.inf, -torch.inf).contiguous()
        for i, row in enumerate(batch.rows):
            needed = torch.from_numpy(row.order[: row.fewest])
            filtered[i, needed] = logits[i, needed]
            if row.poisoned:
                filtered[i] = torch.nan
        batch.assert_filtered(filtered)
        batch.assert_divided(scores, filtered)

    return Answer(verify, bad_settings=bad)


def _philox(seeds, offsets):
    need(seeds.dtype is offsets.dtype is torch.int64 and seeds.shape == offsets.shape)
    afford(seeds.shape)
    numbers = map(oracle.philox_uniform, seeds.flatten().tolist(), offsets.flatten().tolist())
    return torch.tensor(list(numbers), dtype=torch.float32).view(seeds.shape)


def _judge_sample(logits, arguments, uniform, seeds=None, offsets=None):
    settings = _checked_settings(logits, uniform, arguments)
    need((seeds is None) == (offsets is None) and (seeds is None or uniform is None))
    if seeds is not None:
        _need_per_row(seeds, logits)
        uniform = _philox(seeds, offsets)
    batch, bad = _batch(logits, uniform, settings)

    def verify_some_draw(tokens):
        for row, token in zip(batch.rows, tokens.tolist(), strict=True):
            assert token in (row.order[: row.most] if row.most else [-1])

    return Answer(verify_some_draw if uniform is None else batch.assert_drawn, bad_settings=bad)


def _with_top_n(draw, place):
    def draw_all(dice):
        arguments = draw(dice)
        return [
            *arguments[:place],
            dice.choice([0, 1, 5, 9, 70]),
            dice.chance(0.5),
            *arguments[place:],
        ]

    return draw_all


def _judge_logprobs(top_n, raw, logits, arguments, uniform, *counters):
    need(0 <= top_n <= 256)
    tokens = _judge_sample(logits, arguments, uniform, *counters)
    batch = Batch(logits, **_checked_settings(logits, uniform, arguments))

    def verify(*results):
        tokens.verify(results[0])
        batch.assert_logprobs(results, top_n, raw)

    return Answer(verify, bad_settings=tokens.bad_settings)


def _draw_topp(dice):
    rows, dtype = dice.size(), dice.float_type()
    cum_probs = running_sums(rows, dice.size(300, least=1), dtype)
    top_p = (1.2 * torch.rand(dice.choice([rows, 1]), 1)).to(dtype)
    return [cum_probs, top_p, _column(dice, spread_uniform(rows))]


def _judge_topp(cum_probs, top_p, uniform):
    _need_vocabulary(cum_probs, uniform)
    need(top_p.dtype is cum_probs.dtype and top_p.shape in ((len(cum_probs), 1), (1, 1)))
    afford(cum_probs.shape)
    rows = cum_probs.float().numpy()
    ends = torch.tensor(list(map(oracle.ends_below_start, rows)), dtype=torch.bool)
    falls = torch.tensor(list(map(oracle.falls, rows)), dtype=torch.bool)

    def verify(index, count):
        if uniform is not None:  # A search need not notice a fall inside a row.
            given = index, count, cum_probs, top_p.expand(len(rows), 1), uniform
            *results, sums, p, u = (t[ends | ~falls] for t in given)
            assert_selected(results, sums, p, u)
        assert ((count >= -1) & (count <= cum_probs.shape[1])).all()
        assert ((index[:, 0] >= -1) & (index[:, 0] < count.clamp(min=1))).all()

    return Answer(verify, bad_values=bool(ends.any()), bad_settings=bool(falls.any()))


def _draw_glibc(dice):
    seeds = [
        dice.choice([0, 1, 2**31, 2**32 - 1, dice.getrandbits(32)]) for _ in range(dice.size(3))
    ]
    return [seeds, dice.size()]


def _judge_glibc(seeds, rows):
    need(rows >= 0 and all(0 <= seed < 2**32 for seed in seeds))
    afford([rows])
    libc, draws = ctypes.CDLL(None), []
    for row in range(rows):
        if row == 0 or len(seeds) > 1:
            libc.srand(ctypes.c_uint(seeds[row] if row < len(seeds) else 0))
        draws.append(libc.rand())
    return equals(torch.tensor(draws, dtype=torch.float32) / torch.tensor(2**31 - 1).float())


OPERATORS = [
    Operator("filter_logits", _draw_logits, _judge_filter),
    Operator("_filter_and_divide", _draw_logits, _judge_divided, serves="LogitsFilter"),
    Operator(
        "sample",
        _draw_sample,
        lambda logits, *rest: _judge_sample(logits, (*rest[:8], *rest[11:]), *rest[8:11]),
    ),
    Operator(
        "_sample",
        _draw_private_sample,
        lambda logits, uniform, *settings: _judge_sample(logits, settings, uniform),
        serves="sample",
    ),
    Operator(
        "sample_with_logprobs",
        _with_top_n(_draw_sample, 1),
        lambda logits, n, raw, *rest: _judge_logprobs(
            n, raw, logits, (*rest[:8], *rest[11:]), *rest[8:11]
        ),
    ),
    Operator(
        "_sample_with_logprobs",
        _with_top_n(_draw_private_sample, 2),
        lambda logits, uniform, n, raw, *settings: _judge_logprobs(
            n, raw, logits, settings, uniform
        ),
        serves="sample_with_logprobs",
    ),
    Operator(
        "_philox_uniform",
        lambda dice: _draw_seeds(dice, dice.trailing_sizes()),
        lambda seeds, offsets: equals(_philox(seeds, offsets)),
        serves="sample",
    ),
    Operator("topp_sample", _draw_topp, _judge_topp),
    Operator("_topp_sample", _draw_topp, _judge_topp, serves="topp_sample"),
    Operator("_glibc_uniform", _draw_glibc, _judge_glibc, serves="topp_sample"),
]
