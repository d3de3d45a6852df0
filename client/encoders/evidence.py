"""The other banks' evidence: a release with this bank's own terms taken out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.blend import Others
from fedenc.common.arrays import Ints, Tokens, gather, positions
from fedenc.common.errors import InputError, listed
from fedenc.common.protocol.tokens import tokens_of
from fedenc.common.tables.categories import find
from fedenc.common.tables.headers import header_key


@dataclass(frozen=True, eq=False)
class ColumnEvidence:
    tokens: Tokens
    """The released categories, ascending."""
    others: Others
    key: bytes = field(repr=False)
    """Turns a name into its token, so that a category only other banks have seen can be looked up."""
    width: int
    held_names: pa.Array
    """The bank's own categories at the time, and their positions in `tokens`, to spare hashing them again."""
    held_at: Ints
    neutral: bool = False
    """Whether the plan sets missing values to neutral."""

    def locate(self, names: pa.Array) -> Ints:
        """Each name's position among the released categories, or -1."""
        if not len(self.tokens):
            return np.full(len(names), -1)
        held = find(names, self.held_names)
        at = gather(self.held_at, held, -1)
        at[held < 0] = positions(tokens_of(names.filter(held < 0), self.key), self.tokens)
        return at


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """What the other banks know of each column. It holds none of this bank's labels.

    It does hold the keys that unblind the release, so it must not reach the consortium's server.
    """

    columns: Mapping[str, ColumnEvidence]
    release: str | None = None

    def check_fits(self, names: Sequence[str], widths: Mapping[str, int]) -> None:
        """Refuse columns that would silently go without their evidence."""
        if not self.columns.keys() & set(names):
            raise InputError(
                f"the evidence is about {listed(self.columns)}, but X has {listed(names)}. "
                "Pass a data frame with the plan's column names."
            )
        absent = {header_key(column): column for column in self.columns if column not in names}
        for name in names:
            if name not in self.columns and (meant := absent.get(header_key(name))):
                raise InputError(f"X has {name!r} where the evidence has {meant!r}. Rename the column.")
            if name in self.columns and widths.get(name, self.columns[name].width) != self.columns[name].width:
                raise InputError(
                    f"column {name!r} must keep the plan's width. Set it there, and take it out of widths."
                )

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"Evidence({', '.join(f'{name}: {len(column.tokens)}' for name, column in self.columns.items())})"


@dataclass(frozen=True, eq=False, repr=False)
class DatedEvidence:
    """Each release's evidence, by the first day on which all its labels were in the past."""

    by_day: Mapping[int, Evidence]

    def before(self, day: int) -> Evidence | None:
        """The latest that may be used on `day`."""
        return self.by_day.get(max((start for start in self.by_day if start <= day), default=day))

    @property
    def latest(self) -> Evidence:
        return self.by_day[max(self.by_day)]

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"DatedEvidence({len(self.by_day)} releases)"
