"""Random state as a function of the run's seed and an index, so that resuming requires no saved generator state."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def derive_seed(*indices: int) -> int:
    """Return a 32-bit seed that is independent of the seed of any other ``indices`` of the same length."""
    return int(np.random.SeedSequence(indices).generate_state(1)[0])


@contextmanager
def fork_seeded_rng(seed: int) -> Iterator[None]:
    """Seed the CPU generators of Python, NumPy and torch with ``seed``, and restore their states on exit.

    MMEngine saves no generator state and gives dataloader workers the same seeds in every epoch, so each sample is
    seeded individually.
    """
    python_state, numpy_state, torch_state = random.getstate(), np.random.get_state(), torch.get_rng_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        torch.set_rng_state(torch_state)
