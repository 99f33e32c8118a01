"""The soft envelope with the kernel "sir", in plain NumPy, from the rows.

It follows docs/soft-envelope.md, for one column of y, numeric columns of W that may have gaps, and
an X of full rank. Features are columns.
"""

import numpy as np
from scipy.special import expit, logsumexp, softmax

STRENGTHS = np.exp(np.arange(-14, 19))
CHANCES = (5 * STRENGTHS) ** 0.25 / (1 + 5 * STRENGTHS) ** 0.5
PENALTY = {"score": 0.5, "even": 5, "value": 5, "wave": 60, "index": 5, "surface": 60, "gap": 60}
PENALTY |= {"main": 1000, "slope": 1000, "curve": 1000}


def standardised(columns):
    centred = columns - columns.mean(axis=0)
    return centred / centred.std(axis=0)


def soft(z):
    return z / np.sqrt(1 + (z / 1.5) ** 2)


def knots(values):
    """The middle of each of 32 equal shares. The rows must not put one between two values."""
    values = np.sort(values[~np.isnan(values)])
    return values[((np.arange(32) + 0.5) / 32 * len(values)).astype(int)]


def robust_z(values, bound):
    centre = np.median(knots(values))
    spread = np.abs(knots(values) - centre).mean() / 0.8
    return np.nan_to_num(np.clip((values - centre) / spread, -bound, bound))


def index_of(terms, curved, z):
    n, terms = len(z), standardised(terms)
    gram, cross = terms.T @ terms / n, terms.T @ z / n
    pilot = np.linalg.solve(gram + len(gram) / n * np.eye(len(gram)), cross)
    ridge = (z.var() - pilot @ cross) / n * np.where(curved, 8, 1) / pilot**2
    return standardised(terms @ np.linalg.solve(gram + np.diag(ridge), cross))


def feature_groups(y, W):
    """Pairs of a kind and the features that share their evidence."""
    if len(np.unique(y)) == 2:
        z, groups = standardised(1.0 * (y == y.max())), [("score", [1.0 * (y == y.max())])]
    else:
        z, ranks = robust_z(y, 4), (np.arange(32) + 0.5) / 32
        angle = np.arccos(np.interp(y, knots(y), np.cos(np.pi * ranks)))
        groups = [("score", [np.interp(y, knots(y), ranks)]), ("even", [soft(z) ** 2])]
        groups += [("value", [z]), ("wave", [np.cos(k * angle) for k in range(3, 10)])]
    if W is not None:
        mains = [robust_z(w, 2.5) for w in W.T]
        curves, gaps = [soft(m) ** 2 for m in mains], [1.0 * g for g in np.isnan(W.T) if g.any()]
        curved = np.repeat([False, True, False], [len(mains), len(curves), len(gaps)])
        index = index_of(np.column_stack(mains + curves + gaps), curved, z)
        t, s = soft(z), soft(index)
        groups += [("index", [index]), ("surface", [t * s, s * s])]
        groups += [("surface", [t * s * s, t * t * s, s**3])]
        groups += [("gap", [f]) for f in gaps + [t * gap for gap in gaps]]
        groups += [("main", [m]) for m in mains] + [("slope", [t * m]) for m in mains]
        groups += [("curve", [curve]) for curve in curves]
    return groups


