"""Encoding-driven bins."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.encoders.transformer import Rules, whole_from
from fedenc.client.scorecard.woe import woe_table
from fedenc.client.scorecard.wrapping import OnEncodings
from fedenc.common.arrays import Floats, Ints, map_columns
from fedenc.common.statistics.tally import Tally, Target, tally
from fedenc.common.statistics.woe import information, woe
from fedenc.common.tables.frames import stacked

_GRID = 1000


@dataclass(frozen=True, eq=False)
class Bins:
    """Ranges of a number, each from one edge up to the next. NaN is in the last bin, by itself."""

    edges: Floats
    tally: Tally
    woe: Floats

    @classmethod
    def of(cls, edges: Floats, values: Floats, label: Target) -> "Bins":
        loans = tally(_place(edges, values), len(edges) + 2, label)
        return cls(edges, loans, woe(loans, label.base))

    def place(self, values: Floats) -> Ints:
        return _place(self.edges, values)

    def table(self) -> pd.DataFrame:
        bads = self.tally.total
        return pd.DataFrame(
            {
                "bin": np.arange(1, len(bads) + 1),
                "lower": [-np.inf, *self.edges, np.nan],
                "upper": [*self.edges, np.inf, np.nan],
                **{"rows": self.tally.count, "bads": bads, "goods": self.tally.count - bads, "woe": self.woe},
                "iv": information(self.tally, self.woe, self.woe),
            }
        )


class BinnedWOEEncoder(OnEncodings):
    """Cluster a column's encodings into a few groups, and replace each category by its group's WOE.

    The groups come from one-dimensional k-means on the rows' log odds ratios. Rows are grouped by their out-of-fold
    encodings, so a group's WOE is not inflated by the labels that put categories in it.

    Parameters
    ----------
    encoder : TargetEncoder, optional
        It is cloned and fitted. Give a joint one, or one with parents.
    bins : int, default=3
        The most groups in a column.
    """

    def __init__(self, encoder: TargetEncoder | None = None, *, bins: int = 3) -> None:
        self.encoder = encoder
        self.bins = bins

    def table(self) -> pd.DataFrame:
        """Each group's range of log odds ratios, its loans, the WOE that `transform` gives it, and its IV."""
        self._require_fitted()
        return stacked({name: bins.table()[:-1] for name, bins in self.bins_.items()})

    def members(self) -> pd.DataFrame:
        """The `bin` and `woe` of each category that the bank holds, a missing value's too."""
        self._require_fitted()
        table = woe_table(self.encoder_)[["column", "category", "rows", "woe"]].assign(bin=0)
        for name, bins in self.bins_.items():
            at = bins.place(table.loc[mine := table["column"] == name, "woe"].to_numpy())
            table.loc[mine, "bin"], table.loc[mine, "woe"] = at + 1, bins.woe[at]
        return table

    def _learn(self, values: Floats, label: Target, grouped: bool) -> None:
        fitted = map_columns(lambda row: Bins.of(_k_means(row, self.bins), row, label), values, values.shape[1])
        self.bins_ = dict(zip(self._encoded, fitted, strict=True))

    def _convert(self, values: Floats) -> Floats:
        def convert(job: tuple[Bins, Any]) -> None:
            job[0].woe.take(job[0].place(job[1]), out=job[1], mode="clip")

        map_columns(convert, zip(self.bins_.values(), values, strict=True), values.shape[1])
        return values

    def _rules(self) -> Rules:
        return {**super()._rules(), "bins": whole_from(self.bins, 2, 50)}


def _place(edges: Floats, values: Floats) -> Ints:
    at = np.isnan(values) * np.int8(len(edges) + 1)
    for edge in edges:
        at += values >= edge
    return at


def _k_means(values: Floats, groups: int) -> Floats:
    """The edges between the groups with the least squared error: exactly, by dynamic programming on a histogram."""
    if np.ptp(values) < 1e-6:
        return np.zeros(0)
    cells = ((values - values.min()) * ((_GRID - 1) / np.ptp(values))).astype(np.intp)
    held = np.flatnonzero(rows := np.bincount(cells))
    rows, sums = (np.append(0, figure[held].cumsum()) for figure in (rows, np.bincount(cells, values)))
    # The error falls by a group's squared sum over its rows.
    spans = rows[None, :] - rows[:, None]
    gain = np.where(spans > 0, (sums[None, :] - sums[:, None]) ** 2 / np.maximum(spans, 1), -np.inf)
    best, starts = gain[0], list[Ints]()
    for _ in range(min(groups, len(held)) - 1):
        options = best[:, None] + gain
        best, starts = options.max(axis=0), [options.argmax(axis=0), *starts]
    cuts = [len(held)]
    for start in starts:
        cuts.insert(0, start[cuts[0]])
    means = np.diff(sums[[0, *cuts]]) / np.diff(rows[[0, *cuts]])
    edges: Floats = (means[1:] + means[:-1]) / 2
    return edges
