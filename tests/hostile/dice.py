"""Seeded draws of sizes, types and values."""

import random

import torch

from support.accuracy import FLOAT_TYPES, INDEX_TYPES

ALL_TYPES = (
    *FLOAT_TYPES,
    *INDEX_TYPES,
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.uint16, torch.uint64),
    *(torch.complex64, torch.complex128, torch.float8_e4m3fn),
)
# Around the widths of SIMD registers, and of the NPU's blocks and repeats.
_AWKWARD_SIZES = (7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129, 255, 257, 1023, 2049, 4099)


class Dice(random.Random):
    """Also seeds torch's generator, from which the tensors come."""

    def __init__(self, seed):
        super().__init__(seed)
        torch.default_generator.manual_seed(self.getrandbits(63))

    def chance(self, probability):
        return self.random() < probability

    def size(self, most=300, least=0):
        awkward = [size for size in _AWKWARD_SIZES if size <= most]
        if awkward and self.chance(0.45):
            return self.choice(awkward)
        return least if self.chance(0.12) else self.randint(1, min(most, 6))

    def trailing_sizes(self):
        return self.choice([[], [self.size(70)], [self.size(70)], [self.size(9), self.size(9)]])

    def float_type(self):
        return self.choice((torch.float32, *FLOAT_TYPES))

    def floats(self, shape, dtype):
        """Of a size at which sums of products fit float16, but at times NaN or infinite."""
        return self._sprinkled(torch.randn(shape), [torch.nan, torch.inf, -torch.inf]).to(dtype)

    def scores(self, shape, dtype):
        """Anything that may go into a softmax, ties included."""
        values = torch.randn(shape) * self.choice([1, 1, 4, 100])
        values = values.round() if self.chance(0.2) else values
        largest = min(torch.finfo(dtype).max, 3e38)
        special = [torch.nan, torch.inf, -torch.inf, -torch.inf, largest, -largest, 1e-42]
        return self._sprinkled(values, special).to(dtype)

    def anything(self, shape):
        dtype = self.choice(ALL_TYPES)
        if dtype.is_floating_point or dtype.is_complex:
            return torch.randn(shape, dtype=dtype if dtype.is_complex else None).to(dtype)
        return torch.randint(2 if dtype is torch.bool else 100, shape).to(dtype)

    def integers(self, values):
        """As either index type, where the values allow."""
        values = torch.as_tensor(values, dtype=torch.int64)
        narrow = values.to(self.choice(INDEX_TYPES))
        return narrow if (narrow == values).all() else values

    def ids(self, count, bound):
        """In any order, and from few or many groups."""
        pool = torch.tensor([0, bound - 1, *(self.randrange(bound) for _ in range(self.size(130)))])
        ids = pool[torch.randint(len(pool), (count,))]
        return self.integers(ids.sort().values if self.chance(0.4) else ids)

    def _sprinkled(self, values, special):
        while self.chance(0.2):
            values[torch.rand(values.shape) < self.choice([0.01, 0.3])] = self.choice(special)
        return values
