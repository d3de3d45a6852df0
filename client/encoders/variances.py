"""Fitting a column's smoothing by marginal likelihood."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import digamma, gammaln

from fedenc.client.encoders.blend import Others, Variances
from fedenc.common.arrays import Floats
from fedenc.common.statistics.effects import rate_of
from fedenc.common.statistics.tally import Tally, Target

# A weak log-normal prior. It decides only where the data cannot, such as with two categories or with one
# row in each, and keeps a variance from collapsing to zero there.
_PRIOR_LOGS = np.log([0.03, 0.01, 0.01])
_PRIOR_SPREAD = 2.0
_LOG_BOUNDS = (-14.0, 8.0)

# Three variances gain next to nothing from more distinct categories than this, so more are sampled.
_MOST_CELLS = 3000


def fit_variances(own: Tally, others: Others, base: float) -> Variances:
    """The variances under which the others' effects (normal) and own rows (beta-binomial) are likeliest."""
    (count, total, effect, weight), times = _representatives(own, others, base)
    arguments = (Tally(count, total), Others(effect, weight), times, base)
    # Whatever stops the search, the point it returns is the best that it saw.
    best = minimize(
        _cost, _PRIOR_LOGS + 1, arguments, "L-BFGS-B", jac=True, bounds=[_LOG_BOUNDS] * 3, options={"ftol": 1e-9, "gtol": 0.02}
    )
    return Variances(*np.exp(best.x).tolist())


def fit_strength(own: Tally, target: Target) -> float:
    """For a continuous target, the pseudo-rows: the variance within categories over that between them."""
    seen = own.count > 0
    counts, groups, times = np.unique(own.count[seen], return_inverse=True, return_counts=True)
    between = np.bincount(groups, (own.total[seen] - own.count[seen] * target.base) ** 2) / counts
    within = max(target.squares - between.sum(), 1e-12 * target.squares, 1e-300)

    def cost(log_ratio: float) -> float:
        inflation = 1 + counts * np.exp(log_ratio)
        deviance = target.count * np.log(within + (between / inflation).sum()) + times @ np.log(inflation)
        return float(deviance + ((log_ratio - _PRIOR_LOGS[0]) / _PRIOR_SPREAD) ** 2)

    return float(np.exp(-minimize_scalar(cost, bounds=_LOG_BOUNDS, method="bounded").x))


def _cost(logs: Floats, own: Tally, others: Others, times: Floats, base: float) -> tuple[float, Floats]:
    """Minus the log posterior of the log variances, and its gradient."""
    variances = Variances(*np.exp(logs))
    precision = variances.precision(others)
    trust = variances.between * precision
    remaining = variances.remaining(trust)
    scale = base * (1 - base)
    mean, strength = rate_of(trust * others.effect, base), 1 / (remaining * scale)

    pseudo = np.stack([strength * mean, strength * (1 - mean), strength])
    rows = np.stack([own.total, own.count - own.total, own.count])
    some = rows > 0
    rising, slopes = np.zeros_like(rows), np.zeros_like(rows)
    before = pseudo[some]
    after = before + rows[some]
    rising[some], slopes[some] = gammaln(after) - gammaln(before), digamma(after) - digamma(before)
    surprise = others.effect**2 * precision
    likelihood = rising[0] + rising[1] - rising[2] + (np.log(np.where(precision > 0, precision, 1)) - surprise) / 2

    free = mean == base + scale * (trust * others.effect)
    by_remaining = -strength / remaining * (mean * slopes[0] + (1 - mean) * slopes[1] - slopes[2])
    by_trust = strength * (slopes[0] - slopes[1]) * scale * others.effect * free - variances.between * by_remaining
    by_others = precision * ((surprise - 1) / 2 - by_trust * trust)
    by_between = by_others + by_trust * precision + by_remaining * (1 - trust)
    gradient = (np.stack([by_between, by_others, by_remaining]) * times).sum(axis=1) * np.exp(logs)

    distance = (logs - _PRIOR_LOGS) / _PRIOR_SPREAD
    return float((distance**2).sum() / 2 - (times * likelihood).sum()), distance / _PRIOR_SPREAD - gradient


def _representatives(own: Tally, others: Others, base: float) -> tuple[Floats, Floats]:
    """Distinct categories' figures, and how many categories each stands for.

    They are sorted first, so the fit does not depend on the order of rows or tokens.
    """
    figures = np.stack([own.count, own.total, others.effect, others.weight])
    figures = figures[:, np.lexsort(figures[::-1] if others.weight.any() else figures[1::-1])]
    starts = np.flatnonzero(np.append(True, (figures[:, 1:] != figures[:, :-1]).any(axis=0)))
    figures, times = figures[:, starts], np.diff(starts, append=figures.shape[1]).astype(np.float64)
    if len(times) <= _MOST_CELLS:
        return figures, times
    # A systematic sample, in which a category's chance grows with what it says about the variances.
    size = np.sqrt(figures[0] * base * (1 - base) + figures[3] + 0.01) * times
    chance = np.minimum(_MOST_CELLS * size / size.sum(), 1)
    drawn = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
    return figures[:, drawn], (times / chance)[drawn]
