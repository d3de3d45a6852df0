"""Label noise, and the rule for when it is drawn again.

Two releases can be subtracted. If a cell's figures moved with every loan, the difference would show single
defaults, and fresh noise on unchanged figures would average away. So a cell keeps its noised figures and its
random draws until its size has moved by `REFRESH_ROWS`; a changed label alone never refreshes it.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fedenc.client.node.book import Book, Cells
from fedenc.common.arrays import Floats, Ints, gather
from fedenc.common.protocol.keystream import Keystream
from fedenc.common.statistics.tally import Tally, half_row_rate
from fedenc.common.tables.categories import MISSING, TEXT, find

REFRESH_ROWS = 10


@dataclass(frozen=True)
class NoisedCells:
    names: pa.Array
    tally: Tally
    """Exact rows, and defaults with noise: they can be negative, or exceed the rows."""
    draws: Floats
    """Per cell, three uniform numbers: for its weight's factor, and for rounding its two terms."""


@dataclass(frozen=True)
class NoisedBook:
    """The only figures from which anything that leaves the bank is computed."""

    whole: NoisedCells
    columns: dict[str, NoisedCells]
    variance: float
    """Of the noise."""

    @property
    def base(self) -> float:
        return half_row_rate(self.whole.tally.count[0], self.whole.tally.total[0])


def add_noise(book: Book, epsilon: float, stream: Keystream, earlier: NoisedBook | None = None) -> NoisedBook:
    """Noise the book's defaults, reusing `earlier` figures for cells that have barely changed."""
    whole = Cells(pa.array([MISSING], TEXT), book.whole)
    return NoisedBook(
        _noised(whole, epsilon, stream, earlier.whole if earlier else None),
        {
            name: _noised(cells, epsilon, stream, earlier.columns.get(name) if earlier else None)
            for name, cells in book.columns.items()
        },
        variance=2 * np.exp(-epsilon) / np.expm1(-epsilon) ** 2,
    )


def geometric_noise(size: int, epsilon: float, stream: Keystream) -> Floats:
    """Whole numbers `k` with probability proportional to `exp(-epsilon * |k|)`."""
    up, down = np.floor(-np.log(stream.uniform(2 * size)) / epsilon).reshape(2, size)
    noise: Floats = up - down
    return noise


def _noised(cells: Cells, epsilon: float, stream: Keystream, earlier: NoisedCells | None) -> NoisedCells:
    size = len(cells.names)
    noised = Tally(cells.tally.count, cells.tally.total + geometric_noise(size, epsilon, stream))
    fresh = NoisedCells(cells.names, noised, stream.uniform(3 * size).reshape(size, 3))
    if earlier is None:
        return fresh
    # A category that is new, or gone, has no rows on one side, and follows the same rule.
    refreshed = abs(fresh.tally.count - gather(earlier.tally.count, find(fresh.names, earlier.names)))
    kept = abs(earlier.tally.count - gather(fresh.tally.count, find(earlier.names, fresh.names)))
    return _joined(earlier, np.flatnonzero(kept < REFRESH_ROWS), fresh, np.flatnonzero(refreshed >= REFRESH_ROWS))


def _joined(first: NoisedCells, from_first: Ints, second: NoisedCells, from_second: Ints) -> NoisedCells:
    def both(one: Floats, other: Floats) -> Floats:
        return np.concatenate([one[from_first], other[from_second]])

    return NoisedCells(
        pa.concat_arrays([first.names.take(from_first), second.names.take(from_second)]),
        Tally(both(first.tally.count, second.tally.count), both(first.tally.total, second.tally.total)),
        both(first.draws, second.draws),
    )
