"""Simulation models beyond the paper's. Each returns (X, y, W, true basis).

The soft envelope's constants were tuned on TUNING and on the paper's models. HELD_OUT was kept from
its kernel "save" only.
X is standard normal unless a model says otherwise. Categorical columns hold strings;
a missing number is NaN. The true basis spans the central subspace of y given X alone.
"""

import numpy as np

P = 10
AXES = np.eye(P)


def _draw(n, rng):
    """X, and three independent standard normal vectors."""
    return rng.standard_normal((n, P)), *rng.standard_normal((3, n))


def _mixed(*columns):
    return np.column_stack([np.asarray(column, dtype=object) for column in columns])


def noise_1(n, rng):
    """A linear model; W is one column of noise."""
    X, e, w, _ = _draw(n, rng)
    return X, X[:, 0] + e, w[:, None], AXES[:, :1]


def noise_20(n, rng):
    """A ratio of two indices; W is twenty columns of noise."""
    X, e, _, _ = _draw(n, rng)
    y = X[:, 0] / (0.5 + (X[:, 1] + 1.5) ** 2) + 0.5 * e
    return X, y, rng.standard_normal((n, 20)), AXES[:, :2]


def distractor(n, rng):
    """A weak signal; W measures three other columns of X well."""
    X, e, _, _ = _draw(n, rng)
    return X, X[:, 0] + 1.5 * e, X[:, 1:4] + 0.4 * rng.standard_normal((n, 3)), AXES[:, :1]


def binary(n, rng):
    """A binary y; W is five columns of noise."""
    X, e, _, _ = _draw(n, rng)
    return X, (X[:, 0] + e > 0.5) * 1.0, rng.standard_normal((n, 5)), AXES[:, :1]


def heavy_tailed(n, rng):
    """W is Student's t with two degrees of freedom and adds to y."""
    X, e, _, _ = _draw(n, rng)
    w = rng.standard_t(2, n)
    return X, X[:, 0] + w + 0.5 * e, w[:, None], AXES[:, :1]


def categorical_w(n, rng):
    """Four groups shift y and change its slope."""
    X, e, _, _ = _draw(n, rng)
    group = rng.integers(4, size=n)
    y = np.array([0, 3, -2, 1])[group] + np.array([1, 0.5, 1.5, 1])[group] * X[:, 0] + 0.5 * e
    return X, y, group.astype(str)[:, None], AXES[:, :1]


def mediator(n, rng):
    """X acts on y only through W."""
    X, e, u, _ = _draw(n, rng)
    w = X[:, 0] + 0.5 * u
    return X, np.tanh(w) + e, w[:, None], AXES[:, :1]


def oscillating(n, rng):
    """The index is a wave in y; W is noise."""
    X, e, w, u = _draw(n, rng)
    y = 2 * rng.integers(4, size=n) + (X[:, 0] + 0.5 * e > 0) + 0.15 * u
    return X, y, w[:, None], AXES[:, :1]


def six_classes(n, rng):
    """Six classes chosen by five indices; W measures two of them."""
    X, _, _, _ = _draw(n, rng)
    utility = np.column_stack([2 * X[:, :5], np.zeros(n)]) + rng.gumbel(size=(n, 6))
    return (
        X,
        utility.argmax(axis=1).astype(str),
        X[:, :2] + rng.standard_normal((n, 2)),
        AXES[:, :5],
    )


def staircase_3(n, rng):
    """A hidden regime picks which of three indices drives y; W adds to y."""
    X, e, w, _ = _draw(n, rng)
    regime = rng.integers(3, size=n)
    return X, 4 * regime + X[np.arange(n), regime] + 0.5 * w + 0.2 * e, w[:, None], AXES[:, :3]


def bowl_plus_w(n, rng):
    """A symmetric link that only SAVE sees; W adds to y."""
    X, e, w, _ = _draw(n, rng)
    return X, X[:, 0] ** 2 + 1.5 * w + 0.3 * e, w[:, None], AXES[:, :1]


def bowl_distractor(n, rng):
    """One linear and one symmetric direction (SAVE); W measures another column of X."""
    X, e, u, _ = _draw(n, rng)
    return X, X[:, 0] ** 2 + X[:, 1] + 0.5 * e, X[:, 2:3] + 0.5 * u[:, None], AXES[:, :2]


def noise_5(n, rng):
    """A skewed y from correlated uniform X; W is five columns of skewed noise."""
    mixing = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(range(P), range(P))))
    X = rng.uniform(-(3**0.5), 3**0.5, (n, P)) @ mixing.T
    y = np.exp(X[:, 2] - X[:, 5] + 0.7 * rng.standard_normal(n))
    return X, y, rng.exponential(size=(n, 5)), AXES[:, 2:3] - AXES[:, 5:6]


