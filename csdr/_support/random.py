"""Random numbers, from any of the seeds that scikit-learn and NumPy accept."""

import numpy as np
from sklearn.utils import check_random_state

RandomState = int | np.random.RandomState | np.random.Generator | None


def make_generator(random_state: RandomState) -> np.random.Generator:
    """As in scikit-learn, None draws from NumPy's global state, which `np.random.seed` sets."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))
    return np.random.default_rng(random_state)
