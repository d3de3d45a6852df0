"""The scales on which banks with different base rates are compared.

A category's *effect* is `(rate - base) / (base * (1 - base))`: the log odds ratio to first order, but
linear in the defaults, so that it is unbiased for a category of any size and can be summed under masks.
Intervals are compared on a coarse *grid* of log odds ratios.
"""

import numpy as np
from scipy.special import logit, ndtri

from fedenc.common.arrays import Floats, Ints

Z95 = float(ndtri(0.975))

WEIGHT_FACTOR = (0.5, 1.5)
"""Each bank multiplies each weight by a secret factor drawn uniformly from this range."""

VARIANCE_PER_WEIGHT = 1 + (WEIGHT_FACTOR[1] - WEIGHT_FACTOR[0]) ** 2 / 12
"""The variance of a joint effect times its summed weight: the mean square of the factor, 1.08."""

VOTING_WEIGHT = 2.0
"""A bank votes on a category if `rows * base * (1 - base)` reaches this: about two expected defaults."""

GRID_EDGES = np.arange(-8, 9) / 2
GRID_CELLS = len(GRID_EDGES) + 1
GRID_BOUNDS = np.concatenate([[-np.inf], GRID_EDGES, [np.inf]])
"""Cell `i` of the grid runs from `GRID_BOUNDS[i]` to `GRID_BOUNDS[i + 1]`."""


def grid_cell(log_odds: Floats) -> Ints:
    return np.searchsorted(GRID_EDGES, log_odds)


def rate_of(effect: Floats, base: float) -> Floats:
    """The rate with this effect, kept inside (0.05 * base, 1 - 0.05 * (1 - base))."""
    return np.clip(base + base * (1 - base) * effect, 0.05 * base, 1 - 0.05 * (1 - base))


def effect_of(rate: Floats, base: float) -> Floats:
    return (rate - base) / (base * (1 - base))


def log_odds_ratio(rate: Floats, base: float) -> Floats:
    return logit(rate) - float(logit(base))