class Priors:
    def __init__(self, Z, variances):
        """`variances` are those of the columns' coefficients. None treats all directions alike."""
        self.n = len(Z)
        scales = np.ones(Z.shape[1]) if variances is None else np.sqrt(variances)
        left, sizes, self.rotation = np.linalg.svd(Z * scales / self.n**0.5, full_matrices=False)
        self.axes, self.sizes, self.scales = left * self.n**0.5, sizes, scales
        shapes = sizes ** np.array([[0]] if variances is None else [[1], [2], [3]])
        shapes /= shapes.sum(axis=1, keepdims=True)
        self.signal = self.n * STRENGTHS[:, None, None] * shapes  # strength, shape, axis
        self.shrinks = self.signal / (1 + self.signal)

    def correlations(self, columns):
        return columns.T @ self.axes / self.n

    def logs(self, energies, copies=1):
        """By response, strength and shape: the joint chance, and the unexplained variance."""
        left = 1 - np.einsum("fi,gai->fga", energies, self.shrinks)
        deviance = np.log1p(self.signal).sum(axis=2) + (self.n - 1) * np.log(left)
        return np.log(CHANCES / CHANCES.sum())[:, None] - copies * deviance / 2, left

    def posterior(self, energies, shapes=None):
        logs, left = self.logs(energies)
        shapes = softmax(logsumexp(logs, axis=1).sum(axis=0)) if shapes is None else shapes
        weights = softmax(logs, axis=1) * shapes
        return np.einsum("fga,gai->fi", weights, self.shrinks), (weights * left).sum((1, 2)), shapes


def regression(priors, groups):
    """The correlations, sizes, shrinks and noise of the parts of y's score, and the shapes."""

    def of_kind(*kinds):
        found = [f for kind, own in groups if kind in kinds for f in own]
        return standardised(np.column_stack(found)) if found else np.empty((n, 0))

    def fit(parts):
        t = priors.correlations(standardised(parts))
        return t, parts.std(axis=0), *priors.posterior(t**2)

    n = priors.n
    ys, ws = of_kind("score", "value"), of_kind("main")
    both, count = np.hstack([ys, ws]), ys.shape[1]
    found = fit(ys[:, :1])
    for _ in range(2):
        cross = priors.correlations(both)
        left = both.T @ both / n - cross * found[2][0] @ cross.T
        ridge = 6 * ws.shape[1] / n * np.eye(ws.shape[1])
        slopes = np.linalg.solve(left[count:, count:] + ridge, left[count:, :count])
        mix = np.ones(1)
        if count == 2:
            noise = np.diag(left[:2, :2] - left[:2, 2:] @ slopes)
            skew, kurtosis = (ys[:, 1] ** 3).mean(), (ys[:, 1] ** 4).mean() - 3
            oddness = skew**2 / 12 + max(kurtosis, 0) ** 2 / 48
            mix = softmax([0, n * (np.log(noise[0] / noise[1]) / 2 - 3 * oddness)])
            mix /= (ys @ mix).std()
        by_w = ws @ slopes @ mix
        found = fit(np.column_stack([ys @ mix - by_w, by_w][: 1 + bool(ws.size)]))
    return found


def learn_priors(Z, groups):
    variances = np.ones(Z.shape[1])
    for _ in range(3):
        priors = Priors(Z, variances)
        t, _, shrinks, noise, _ = regression(priors, groups)
        coefficients = shrinks * t / priors.sizes @ priors.rotation
        residuals = len(Z) * (1 - shrinks) * t * priors.sizes @ priors.rotation
        energy = (np.maximum(coefficients * residuals, 0) / noise[:, None]).sum(axis=0)
        variances = (3 + variances * energy) / (3 + shrinks.sum(axis=0) @ priors.rotation**2)
    return Priors(Z, variances)


def orthonormal_features(groups, n):
    """Those that there are rows for and that are new, with the kind and group of each."""
    ends = {kind: sum(len(own) for _, own in groups[: k + 1]) for k, (kind, _) in enumerate(groups)}
    features, kinds, numbers = np.empty((n, 0)), [], []
    for number, (kind, own) in enumerate(groups):
        if ends[kind] <= n / 4 or list(PENALTY).index(kind) <= 4:
            for feature in map(standardised, own):
                new = feature - features @ (features.T @ feature) / n
                if new.var() > 1e-4:
                    features = np.column_stack([features, new / new.std()])
                    kinds, numbers = [*kinds, kind], [*numbers, number]
    return features, np.array(kinds), np.array(numbers)


