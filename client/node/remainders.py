"""A parent's terms are its released children's, plus those of its other loans if they pass the thresholds themselves.

So a parent less its children is either nothing, or a *remainder* that could have been released as a category.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedenc.client.node.blinding import Selection
from fedenc.common.arrays import Flags, Floats, Ints, gather
from fedenc.common.protocol.levels import Level
from fedenc.common.protocol.messages import by_column
from fedenc.common.statistics.tally import Tally
from fedenc.common.tables.categories import find


@dataclass(frozen=True)
class Parts:
    """For each selected category, the loans that its own terms stand for. No loan is in two of a family's."""

    tally: Tally
    noises: Floats
    """How many noised figures each was worked out from."""


@dataclass(frozen=True)
class Families:
    cells: Selection
    levels: Mapping[str, Level]

    def unreleased_rows(self) -> Floats:
        """For each selected category of each level, the fewest rows that its remainder can have.

        A parent's cell and its children's are refreshed at different times, so the rows are counted both ways: as the
        parent less all that may be sent beneath it, which is what would leave, and as the children that are not sent.
        """
        columns, rows = self.cells.book.columns, [np.zeros(0)]
        most = {name: cells.tally.count * self._held(name) for name, cells in columns.items()}
        for name, level in self.levels.items():
            below = self._summed(name, most[level.finer])
            unsent = self._summed(name, columns[level.finer].tally.count * ~self._held(level.finer))
            rows.append(gather(np.clip(columns[name].tally.count - below, 0, unsent), self.cells.at[name]))
            most[name] = np.maximum(most[name], below)
        return np.concatenate(rows)

    def parts(self, allowed: Flags) -> Parts:
        """`allowed` says of each of those whether its remainder may be sent."""
        passed = dict(zip(self.levels, by_column(allowed, [self.cells.tokens[n] for n in self.levels]), strict=False))
        book, own, covered = self.cells.book, {}, dict[str, Floats]()
        for name in [*(name for name in book.columns if name not in self.levels), *self.levels]:
            counted = book.columns[name].counted(book.sampling)
            whole = np.column_stack([counted.count, counted.total, np.ones(len(counted.count))])
            level, sent = self.levels.get(name), self._held(name, passed.get(name))[:, None]
            below = self._summed(name, covered[level.finer]) if level else np.zeros_like(whole)
            rest = whole + below * [-1, -1, 1]
            own[name], covered[name] = rest * sent * (rest[:, :1] > 1e-9), np.where(sent, whole, below)
        count, total, noises = np.concatenate([gather(own[name], at) for name, at in self.cells.at.items()]).T
        return Parts(Tally(count, total), noises)

    def with_children(self, terms: Ints) -> Ints:
        total = dict(zip(self.cells.at, by_column(terms.copy(), list(self.cells.tokens.values())), strict=True))
        for name, level in self.levels.items():
            at, below = self.cells.at[level.finer], np.zeros((len(self._parents[name]), 2), np.int64)
            below[at[at >= 0]] = total[level.finer][at >= 0]
            total[name] += gather(self._summed(name, below), self.cells.at[name])
        return np.concatenate(list(total.values()))

    @cached_property
    def _parents(self) -> dict[str, Ints]:
        columns, found = self.cells.book.columns, {}
        for name, level in self.levels.items():
            parents = level.step.apply(columns[level.finer].names)
            found[name] = find(parents.names, columns[name].names)[parents.codes]
        return found

    def _summed(self, name: str, children: np.ndarray) -> np.ndarray:
        # The last place takes the children whose parent has no noised cell yet.
        sums = np.zeros((len(self.cells.book.columns[name].names) + 1, *children.shape[1:]), children.dtype)
        np.add.at(sums, self._parents[name], children)
        return sums[:-1]

    def _held(self, name: str, among: Flags | None = None) -> Flags:
        at = self.cells.at[name] if among is None else self.cells.at[name][among]
        held = np.zeros(len(self.cells.book.columns[name].names), bool)
        held[at[at >= 0]] = True
        return held
