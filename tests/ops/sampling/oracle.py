"""Nucleus sampling by its definition, a row at a time in float64."""

import numpy as np

# How near a boundary u or p must lie, in normalised mass, for either side to be right.
TOLERANCE = 1e-5


class Row:
    """The kept set is the best n tokens, where n is any number from `fewest` to `most`."""

    def __init__(
        self,
        logits,
        temperature=1.0,
        top_k=0,
        top_p=1.0,
        min_p=0.0,
        min_tokens_to_keep=1,
        keep_ties=False,
        min_p_first=False,
    ):
        x = np.asarray(logits, dtype=np.float64)
        temperature, top_p, min_p = (float(np.float32(v)) for v in (temperature, top_p, min_p))
        settings_valid = 0 <= temperature < np.inf and top_k >= -1
        settings_valid = settings_valid and 0 <= top_p <= 1 and 0 <= min_p <= 1
        self.poisoned = not (settings_valid and (x < np.inf).all())
        self.fewest = self.most = count = 0 if self.poisoned else int((x > -np.inf).sum())
        self.order = np.argsort(-x, kind="stable")
        if count == 0:
            return
        least = min(min_tokens_to_keep, count)
        if temperature == 0:
            temperature, top_k, least, keep_ties = 1, 1, 1, False
        if top_k > 0:
            count = min(max(top_k, least), count)
            count = int((x >= x[self.order[count - 1]]).sum()) if keep_ties else count
        self.fewest = self.most = count
        ranked = x[self.order[:count]]
        self.distances = (ranked - ranked[0]) / temperature
        self.weights = np.exp(self.distances)
        self.totals = self.weights.cumsum()
        surely = int(((self.weights >= min_p * (1 + TOLERANCE)) | (ranked == ranked[0])).sum())
        perhaps = int((self.weights >= min_p * (1 - TOLERANCE)).sum())
        if top_p < 1:
            few, many = (max(surely, least), max(perhaps, least)) if min_p_first else (count, count)
            self.fewest = 1 + int(
                (self.totals[: few - 1] / self.totals[few - 1] < top_p - TOLERANCE).sum()
            )
            self.most = 1 + int(
                (self.totals[: many - 1] / self.totals[many - 1] < top_p + TOLERANCE).sum()
            )
        self.fewest, self.most = min(self.fewest, surely), min(self.most, perhaps)
        self.fewest, self.most = max(self.fewest, least), max(self.most, least)

    def may_keep(self, kept):
        count = int(kept.sum())
        return self.fewest <= count <= self.most and kept[self.order[:count]].all()

    def may_draw(self, token, u):
        if self.most == 0 or not 0 <= u <= 1:
            return token == -1
        ids = self.order[: self.most]
        if not self.weights[: self.most][ids == token].any():
            return False
        rank = int((ids == token).argmax())
        sizes = slice(max(self.fewest - 1, rank), self.most)
        before = (self.weights[: self.most] * (ids < token)).cumsum()[sizes]
        start, end = before / self.totals[sizes], (before + self.weights[rank]) / self.totals[sizes]
        return ((start - TOLERANCE <= u) & (u <= end + TOLERANCE)).any()

    def logprobs(self, size):
        """Of every token, as float32 could hold them, if the best `size` are kept."""
        result = np.full(len(self.order), -np.inf)
        result[self.order[:size]] = self.distances[:size] - np.log(self.totals[size - 1])
        return np.where(result < -np.finfo(np.float32).max, -np.inf, result)

    def probabilities(self):
        assert self.fewest == self.most
        result = np.zeros(len(self.order))
        result[self.order[: self.most]] = self.weights[: self.most] / self.totals[self.most - 1]
        return result


def falls(sums):
    """By more than rounding can explain. A sum that is NaN stays so."""
    highest = np.maximum.accumulate(sums)
    lowest = np.minimum(np.float32(0.98) * highest, np.float32(1.02) * highest)
    return bool(((sums < lowest) | (np.isnan(highest) & ~np.isnan(sums))).any())


def ends_below_start(sums):
    return not np.isnan(sums[0]) and falls(sums[[0, -1]])


def topp_sample(cum_probs, top_p, uniform):
    """ATB's rule, which is defined in float32. Returns lists of the indices and the ranges."""
    indices, ranges = [], []
    for c, p, u in zip(cum_probs, np.broadcast_to(top_p, len(cum_probs)), uniform, strict=True):
        assert c.dtype == p.dtype == u.dtype == np.float32
        ranges.append(-1 if ends_below_start(c) else int((c < p).sum()))
        n = max(ranges[-1], 1)
        indices.append(-1 if ends_below_start(c) else min(int((c <= u * c[n - 1]).sum()), n - 1))
    return indices, ranges


def philox4x32(counter, key):
    (a, b, c, d), (k0, k1) = counter, key
    for _ in range(10):
        (high_a, low_a), (high_c, low_c) = (
            divmod(a * 0xD2511F53, 2**32),
            divmod(c * 0xCD9E8D57, 2**32),
        )
        a, b, c, d = high_c ^ b ^ k0, low_c, high_a ^ d ^ k1, low_a
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return [a, b, c, d]


def philox_uniform(seed, offset):
    key, counter = (divmod(number % 2**64, 2**32)[::-1] for number in (seed, offset))
    return (philox4x32([*counter, 0, 0], key)[0] >> 8) / 2**24
