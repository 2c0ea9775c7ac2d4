"""What two models of one architecture may differ in. It is also imported in PyTorch's and MindSpore's environments."""

import string

import numpy as np


class PrivateData:
    """Two seeds agree only in what docs/privacy.md says is kept: a rounded mean and spread, and what is equal."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def name(self):
        return "".join(self.rng.choice(list(string.ascii_lowercase), self.rng.integers(9, 20)))

    def floats(self, *shape):
        numbers = self.rng.normal(size=shape)
        if numbers.size >= 16:
            numbers = (numbers - numbers.mean()) / numbers.std()
        return numbers.astype(np.float32)

    def number(self, low=-40.0, high=40.0):
        return float(np.float32(self.rng.uniform(low, high)))

    def ids(self, count, low=1100, high=2000):
        """All different, and no power of two or its neighbour."""
        return self.rng.choice([n for n in range(low, high) if n & (n - 1) and n & (n + 1)], count, replace=False)

    def id(self, low=1100, high=2000):
        return int(self.ids(1, low, high)[0])

    def choice(self, length, count):
        """Truth values, of which `count` are set."""
        return self.rng.permutation(np.arange(length) < count)

    def lengths(self, parts, total):
        """They add up to `total`."""
        return np.diff([0, *np.sort(self.rng.choice(np.arange(1, total), parts - 1, replace=False)), total])
