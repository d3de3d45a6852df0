"""The plain protocol, as a baseline: each bank sends every category's value and interval in the clear.

Do not deploy it. The three numbers lie on a lattice that gives the bank's count and defaults away, and a
bank that saw no default has an interval of no width, and so all the weight.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.stats import binom

from fedenc.client.encoders.bootstrap import TAIL
from fedenc.client.node.book import Book
from fedenc.common.arrays import Floats
from fedenc.common.statistics.tally import Tally
from fedenc.common.tables.categories import find
from fedenc.server.published import combine_rows

_ALMOST_NO_WIDTH = 1e-9


def plain_message(own: Tally, base: float) -> Floats:
    """Value, lower and upper: the smoothed rate, and the limits of the ordinary bootstrap."""
    cells, back = np.unique(own.count + 1j * own.total, return_inverse=True)
    limits = np.asarray(binom.ppf([[TAIL], [1 - TAIL]], cells.real, cells.imag / cells.real))[:, back]
    pseudo_rows = np.maximum(5, 0.1 * own.count)
    message: Floats = (np.vstack([own.total, limits]) + pseudo_rows * base) / (own.count + pseudo_rows)
    return message


def solve_lattice(messages: Floats, base: float, most: int = 100) -> Floats:
    """For each message, the fewest rows up to `most` that could have sent it, and their defaults; or -1."""
    solved = np.full((messages.shape[1], 2), -1.0)
    for rows in range(most, 0, -1):
        pseudo_rows = max(5, 0.1 * rows)
        sums = messages * (rows + pseudo_rows) - pseudo_rows * base
        fits = ((abs(sums - sums.round()) < 1e-6) & (sums > -0.5)).all(axis=0)
        solved[fits] = np.column_stack([np.full(fits.sum(), rows), sums[0, fits].round()])
    return solved


def plain_encodings(books: Sequence[Book], column: str, min_banks: int) -> tuple[pa.Array, Floats]:
    """Every category that any bank holds, and its joint value."""
    names = pc.unique(pa.chunked_array([book.columns[column].names for book in books]))
    messages = np.full((3, len(names), len(books)), np.nan)
    for i, book in enumerate(books):
        messages[:, find(book.columns[column].names, names), i] = plain_message(book.columns[column].tally, book.base)
    values, lowers, uppers = messages
    table, _ = combine_rows(values, lowers, uppers + _ALMOST_NO_WIDTH, min_banks)
    return names, table["value"].to_numpy()
