"""How far one distribution is from another, and how much two columns say the same."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import chdtrc, kolmogorov, rel_entr

from fedenc.common.arrays import Floats, Ints, ratio
from fedenc.common.statistics.tally import Tally

BLUR = 0.15
"""In log odds."""


def psi(before: Floats, after: Floats) -> float:
    """The population stability index of two sets of counts in the same bins. An empty bin gets half a row."""
    used = (before + after) > 0
    if not (before.any() and after.any()):
        return 0.0
    one, other = (np.maximum(counts[used], 0.5) / counts.sum() for counts in (before, after))
    return float(((other - one) * np.log(other / one)).sum())


def cramers_v(one: Ints, other: Ints) -> float:
    """From two columns' codes, with Bergsma's (2013) correction: unrelated columns have about 0 at any cardinality."""
    rows, margins = len(one), [np.bincount(codes) for codes in (one, other)]
    pairs, times = np.unique(one.astype(np.int64) * len(margins[1]) + other, return_counts=True)
    left, right = np.divmod(pairs, len(margins[1]))
    phi = (times**2 / (margins[0][left] * margins[1][right])).sum() - 1
    free = np.array([np.count_nonzero(margin) - 1 for margin in margins])
    most = (free - free**2 / max(rows - 1, 1)).min()
    return float(np.sqrt(np.clip((phi - free.prod() / (rows - 1)) / most, 0, 1))) if most > 1e-9 else 0.0


def chance_of(one: Tally, other: Tally) -> Floats:
    """For each pair of cells, the chance of rates this far apart if they had one rate: the G-test's p-value."""
    pooled = ratio(one.total + other.total, one.count + other.count)
    deviance = sum(
        rel_entr(side.total, side.count * pooled) + rel_entr(side.count - side.total, side.count * (1 - pooled))
        for side in (one, other)
    )
    return np.asarray(chdtrc(1, np.maximum(2 * deviance, 0)))


@dataclass(frozen=True)
class Shift:
    psi: float
    chance: float
    """The p-value of the Kolmogorov-Smirnov test."""
    before: Floats
    after: Floats
    """The shares in ten bins, the lowest values first, and then the missing ones'."""


def shift(before: Floats, before_rows: Floats, after: Floats, after_rows: Floats) -> Shift:
    """Between two sets of log odds, with NaN for missing, and their rows.

    Encodings are heavily tied, so a large category that crosses a bin's edge by a hair would look like a large shift.
    Each value is therefore spread by `BLUR` first.
    """
    known, grids = np.concatenate([before, after, [0]]), []
    edges = np.arange(np.nanmin(known) - 5 * BLUR, np.nanmax(known) + 5 * BLUR, BLUR / 10)
    for values, rows in ((before, before_rows), (after, after_rows)):
        blank = np.isnan(values)
        spread = gaussian_filter1d(np.histogram(values[~blank], edges, weights=rows[~blank])[0].astype(float), 10)
        grids.append(np.append(spread, rows[blank].sum()))
    bins = np.minimum(10 * ratio(grids[0][:-1].cumsum() - grids[0][:-1] / 2, grids[0][:-1].sum()), 9).astype(int)
    one, other = (np.bincount(np.append(bins, 10), grid).astype(np.float64) for grid in grids)
    distance = abs(ratio(grids[0].cumsum(), one.sum()) - ratio(grids[1].cumsum(), other.sum())).max()
    chance = kolmogorov(distance * np.sqrt(ratio(one.sum() * other.sum(), one.sum() + other.sum())))
    return Shift(psi(one, other), float(chance), ratio(one, one.sum()), ratio(other, other.sum()))
