"""Bootstrap intervals for a category's rate or mean.

This is the Bayesian bootstrap (Rubin, 1981): each resample gives every row an exponential weight. The
smoothing's pseudo-rows are resampled with the real ones, so a small category gets a wide interval, not a
narrow one around the base rate.
"""

import numpy as np
from scipy.special import betaincinv

from fedenc.common.arrays import Floats, Ints
from fedenc.common.statistics.tally import Tally, Target

TAIL = 0.025
_HALF_ROW = 0.5


def rate_interval(own: Tally, pseudo: Tally | None = None) -> tuple[Floats, Floats]:
    """The 2.5% and 97.5% points of the resampled rate.

    Over binary rows the resampled rate has a beta distribution, so the limits are exact and need no loop.
    There is at least half a pseudo-row of each class, so no interval has zero width.
    """
    bad = own.total + (_HALF_ROW if pseudo is None else np.maximum(pseudo.total, _HALF_ROW))
    good = own.count - own.total
    good = good + (_HALF_ROW if pseudo is None else np.maximum(pseudo.count - pseudo.total, _HALF_ROW))
    # Small categories share few distinct figures, and the inverse is slow.
    shapes, back = np.unique(bad + 1j * good, return_inverse=True)
    return betaincinv(shapes.real, shapes.imag, TAIL)[back], betaincinv(shapes.real, shapes.imag, 1 - TAIL)[back]


def mean_interval(
    codes: Ints, size: int, target: Target, pseudo_rows: float, resamples: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The 2.5% and 97.5% points of each category's resampled mean, for a continuous target.

    The pseudo-rows, at least one, are drawn from a normal with the mean and variance of all rows.
    """
    pseudo_rows = max(pseudo_rows, 2 * _HALF_ROW)
    spread = np.sqrt(target.squares / target.count / (pseudo_rows + 1))
    codes = codes.astype(np.intp)
    means = np.empty((resamples, size), np.float32)
    centred = target.values - target.base
    for mean in means:
        weights = (
            rng.standard_exponential(len(codes)) if target.weights is None else rng.standard_gamma(target.weights)
        )
        pseudo = rng.standard_gamma(pseudo_rows, size)
        total = np.bincount(codes, weights * centred, size) + pseudo * rng.normal(0, spread, size)
        mean[:] = total / (np.bincount(codes, weights, size) + pseudo)
    lower, upper = np.quantile(means, [TAIL, 1 - TAIL], axis=0).astype(np.float64) + target.base
    return lower, upper
