"""The tally: rows and target total per category. Every target statistic is a function of it."""

from dataclasses import dataclass

import numpy as np

from fedenc.common.arrays import Flags, Floats, Ints, gather


@dataclass(frozen=True)
class Target:
    """Each row's target and, if rows count unequally, its weight."""

    values: Floats
    binary: bool
    weights: Floats | None
    weighted: Floats
    count: float
    base: float
    """The mean. A binary target of one class gets half a row of each, so it is never 0 or 1."""
    squares: float
    """The sum of squared distances from the mean."""
    defaulted: Ints | None = None
    """For unweighted labels, the rows that are 1: they are few, so counting them beats summing all."""

    @classmethod
    def of(cls, values: Floats, binary: bool, weights: Floats | None = None, base: float | None = None) -> "Target":
        """`base` stands in for the mean if there are no rows."""
        if not len(values):
            return cls(values, binary, None, values, 0.0, 0.5 if base is None else base, 0.0)
        weighted = values if weights is None else values * weights
        count = float(len(values) if weights is None else weights.sum())
        total = float(weighted.sum())
        mean = total / count
        if binary:
            base = base_rate(count, total)
            defaulted = np.flatnonzero(values) if weights is None else None
            return cls(values, binary, weights, weighted, count, base, total * (1 - mean), defaulted)
        squares = count * float(np.average((values - mean) ** 2, weights=weights))
        return cls(values, binary, weights, weighted, count, mean, squares)


@dataclass(frozen=True)
class Tally:
    """Rows (`count`) and the sum of their targets (`total`), with categories on the first axis."""

    count: Floats
    total: Floats

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.count + other.count, self.total + other.total)

    def without(self, part: "Tally", binary: bool) -> "Tally":
        """Less some of its rows. What rounding leaves of nothing is nothing."""
        count, total = self.count - part.count, self.total - part.total
        return Tally(count, np.clip(total, 0, abs(count)) if binary else total).where(count > 1e-9)

    def where(self, kept: Flags) -> "Tally":
        """With the other categories empty."""
        return Tally(self.count * kept, self.total * kept)

    def grouped(self, groups: Ints, size: int) -> "Tally":
        return Tally(*(np.bincount(groups, figure, size).astype(np.float64) for figure in (self.count, self.total)))

    def take(self, at: Ints) -> "Tally":
        """The categories at these positions; -1 gives an empty one."""
        return Tally(gather(self.count, at), gather(self.total, at))


def base_rate(rows: float, defaults: float) -> float:
    """Loans of one class get half a row of each."""
    return float(defaults / rows) if 0 < defaults < rows else half_row_rate(rows, defaults)


def half_row_rate(rows: float, defaults: float) -> float:
    """The rate with half a row of each class added, so never 0 or 1. Noised `defaults` are first put in range."""
    return float((min(max(defaults, 0), rows) + 0.5) / (rows + 1))


def tally(codes: Ints, size: int, target: Target) -> Tally:
    """Tally rows by their code, from 0 to `size` - 1."""
    if target.defaulted is not None:
        count = np.bincount(codes, minlength=size).astype(np.float64)
        return Tally(count, np.bincount(codes[target.defaulted], minlength=size).astype(np.float64))
    codes = codes.astype(np.intp, copy=False)
    count = np.bincount(codes, target.weights, size).astype(np.float64, copy=False)
    return Tally(count, np.bincount(codes, target.weighted, size).astype(np.float64, copy=False))
