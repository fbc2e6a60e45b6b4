"""Runs the sampling operators on a backend and holds their results to the oracle."""

import functools

import numpy as np
import torch

from ascend_ragged import filter_logits, sample, sample_with_logprobs, topp_sample
from support.backends import same_bits

from . import oracle


def run(backend, function, *args, **keywords):
    """`backend.run`, with the keywords' tensors placed and watched too."""

    def call(*placed):
        return function(
            *placed[: len(args)], **dict(zip(keywords, placed[len(args) :], strict=True))
        )

    return backend.run(call, *args, *keywords.values())


def spread_uniform(rows):
    """Random, but with both ends of the range where there are rows to spare."""
    uniform = torch.rand(rows)
    uniform[2::7], uniform[4::9] = 0, 1
    return uniform


def _sizes(row):
    """Of the kept set. Where it may have many, neighbours differ by less than the tolerance."""
    return np.unique(np.linspace(row.fewest, row.most, 70).round().astype(int))


def _describes(row, size, token, listed, found):
    logprobs = np.append(row.logprobs(size), -np.inf)
    best = [int(t) if logprobs[t] > -np.inf else -1 for t in row.order[: len(listed)]]
    best += [-1] * (len(listed) - len(best))
    expected = logprobs[[token, *best]]
    with np.errstate(invalid="ignore"):
        close = abs(found - expected) <= 2e-5 * np.clip(abs(expected), 1, 1e300)
    return (
        listed == best
        and (found <= 0).all()
        and ((found == expected) | (close & np.isfinite(expected))).all()
    )


class Batch:
    def __init__(self, logits, uniform=None, **settings):
        self.logits, self.settings = logits, settings
        self.uniform = spread_uniform(len(logits)) if uniform is None else uniform

    def settings_of(self, row):
        return {
            name: value[row].item() if isinstance(value, torch.Tensor) else value
            for name, value in self.settings.items()
        }

    @functools.cached_property
    def rows(self):
        logits = self.logits.detach().double().numpy()
        return [oracle.Row(x, **self.settings_of(i)) for i, x in enumerate(logits)]

    def assert_filtered(self, filtered):
        assert (filtered.dtype, filtered.shape) == (self.logits.dtype, self.logits.shape)
        filtered = filtered.detach().cpu()
        kept = filtered != -torch.inf
        sound = torch.tensor([not row.poisoned for row in self.rows], dtype=torch.bool)
        assert filtered[~sound].isnan().all()
        for i, (row, mask) in enumerate(zip(self.rows, kept.numpy(), strict=True)):
            assert row.poisoned or row.may_keep(mask), (
                f"row {i} with {self.settings_of(i)} keeps {mask.sum()} tokens, "
                f"expected the best {row.fewest} to {row.most}"
            )
        assert same_bits(filtered[sound], self.logits.masked_fill(~kept, -torch.inf)[sound])

    def assert_divided(self, scores, filtered):
        """`scores` are the filtered logits over the temperature, perhaps moved to a best of 0."""
        assert (scores.dtype, scores.shape) == (filtered.dtype, filtered.shape)
        info = torch.finfo(scores.dtype)
        for i, (found, kept) in enumerate(
            zip(scores.detach().cpu(), filtered.double(), strict=True)
        ):
            temperature = float(np.float32(self.settings_of(i).get("temperature", 1)))
            best, divisor = kept.max(), temperature if temperature > 0 else 1
            moves = divisor != 1 if info.bits == 16 else (best / divisor).abs() > info.max
            expected = (kept - best if moves and best.isfinite() else kept) / divisor
            torch.testing.assert_close(
                found,
                expected.to(found.dtype),
                rtol=max(info.eps, 2**-22),
                atol=info.tiny,
                equal_nan=True,
            )

    def assert_drawn(self, tokens):
        assert (tokens.dtype, tokens.shape) == (torch.int64, (len(self.logits),))
        draws = zip(self.rows, tokens.tolist(), self.uniform.flatten().tolist(), strict=True)
        for i, (row, token, u) in enumerate(draws):
            assert row.may_draw(token, u), f"row {i} with {self.settings_of(i)}, u {u}: {token}"

    def assert_logprobs(self, results, top_n, raw):
        tokens, logprobs, top_tokens, top_logprobs = (t.detach() for t in results)
        assert [t.dtype for t in results] == [torch.int64, torch.float32] * 2
        assert (logprobs.shape, top_tokens.shape) == (tokens.shape, (len(tokens), top_n))
        found = torch.cat([logprobs[:, None], top_logprobs], 1).double().numpy()
        for i, (row, token) in enumerate(zip(self.rows, tokens.tolist(), strict=True)):
            listed = top_tokens[i].tolist()
            if token < 0:
                assert np.isnan(found[i]).all()
                assert listed == [-1] * top_n
                continue
            row = oracle.Row(self.logits[i].detach().double()) if raw else row
            assert any(_describes(row, size, token, listed, found[i]) for size in _sizes(row)), (
                f"row {i} with {self.settings_of(i)}: {token}, {listed}, {found[i]}"
            )

    def verify_logprobs(self, backend, top_n, raw):
        arguments = self.settings | {"uniform": self.uniform}
        results = run(backend, sample_with_logprobs, self.logits, top_n=top_n, raw=raw, **arguments)
        assert torch.equal(results[0], run(backend, sample, self.logits, **arguments))
        self.assert_logprobs(results, top_n, raw)

    def verify(self, backend):
        filtered = run(backend, filter_logits, self.logits, **self.settings)
        self.assert_filtered(filtered)
        self.assert_drawn(run(backend, sample, self.logits, uniform=self.uniform, **self.settings))
        return filtered


def running_sums(rows, vocabulary, dtype=torch.float32):
    probabilities = (3 * torch.randn(rows, vocabulary)).double().softmax(1)
    return probabilities.sort(descending=True).values.cumsum(1).to(dtype)


def assert_selected(results, cum_probs, top_p, uniform):
    index, count = results
    assert index.dtype == count.dtype == torch.int32
    assert (index.shape, count.shape) == ((len(cum_probs), 1), (len(cum_probs),))
    arrays = (t.float().numpy() for t in (cum_probs, top_p.flatten(), uniform.flatten()))
    assert (index.cpu().flatten().tolist(), count.tolist()) == oracle.topp_sample(*arrays)


def verify_topp_sample(backend, *arguments):
    assert_selected(backend.run(topp_sample, *arguments), *arguments)
