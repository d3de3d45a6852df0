"""Windows of labels: which were known before a day, and their tallies as the day moves on."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fedenc.common.arrays import Floats, Ints
from fedenc.common.statistics.tally import Tally

Packed = NDArray[np.int64]
"""Rows in the upper 32 bits and defaults in the lower, so that one addition counts both."""


def known_days(days: Ints, delay: int, outcomes: Ints | None) -> Ints:
    """When each label became known: after the delay, and not before its outcome's date."""
    return days + delay if outcomes is None else np.maximum(days + delay, outcomes)


def window_bounds(known: Ints, as_of: Ints, window: int | None) -> tuple[Ints, Ints]:
    """The labels known strictly before each day, and at most `window` days before it. `known` is ascending."""
    end = np.searchsorted(known, as_of)
    return np.zeros_like(end) if window is None else np.searchsorted(known, as_of - window), end


def unpack(packed: Packed) -> Tally:
    return Tally((packed >> 32).astype(np.float64), (packed & 0xFFFFFFFF).astype(np.float64))


def slots_of(sizes: Sequence[int]) -> Ints:
    """Where each column's categories start, in one vector for all columns."""
    return np.cumsum([0, *sizes[:-1]], dtype=np.intp)


def slide(
    codes: Ints, sizes: Sequence[int], labels: Floats, starts: Ints, ends: Ints
) -> Iterator[tuple[Packed, Floats]]:
    """For each window in turn, every column's tally, and the rows of each column's largest category.

    `codes` has a row per column, and its loans in the order in which their labels became known. Each loan is
    added once and taken out once, so the work does not grow with days times categories. The tally is reused.
    """
    slots, state = slots_of(sizes), np.zeros(sum(sizes), np.int64)
    ones = (1 << 32) + labels.astype(np.int64)
    # Searching all of a column is quickest until it is far longer than the rows that a step moves.
    searched = 50_000 + 100 * len(labels) // max(len(ends), 1)
    wide = {i: _Largest(state[slots[i] : slots[i] + size]) for i, size in enumerate(sizes) if size > searched}
    narrow = [(i, state[slots[i] : slots[i] + size]) for i, size in enumerate(sizes) if i not in wide]
    was_start = was_end = 0
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        leaving, entering = slice(was_start, min(start, was_end)), slice(max(start, was_end), end)
        was_start, was_end = start, end
        for i, largest in wide.items():
            largest.before(np.concatenate([codes[i, leaving], codes[i, entering]]))
        for change, rows in ((np.subtract, leaving), (np.add, entering)):
            if rows.stop > rows.start:
                change.at(state, (codes[:, rows] + slots[:, None]).ravel(), np.tile(ones[rows], len(sizes)))
        if wide:
            most = np.empty(len(sizes))
            for i, column in narrow:
                most[i] = column.max() >> 32
            for i, largest in wide.items():
                most[i] = largest.after()
        else:
            most = (np.maximum.reduceat(state, slots) >> 32).astype(np.float64)
        yield state, most


class _Largest:
    """Follows a column's largest count by how many categories have each count."""

    def __init__(self, state: Packed) -> None:
        self._state, self._most = state, 0
        self._categories = np.array([len(state)], np.int64)

    def before(self, moving: Ints) -> None:
        self._moving, self._rows = np.unique(moving), len(moving)
        np.subtract.at(self._categories, self._state[self._moving] >> 32, 1)

    def after(self) -> int:
        counts = self._state[self._moving] >> 32
        highest, lowest = max(self._most, int(counts.max(initial=0))), max(self._most - self._rows, 0)
        if highest >= len(self._categories):
            self._categories = np.pad(self._categories, (0, highest + 1))
        np.add.at(self._categories, counts, 1)
        self._most = lowest + int(np.flatnonzero(self._categories[lowest : highest + 1])[-1])
        return self._most
