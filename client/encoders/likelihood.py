"""Fitting a column's smoothing by marginal likelihood."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import digamma, entr, gammaln

from fedenc.client.encoders.blend import Others, Population
from fedenc.common.arrays import Floats
from fedenc.common.statistics.effects import rate_of
from fedenc.common.statistics.tally import Tally, Target

# A weak normal prior on the typical effect and the three log variances. It decides only where the data
# cannot, such as with two categories or with one row in each, and keeps a variance from collapsing there.
# It is widest for the others' deviation, which is large if another bank's labels are broken.
# The last parameter is the inheritance, which only a column with a parent has.
_PRIOR_MEAN = np.array([0, *np.log([0.05, 0.005, 0.005]), 0.8])
_PRIOR_SPREAD = np.array([0.2, 2, 3, 2, 0.4])
_LOG_BOUNDS = (-14.0, 8.0)
_LOG_WILD = np.log(0.7)
# The search takes the typical effect in tenths, which makes its scale like that of the log variances.
_UNITS = np.array([0.1, 1, 1, 1, 0.25])
_START = np.array([0, *np.log([0.15, 0.01, 0.01]), 3.2])

# Four parameters gain next to nothing from more distinct categories than this, so more are sampled.
_MOST_CELLS = 1500


def fit_population(own: Tally, others: Others, base: float) -> Population:
    """The population under which the others' effects (normal) and own rows (beta-binomial) are likeliest."""
    size = 4 if others.inherited is None else 5
    if not len(own.count):
        return _population((_PRIOR_MEAN / _UNITS)[:size])
    (count, total, *known), times = _representatives(own, others, base)
    arguments = (Tally(count, total), Others(*known), times, base)
    bounds = [(-10.0, 10.0), *[_LOG_BOUNDS] * 3, (0.0, 6.0)][:size]
    # The cost is about the labels' entropy, and `ftol` is relative to it. A hundredth of a nat is close enough.
    close = 0.01 / (1 + float((times * count).sum() * (entr(base) + entr(1 - base))))

    def search(start: Floats) -> tuple[float, list[float]]:
        # Whatever stops the search, the point that it returns is the best it saw.
        result = minimize(
            _cost, start[:size], arguments, "L-BFGS-B", jac=True, bounds=bounds, options={"gtol": 0.1, "ftol": close}
        )
        return float(result.fun), result.x.tolist()

    best = search(_START)
    # Wildly varying effects from the others have two explanations, and the likelihood a peak for each:
    # the categories do differ that much, or some bank's labels are broken.
    if others.weight.any() and (log_between := best[1][1]) > _LOG_WILD:
        best = min(best, search(np.array([0, _START[1], log_between, *_START[3:]])))
    return _population(np.array(best[1]))


def fit_strength(own: Tally, target: Target, inherited: Floats | None = None) -> float:
    """For a continuous target, the pseudo-rows: the variance within categories over that between them."""
    seen = own.count > 0
    counts, groups, times = np.unique(own.count[seen], return_inverse=True, return_counts=True)
    excess = own.total - own.count * target.base
    between = np.bincount(groups, excess[seen] ** 2) / counts
    within = max(target.squares - between.sum(), 1e-12 * target.squares, 1e-300)
    if inherited is not None:
        between = np.bincount(groups, (excess - own.count * inherited)[seen] ** 2) / counts

    def cost(log_ratio: float) -> float:
        inflation = 1 + counts * np.exp(log_ratio)
        deviance = target.count * np.log(within + (between / inflation).sum()) + times @ np.log(inflation)
        return float(deviance + ((log_ratio - _PRIOR_MEAN[1]) / _PRIOR_SPREAD[1]) ** 2)

    return float(np.exp(-minimize_scalar(cost, bounds=_LOG_BOUNDS, method="bounded").x))


def _population(point: Floats) -> Population:
    return Population(float(point[0] * _UNITS[0]), *np.exp(point[1:4]).tolist(), *(point[4:] * _UNITS[4]).tolist())


def _cost(point: Floats, own: Tally, others: Others, times: Floats, base: float) -> tuple[float, Floats]:
    """Minus the log posterior at a point of the search, and its gradient."""
    population = _population(point)
    precision = population.precision(others)
    between = population.spread(others)
    trust = between * precision
    remaining = population.remaining(others, trust)
    scale = base * (1 - base)
    expected, departure = population.expected(others, trust), others.effect - population.centre(others)
    mean, strength = rate_of(expected, base), 1 / (remaining * scale)

    pseudo = np.stack([strength * mean, strength * (1 - mean), strength])
    rows = np.stack([own.total, own.count - own.total, own.count])
    some = rows > 0
    rising, slopes = np.zeros_like(rows), np.zeros_like(rows)
    before = pseudo[some]
    after = before + rows[some]
    rising[some], slopes[some] = gammaln(after) - gammaln(before), digamma(after) - digamma(before)
    surprise = departure**2 * precision
    likelihood = rising[0] + rising[1] - rising[2] + (np.log(np.where(precision > 0, precision, 1)) - surprise) / 2

    unclipped = mean == base + scale * expected
    by_expected = strength * (slopes[0] - slopes[1]) * scale * unclipped
    by_remaining = -strength / remaining * (mean * slopes[0] + (1 - mean) * slopes[1] - slopes[2])
    by_trust = by_expected * departure - between * by_remaining
    by_others = precision * ((surprise - 1) / 2 - by_trust * trust)
    by_between = by_others + by_trust * precision + by_remaining * (1 - trust)
    by_typical = by_expected * (1 - trust) + departure * precision
    by_inheritance = []
    if others.inherited is not None and others.doubt is not None:
        by_inheritance = [by_typical * others.inherited + by_between * 2 * population.inheritance * others.doubt]
    gradient = (np.stack([by_typical, by_between, by_others, by_remaining, *by_inheritance]) * times).sum(axis=1)
    gradient[1:4] *= np.exp(point[1:4])

    units, prior, spread = (figures[: len(point)] for figures in (_UNITS, _PRIOR_MEAN, _PRIOR_SPREAD))
    distance = (point * units - prior) / spread
    return float((distance**2).sum() / 2 - (times * likelihood).sum()), (distance / spread - gradient) * units


def _representatives(own: Tally, others: Others, base: float) -> tuple[Floats, Floats]:
    """Distinct categories' figures, and how many categories each stands for.

    They are sorted first, so the fit does not depend on the order of rows or tokens.
    """
    inherited = [figure.round(9) for figure in (others.inherited, others.doubt) if figure is not None]
    figures = np.stack([own.count, own.total, others.effect, others.weight, *inherited])
    figures = figures[:, np.lexsort(figures[::-1] if others.weight.any() or inherited else figures[1::-1])]
    starts = np.flatnonzero(np.append(True, (figures[:, 1:] != figures[:, :-1]).any(axis=0)))
    figures, times = figures[:, starts], np.diff(starts, append=figures.shape[1]).astype(np.float64)
    if len(times) <= _MOST_CELLS:
        return figures, times
    # A systematic sample, in which a category's chance grows with what it says about the variances.
    size = np.sqrt(figures[0] * base * (1 - base) + figures[3] + 0.01) * times
    chance = np.minimum(_MOST_CELLS * size / size.sum(), 1)
    drawn = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
    return figures[:, drawn], (times / chance)[drawn]
