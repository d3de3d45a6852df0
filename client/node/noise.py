"""Label noise, and the rule for when it is drawn again.

Two releases can be subtracted. If a cell's figures moved with every loan, the difference would show single
defaults, and fresh noise on unchanged figures would average away. So a cell keeps its noised figures and its
random draws until half as many loans as it had have entered or left it, within `REFRESH_ROWS`. A changed label alone
never refreshes it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fedenc.client.node.book import Book, Cells, with_exposure
from fedenc.common.arrays import Floats, Ints, gather
from fedenc.common.protocol.keystream import Keystream
from fedenc.common.protocol.levels import Level
from fedenc.common.statistics.sampling import Sampling
from fedenc.common.statistics.tally import Tally, half_row_rate
from fedenc.common.tables.categories import find

REFRESH_ROWS = (10, 50)


@dataclass(frozen=True)
class NoisedCells(Cells):
    """Exact rows, and defaults with noise: they can be negative, or exceed the rows."""

    draws: Floats
    """Per cell, three uniform numbers: for its weight's factor, and for rounding its two terms."""
    fresh: int
    """How many cells got new noise. The others are as they were last sent."""


@dataclass(frozen=True)
class NoisedBook:
    """The only figures from which anything that leaves the bank is computed."""

    whole: NoisedCells
    columns: dict[str, NoisedCells]
    epsilon: float
    goods_kept: float

    @property
    def variance(self) -> float:
        """Of the noise."""
        return float(2 * np.exp(-self.epsilon) / np.expm1(-self.epsilon) ** 2)

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.goods_kept, half_row_rate(self.whole.tally.count[0], self.whole.tally.total[0]))

    @property
    def base(self) -> float:
        return self.sampling.base

    @property
    def cost(self) -> float:
        """The most epsilon that the new noise can have spent on one loan's label, which is in one cell per column."""
        drawn = [cells for cells in (self.whole, *self.columns.values()) if cells.fresh]
        return self.epsilon * (len(drawn) + any(cells.exposure for cells in drawn))


def add_noise(
    book: Book,
    epsilon: float,
    stream: Keystream,
    earlier: NoisedBook | None = None,
    levels: Mapping[str, Level] | None = None,
) -> NoisedBook:
    """Noise the book's defaults, reusing `earlier` figures for cells that have barely changed."""
    whole = _noised(book.whole, epsilon, stream, earlier.whole if earlier else None)
    noised, exact = NoisedBook(whole, {}, epsilon, book.sampling.goods_kept), book.columns
    if dated := book.vintages:
        # A cell's exposure leaves the bank within its terms, so it must come from noised figures too.
        totals = Tally(
            dated.totals.count, dated.totals.total + geometric_noise(len(dated.totals.count), epsilon, stream)
        )
        exact = with_exposure(exact, dated, totals, noised.sampling.sample_rate)
    exact = dict(exact)
    for name, level in (levels or {}).items():
        exact[name] = exact.get(name) or exact[level.finer].grouped(level.step)
    before = earlier.columns if earlier else {}
    return replace(noised, columns={name: _noised(c, epsilon, stream, before.get(name)) for name, c in exact.items()})


def with_new_draws(book: NoisedBook, stream: Keystream) -> NoisedBook:
    """The same noised figures under new weight factors, which spends no epsilon."""
    columns = {name: replace(cells, draws=_draws(len(cells.names), stream)) for name, cells in book.columns.items()}
    return replace(book, columns=columns)


def geometric_noise(size: int, epsilon: float, stream: Keystream) -> Floats:
    """Whole numbers `k` with probability proportional to `exp(-epsilon * |k|)`."""
    up, down = np.floor(-np.log(stream.uniform(2 * size)) / epsilon).reshape(2, size)
    noise: Floats = up - down
    return noise


def _draws(size: int, stream: Keystream) -> Floats:
    return stream.uniform(3 * size).reshape(size, 3)


def _noised(cells: Cells, epsilon: float, stream: Keystream, earlier: NoisedCells | None) -> NoisedCells:
    size = len(cells.names)
    noised = Tally(cells.tally.count, cells.tally.total + geometric_noise(size, epsilon, stream))
    fresh = NoisedCells(cells.names, noised, cells.members, _draws(size, stream), size, exposure=cells.exposure)
    if earlier is None:
        return fresh
    was = gather(earlier.tally.count, find(fresh.names, earlier.names))
    kept = np.flatnonzero(_moved(earlier, fresh) < _needed(earlier.tally.count))
    return _joined(earlier, kept, fresh, np.flatnonzero(_moved(fresh, earlier) >= _needed(was)))


def _needed(rows: Floats) -> Floats:
    """The fewer loans a refresh adds, the more it says of each. A large cell loses little by waiting for more."""
    return np.clip(rows / 2, *REFRESH_ROWS)


def _moved(cells: Cells, other: Cells) -> Floats:
    """For each cell, the loans that have entered or left. A cell that `other` lacks is empty there.

    Two loans that flip the same bit hide each other, so beyond the fewest that refresh a cell, their number is
    estimated from the bits that differ.
    """
    at = find(cells.names, other.names)
    flipped = np.bitwise_count(cells.members ^ gather(other.members, at)).astype(np.float64)
    estimate = -32 * np.log1p(-np.minimum(flipped, 31) / 32)
    # Loans that had no IDs on one side have not moved for that.
    comparable = cells.members.any() and other.members.any()
    moved: Floats = np.maximum(
        abs(cells.tally.count - gather(other.tally.count, at)),
        np.where(flipped < REFRESH_ROWS[0], flipped, estimate) * comparable,
    )
    return moved


def _joined(kept: NoisedCells, from_kept: Ints, fresh: NoisedCells, from_fresh: Ints) -> NoisedCells:
    def both(one: NDArray[Any], other: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([one[from_kept], other[from_fresh]])

    def tallies(one: Tally, other: Tally) -> Tally:
        return Tally(both(one.count, other.count), both(one.total, other.total))

    # Cells that were noised before the bank named its loan ID start to count from here.
    members = kept.members if kept.members.any() else gather(fresh.members, find(kept.names, fresh.names))
    return NoisedCells(
        pa.concat_arrays([kept.names.take(from_kept), fresh.names.take(from_fresh)]),
        tallies(kept.tally, fresh.tally),
        both(members, fresh.members) * fresh.members.any(),
        both(kept.draws, fresh.draws),
        len(from_fresh),
        exposure=kept.exposure and fresh.exposure and tallies(kept.exposure, fresh.exposure),
    )
