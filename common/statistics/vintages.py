"""Measuring categories against the base rates of their loans' own vintages.

Otherwise a category that is common in good years looks safe for that alone. A category's *exposure* is the
information (`count`) and the defaults (`total`) that its loans' vintages lead one to expect of it.
"""

import numpy as np

from fedenc.common.arrays import Floats, Ints
from fedenc.common.statistics.tally import Tally

VINTAGE_ROWS = 100


def vintages_of(months: Ints, loans: Floats | None = None) -> tuple[Ints, int]:
    """The vintage of each loan, or of so many, and their number. It is a month, or as many as make `VINTAGE_ROWS`."""
    if not len(months):
        return months, 1
    months = months - months.min()
    rows, vintage, filled = np.bincount(months, loans), [], 0
    current = 0
    for count, later in zip(rows.tolist(), (rows.sum() - rows.cumsum()).tolist(), strict=True):
        vintage.append(current)
        filled += count
        if filled >= VINTAGE_ROWS and later >= VINTAGE_ROWS:
            current, filled = current + 1, 0
    return np.array(vintage)[months], current + 1


def vintage_means(vintages: Tally, base: float) -> Floats:
    """With one row at the base rate added, so that no rate is 0 or 1."""
    return (vintages.total + base) / (vintages.count + 1)


def per_loan(vintages: Tally, base: float) -> Tally:
    """The exposure of one loan of each vintage. Noise stays in the expected defaults, so that it averages out."""
    rates = vintage_means(Tally(vintages.count, np.clip(vintages.total, 0, vintages.count)), base)
    return Tally(rates * (1 - rates), vintage_means(vintages, base))


def exposure_of(codes: Ints, size: int, vintage: Ints, loan: Tally, loans: Floats | float = 1.0) -> Tally:
    """Per category, from the code and vintage of each loan, or of so many."""
    count, total = (np.bincount(codes, figure[vintage] * loans, size) for figure in (loan.count, loan.total))
    return Tally(count.astype(np.float64), total.astype(np.float64))


def at_base_rate(cells: Tally, exposure: Tally | None, base: float) -> Tally:
    """Rows of one vintage, at `base`, that say as much as `cells` and have as many defaults more than expected."""
    if exposure is None:
        return cells
    rows = exposure.count / (base * (1 - base))
    return Tally(rows, rows * base + cells.total - exposure.total)


def in_range(cells: Tally) -> Tally:
    return Tally(cells.count, np.clip(cells.total, 0, cells.count))
