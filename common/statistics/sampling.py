"""Undoing the down-sampling of good loans.

Good loans are weighted up by the share kept, which restores the rates. All rows are then weighted down by
one factor, so that a category counts for as much as its sampled rows can tell, and no more.
"""

from dataclasses import dataclass

import numpy as np

from fedenc.common.arrays import Floats
from fedenc.common.statistics.tally import Tally


@dataclass(frozen=True)
class Sampling:
    """A sample that has every default, and a random share of the good loans."""

    goods_kept: float
    sample_rate: float

    @property
    def base(self) -> float:
        """The default rate before sampling."""
        return self.sample_rate * self.goods_kept / (1 - self.sample_rate * (1 - self.goods_kept))

    def weights(self, labels: Floats) -> Floats:
        return self._default_weight / np.where(labels, 1, self.goods_kept)

    def restore(self, sampled: Tally) -> Tally:
        """The tally under `weights`. Noise that takes defaults out of range is kept, so that it averages out."""
        if self.goods_kept == 1:
            return sampled
        defaults = np.clip(sampled.total, 0, sampled.count)
        rows = defaults + (sampled.count - defaults) / self.goods_kept
        return Tally(self._default_weight * rows, self._default_weight * defaults + (sampled.total - defaults))

    @property
    def _default_weight(self) -> float:
        return (1 - self.sample_rate) / (1 - self.base)