def curved_distractor(n, rng):
    """X sets the mean and the spread of y; W is a curved function of other columns."""
    X, e, u, v = _draw(n, rng)
    W = np.column_stack([np.exp(X[:, 2]) + 0.3 * u, X[:, 3] * (1 + X[:, 4]) + 0.3 * v])
    return X, X[:, 0] + np.exp(0.7 * X[:, 1]) * e, W, AXES[:, :2]


def binary_marker(n, rng):
    """A binary y driven by X and by a marker W that X barely predicts."""
    X, e, u, _ = _draw(n, rng)
    w = 0.2 * X[:, 1] + u
    return X, (X[:, 0] + w + 0.5 * e > 0) * 1.0, w[:, None], AXES[:, :1] + 0.2 * AXES[:, 1:2]


def lognormal_factor(n, rng):
    """A log-normal W multiplies y."""
    X, e, u, _ = _draw(n, rng)
    w = np.exp(u)
    return X, w * np.exp(0.5 * X[:, 0] + 0.25 * e), w[:, None], AXES[:, :1]


def mixed_20(n, rng):
    """Fifteen numeric and five categorical columns, of which three matter."""
    X, e, _, _ = _draw(n, rng)
    numbers, groups = rng.standard_normal((n, 15)), rng.integers(3, size=(n, 5))
    y = X[:, 0] + numbers[:, 0] + np.abs(numbers[:, 1]) + 2 * (groups[:, 0] == 1) + 0.5 * e
    return X, y, _mixed(*numbers.T, *groups.astype(str).T), AXES[:, :1]


def two_mediators(n, rng):
    """Two indices act through two columns of W."""
    X, e, _, _ = _draw(n, rng)
    W = X[:, :2] + 0.5 * rng.standard_normal((n, 2))
    return X, W[:, 0] * (W[:, 1] + 1) + e, W, AXES[:, :2]


def many_classes(n, rng):
    """Sixteen classes on a noisy grid of two indices; W is the noise of one of them."""
    X, e, w, _ = _draw(n, rng)
    cuts = [-1, 0, 1]
    y = 4 * np.digitize(X[:, 0] + 1.5 * w, cuts) + np.digitize(X[:, 1] + 0.5 * e, cuts)
    return X, y.astype(str), w[:, None], AXES[:, :2]


def sine(n, rng):
    """A non-monotone link; W depends on y alone."""
    X, e, u, _ = _draw(n, rng)
    y = np.sin(2 * X[:, 0]) + 0.3 * X[:, 0] + 0.2 * e
    return X, y, (y + u)[:, None], AXES[:, :1]


def sign_switch(n, rng):
    """A categorical W reverses the slope in a third of the rows."""
    X, e, _, _ = _draw(n, rng)
    group = rng.integers(3, size=n)
    return (
        X,
        np.where(group == 0, -1, 1) * X[:, 0] + 0.5 * e,
        group.astype(str)[:, None],
        AXES[:, :1],
    )


def staircase_5(n, rng):
    """A hidden regime picks which of five indices drives y; W is noise."""
    X, e, w, _ = _draw(n, rng)
    regime = rng.integers(5, size=n)
    return X, 5 * regime + X[np.arange(n), regime] + 0.3 * e, w[:, None], AXES[:, :5]


def spread_proxy(n, rng):
    """An index sets the spread of y symmetrically (SAVE); W measures that index."""
    X, e, u, _ = _draw(n, rng)
    return X, (0.2 + np.abs(X[:, 0])) * e, X[:, :1] + 0.5 * u[:, None], AXES[:, :1]


def product_noise(n, rng):
    """A pure product of two indices (SAVE); W is five columns of noise."""
    X, e, _, _ = _draw(n, rng)
    return X, X[:, 0] * X[:, 1] + 0.3 * e, rng.standard_normal((n, 5)), AXES[:, :2]


def related_marker(n, rng):
    """Binary y with a weak signal; W is only partly along its direction."""
    X, e, _, _ = _draw(n, rng)
    y = rng.random(n) < 1 / (1 + np.exp(-0.7 * X[:, 0]))
    return X, y, (X[:, 0] + X[:, 1] + 0.3 * e)[:, None], AXES[:, :1]


def _by_name(*models):
    return {model.__name__: model for model in models}


TUNING = _by_name(
    noise_1, noise_20, distractor, binary, heavy_tailed, categorical_w, mediator, oscillating,
    six_classes, staircase_3, bowl_plus_w, bowl_distractor,
)  # fmt: skip
HELD_OUT = _by_name(
    noise_5, curved_distractor, binary_marker, lognormal_factor, mixed_20, two_mediators,
    many_classes, sine, sign_switch, staircase_5, spread_proxy, product_noise, related_marker,
)  # fmt: skip
NEEDS_SAVE = {"bowl_plus_w", "bowl_distractor", "spread_proxy", "product_noise"}