def denoise(priors, features, kinds, numbers, shrinks, shapes):
    """Each feature's denoised correlations with the axes, and the chi-square of noise."""
    n, cross, same = priors.n, priors.correlations(features), numbers[:, None] == numbers
    of_y = np.isin(kinds, ["score", "even", "value", "wave"])
    shrinks = np.maximum(shrinks, shapes @ priors.shrinks[STRENGTHS == 1][0])
    explained, noise = cross * shrinks @ cross.T, shrinks.sum() / shrinks.max()
    signal = np.linalg.solve(np.eye(len(cross)) - explained, explained)
    signal *= (n - 1 - shrinks.sum()) / shrinks.max()

    sizes = same.sum(axis=1)
    logs = priors.logs(same @ cross**2 / sizes[:, None], sizes[:, None, None])[0]
    odds = logsumexp(logs, axis=(1, 2), b=shapes) * np.where(of_y | (kinds == "index"), 2, 1)
    prior = np.array([PENALTY[kind] * np.sum(kinds == kind) for kind in kinds])
    penalty = prior * expit(-odds)
    gains, vectors = np.linalg.eigh(signal - np.diag(penalty))
    gains = np.maximum(gains, 0)
    used = same @ (gains / (gains + penalty[:, None] + 1e-9)) @ (gains / (gains + noise))
    energy = same @ vectors**2 @ (gains / (gains + noise))
    penalty = (0.2 + used) / (0.2 / prior + energy) * expit(-odds)
    gains, vectors = np.linalg.eigh(signal - np.diag(penalty))

    gains, paid, t = np.maximum(gains, 0), penalty @ vectors**2, vectors.T @ cross
    net, r2 = gains / (gains + paid), t**2 @ shrinks
    own = priors.posterior(t**2 * (net / (1 - r2 + net * r2))[:, None], shapes)[0]
    own = np.maximum(own * (net > 0)[:, None], np.outer(0.02 * noise / (noise + paid), shrinks))
    part, least = (vectors[of_y] ** 2).sum(axis=0), np.maximum(gains, noise)
    admitted = (least / (least + penalty[of_y, None])).sum(axis=0)
    ratio = part / np.maximum(admitted * (1 - part) / n, 1e-9)
    return vectors @ (own * t * (ratio**2 / (1 + ratio**2))[:, None]), of_y, noise


def soft_envelope(X, y, W, d, learned=True):
    """The eigenvalues and the first d directions."""
    Z, groups = standardised(X), feature_groups(y, W)
    priors = learn_priors(Z, groups) if learned else Priors(Z, None)
    t, sizes, shrinks, noise, shapes = regression(priors, groups)
    line, variance = sizes @ (shrinks * t), sizes**2 * noise @ (shrinks**2).sum(axis=1) / len(y)
    features, kinds, numbers = orthonormal_features(groups, len(y))
    denoised, of_y, chi_square = denoise(priors, features, kinds, numbers, shrinks[0], shapes)

    curves, by_line = denoised[of_y], line @ line
    _, strengths, leading = np.linalg.svd(curves)
    products = denoised[np.isin(kinds, ["surface", "slope"])] @ leading[0]
    ratio = (strengths[0] ** 2 + products @ products) / (6 * by_line + 2 * chi_square / len(y))
    trust = 1 / (1 + ratio**10)
    gap = line - leading[0] * (leading[0] @ line)
    line = line - gap * (variance / max(gap @ gap, variance)) / (1 + (60 * variance / by_line) ** 2)
    line = line if d == 1 else leading[:d].T @ (leading[:d] @ line)
    along = np.outer(line, line) / (line @ line)
    across = curves - curves @ along
    kernel = trust * (max(strengths[0] ** 2, by_line) * along + across.T @ across)
    values, vectors = np.linalg.eigh(kernel + (1 - trust) * curves.T @ curves)
    directions = vectors[:, ::-1][:, :d].T / priors.sizes @ priors.rotation * priors.scales
    return values[::-1], directions / X.std(axis=0)
