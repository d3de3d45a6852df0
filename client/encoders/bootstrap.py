"""Bootstrap intervals for a category's rate or mean.

This is the Bayesian bootstrap (Rubin, 1981): each resample gives every row an exponential weight. One
pseudo-row is resampled with the real ones, so that no interval has zero width. The encoder's smoothing is
left out: it would give the smallest categories the narrowest intervals.
"""

import numpy as np
from scipy.special import betaincinv

from fedenc.common.arrays import Floats, Ints
from fedenc.common.statistics.tally import Tally, Target

TAIL = 0.025


def rate_interval(rows: Tally) -> tuple[Floats, Floats]:
    """The 2.5% and 97.5% points of the resampled rate.

    Over binary rows the resampled rate has a beta distribution, so the limits are exact and need no loop.
    The pseudo-row is half a default and half not.
    """
    return rate_quantile(rows, TAIL), rate_quantile(rows, 1 - TAIL)


def rate_quantile(rows: Tally, share: float) -> Floats:
    bad, good = rows.total + 0.5, rows.count - rows.total + 0.5
    # Small categories share few distinct figures, and the inverse is slow.
    shapes, back = np.unique(bad + 1j * good, return_inverse=True)
    return np.asarray(betaincinv(shapes.real, shapes.imag, share), np.float64)[back]


def mean_interval(
    codes: Ints, size: int, target: Target, resamples: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The 2.5% and 97.5% points of each category's resampled mean, for a continuous target.

    The pseudo-row is drawn anew for each resample, from a normal with the mean and variance of all rows.
    """
    spread = np.sqrt(target.squares / target.count)
    codes = codes.astype(np.intp)
    means = np.empty((resamples, size), np.float32)
    centred = target.values - target.base
    for mean in means:
        weights = rng.standard_exponential(len(codes)) if target.weights is None else rng.standard_gamma(target.weights)
        pseudo = rng.standard_exponential(size)
        total = np.bincount(codes, weights * centred, size) + pseudo * rng.normal(0, spread, size)
        mean[:] = total / (np.bincount(codes, weights, size) + pseudo)
    lower, upper = np.quantile(means, [TAIL, 1 - TAIL], axis=0).astype(np.float64) + target.base
    return lower, upper
