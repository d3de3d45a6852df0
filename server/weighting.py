"""Inverse-variance weighting. It needs only two sums, which is why it can be done under masks."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from fedenc.common.arrays import Floats, ratio
from fedenc.common.statistics.effects import Z95


@dataclass(frozen=True)
class Estimate:
    """Values and their variances; NaN where there is no weight."""

    value: Floats
    variance: Floats

    @property
    def margin(self) -> Floats:
        return Z95 * np.sqrt(self.variance)


@dataclass(frozen=True)
class Heterogeneity:
    q: Floats
    """Cochran's Q."""
    tau2: Floats
    """The variance between banks, by DerSimonian and Laird's method, never below zero."""


def weighted_mean(weight: Floats, weighted: Floats, variance_per_weight: float = 1.0) -> Estimate:
    """The estimate from `sum(w)` and `sum(w * x)`."""
    return Estimate(ratio(weighted, weight, np.nan), ratio(np.asarray(variance_per_weight), weight, np.nan))


def fixed_effect(values: Floats, weights: Floats) -> Estimate:
    """Combine along the last axis. `weights` are inverse variances; zero leaves a value out."""
    return weighted_mean(weights.sum(axis=-1), (weights * values).sum(axis=-1))


def heterogeneity(values: Floats, weights: Floats) -> Heterogeneity:
    q = (weights * (values - fixed_effect(values, weights).value[..., None]) ** 2).sum(axis=-1)
    total = weights.sum(axis=-1)
    scale = (weights * (total[..., None] - weights)).sum(axis=-1) / total
    return Heterogeneity(q, np.maximum(ratio(q - ((weights > 0).sum(axis=-1) - 1), scale), 0))


def random_effects(values: Floats, weights: Floats) -> Estimate:
    """Combine along the last axis, adding the variance between banks to each bank's own."""
    return fixed_effect(values, weights / (1 + weights * heterogeneity(values, weights).tau2[..., None]))


def smooth(effects: Estimate) -> Floats:
    """Shrink a column's effects toward zero, by a variance between categories fitted to them all."""
    known = np.isfinite(effects.value)
    # Sorted, so that the sum does not depend on the order of the tokens, which is random.
    order = np.lexsort((effects.value[known], effects.variance[known]))
    squares, variances = effects.value[known][order] ** 2, effects.variance[known][order]

    def deviance(log_between: float) -> float:
        total = variances + np.exp(log_between)
        return float((np.log(total) + squares / total).sum())

    between = np.exp(minimize_scalar(deviance, bounds=(-12, 6), method="bounded", options={"xatol": 1e-3}).x)
    return np.where(known, effects.value * between / (between + effects.variance), 0.0)
