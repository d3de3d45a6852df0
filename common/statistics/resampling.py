"""The uncertainty of a difference in AUC or KS between predictions for the same loans."""

from collections.abc import Sequence

import numpy as np

from fedenc.common.arrays import Floats
from fedenc.common.statistics.metrics import ranked_auc_and_ks

RESAMPLES = 200
_MOST_RANKS = 5000


def resampled_scores(predictions: Sequence[Floats], labels: Floats, rng: np.random.Generator) -> Floats:
    """By resample, prediction, and AUC or KS. The first is the loans as they are; the rest weight them at random."""
    ranks = [np.unique(predicted, return_inverse=True)[1] for predicted in predictions]
    bad, scores = labels > 0, np.empty((RESAMPLES + 1, len(predictions), 2))
    for i in range(RESAMPLES + 1):
        if i < 2:
            # Resamples need only the spread, which a few thousand ranks give.
            ranks = [rank * min(_MOST_RANKS, rank.max() + 1) // (rank.max() + 1) if i else rank for rank in ranks]
            apart = [(rank[bad], rank[~bad], rank.max() + 1) for rank in ranks]
        weights = [rng.standard_exponential(rows.sum()) if i else None for rows in (bad, ~bad)]
        for j, (bads, goods, size) in enumerate(apart):
            scores[i, j] = ranked_auc_and_ks(np.bincount(bads, weights[0], size), np.bincount(goods, weights[1], size))
    return scores


def with_interval(resampled: Floats) -> dict[str, float]:
    """The figure, and 1.96 of the resamples' standard deviations either side of it."""
    value, margin = float(resampled[0]), 1.96 * float(resampled[1:].std(ddof=1))
    return {"difference": value, "lower": value - margin, "upper": value + margin}
