"""Interval intersection: the region where most banks' intervals overlap (Marzullo's method).

The choice is made from *coverage* alone: how many intervals lie over each cell of a line. A masked run gets
coverage as the sum of the banks' 0/1 vectors on a fixed grid; published intervals get it from `sweep`.
"""

from dataclasses import dataclass

import numpy as np

from fedenc.common.arrays import Flags, Floats, Ints
from fedenc.common.statistics.agreement import Status


@dataclass(frozen=True)
class Intersection:
    """One entry per category."""

    status: Ints
    voters: Ints
    overlap: Ints
    """The most intervals that share a point."""
    first: Ints
    """The first and the last cell in which that many do."""
    last: Ints

    @property
    def found(self) -> Flags:
        found: Flags = (self.status == Status.AGREED) | (self.status == Status.OUTLIERS)
        return found

    def limits(self, bounds: Floats) -> tuple[Floats, Floats]:
        """The region's ends, or NaN, where cell `i` runs from `bounds[..., i]` to `bounds[..., i + 1]`."""
        rows = np.arange(len(self.status))
        bounds = np.broadcast_to(bounds, (len(rows), bounds.shape[-1]))
        lower, upper = bounds[rows, self.first], bounds[rows, self.last + 1]
        return np.where(self.found, lower, np.nan), np.where(self.found, upper, np.nan)


def intersect(coverage: Ints, voters: Ints, min_banks: int) -> Intersection:
    """Find each category's largest overlap, from a row of coverage per category."""
    overlap = coverage.max(axis=1).astype(np.intp)
    peak = coverage == overlap[:, None]
    first, last = _ends(peak)
    one_region = peak.sum(axis=1) == last - first + 1
    majority = one_region & (2 * overlap > voters) & (overlap >= min_banks)
    status = np.select(
        [voters < min_banks, overlap == voters, majority],
        [Status.SPARSE, Status.AGREED, Status.OUTLIERS],
        Status.CONFLICT,
    )
    return Intersection(status, voters, overlap, first, last)


def sweep(lowers: Floats, uppers: Floats) -> tuple[Ints, Floats]:
    """Coverage of the cells between closed intervals' ends, and the cells' bounds.

    There is a row per category and a column per bank, with NaN where the bank has no interval.
    """
    ends = np.hstack([lowers, uppers])
    present = np.isfinite(lowers).astype(np.intp)
    # The sort is stable and lower ends come first, so intervals that only touch share a cell of no width.
    order = np.argsort(ends, axis=1, kind="stable")
    steps = np.take_along_axis(np.hstack([present, -present]), order, axis=1)
    return steps.cumsum(axis=1)[:, :-1], np.take_along_axis(ends, order, axis=1)


def disputed(coverage: Ints) -> tuple[Ints, Ints]:
    """The bounds between which voters differ: where coverage first falls, and where it last rises."""
    steps = np.diff(coverage.astype(np.intp), axis=1, prepend=0, append=0)
    falls, rises = _ends(steps < 0)[0], _ends(steps > 0)[1]
    return np.minimum(falls, rises), np.maximum(falls, rises)


def _ends(marked: Flags) -> tuple[Ints, Ints]:
    return marked.argmax(axis=1), marked.shape[1] - 1 - marked[:, ::-1].argmax(axis=1)
