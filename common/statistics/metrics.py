"""How well predicted default rates fit. Each takes cells: rows that share a prediction, tallied together."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlog1py, xlogy

from fedenc.common.arrays import Floats, Ints
from fedenc.common.statistics.tally import Tally


def log_loss(predicted: Floats, actual: Tally) -> float:
    loss = xlogy(actual.total, predicted) + xlog1py(actual.count - actual.total, -predicted)
    return float(-loss.sum() / actual.count.sum())


def auc_and_ks(predicted: Floats, actual: Tally) -> tuple[float, float]:
    """The area under the ROC curve and the Kolmogorov-Smirnov statistic; NaN if there is one class."""
    _, rank = np.unique(predicted, return_inverse=True)
    return ranked_auc_and_ks(np.bincount(rank, actual.total), np.bincount(rank, actual.count - actual.total))


def ranked_auc_and_ks(bad: NDArray[Any], good: NDArray[Any]) -> tuple[float, float]:
    """From the bad and the good loans at each prediction, the lowest first."""
    if not bad.any() or not good.any():
        return np.nan, np.nan
    bad, good = bad / bad.sum(), good / good.sum()
    return float((bad * (good.cumsum() - good / 2)).sum()), float(abs(good.cumsum() - bad.cumsum()).max())


def auc_within(predicted: Floats, actual: Tally, groups: Ints) -> float:
    """The AUC over pairs of rows from one group, such as a vintage."""
    parts = [(predicted[rows], actual.take(rows)) for rows in (np.flatnonzero(groups == g) for g in np.unique(groups))]
    pairs = np.array([cells.total.sum() * (cells.count - cells.total).sum() for _, cells in parts])
    aucs = np.nan_to_num([auc_and_ks(*part)[0] for part in parts])
    return float(pairs @ aucs / pairs.sum()) if pairs.any() else np.nan


def row_by_row(labels: Floats) -> Tally:
    return Tally(np.ones(len(labels)), labels)
