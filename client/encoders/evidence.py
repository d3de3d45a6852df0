"""The other banks' evidence: a release with this bank's own terms taken out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.blend import Others
from fedenc.common.arrays import Ints, Tokens, gather, positions
from fedenc.common.errors import InputError, listed
from fedenc.common.protocol.tokens import tokens_of
from fedenc.common.tables.categories import find
from fedenc.common.tables.headers import header_key
from fedenc.common.tables.lineage import Lineage, Step, inputs_of


@dataclass(frozen=True, eq=False)
class ColumnEvidence:
    tokens: Tokens
    """The released categories, ascending."""
    others: Others
    key: bytes = field(repr=False)
    """Turns a name into its token, so that a category only other banks have seen can be looked up."""
    lineage: Lineage
    held_names: pa.Array
    """The bank's own categories at the time, and their positions in `tokens`, to spare hashing them again."""
    held_at: Ints
    neutral: bool = False
    """Whether the plan sets missing values to neutral."""
    parent: "ColumnEvidence | None" = None
    """On the level above. Each parent's figures include its released children's."""

    def under(self, steps: tuple[Step, ...], height: int = 0) -> "ColumnEvidence":
        """Without the levels that these steps do not lead to, as when a later plan has other parents."""
        same = self.parent and steps[: height + 1] == self.lineage.steps[: height + 1]
        return replace(self, parent=self.parent.under(steps, height + 1) if self.parent and same else None)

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

    @property
    def only_encoded(self) -> list[str] | None:
        """The columns, if they are read from others that are not encoded themselves."""
        inputs = inputs_of({name: column.lineage for name, column in self.columns.items()})
        return None if inputs == list(self.columns) else list(self.columns)

    def fitted_to(self, names: Sequence[str], asked: Mapping[str, Lineage]) -> dict[str, Lineage]:
        """The plan's lineages in place of those `asked` for. No column may silently go without its evidence."""
        lineages = dict(asked)
        if not self.columns.keys() & set(names):
            raise InputError(
                f"the evidence is about {listed(self.columns)}, but X has {listed(names)}. "
                "Pass a data frame with the plan's column names."
            )
        absent = {header_key(column): column for column in self.columns if column not in names}
        for name in names:
            if name not in self.columns and (meant := absent.get(header_key(name))):
                raise InputError(f"X has {name!r} where the evidence has {meant!r}. Rename the column.")
            if name in self.columns and name in asked:
                lineages[name] = _planned(name, asked[name], self.columns[name].lineage)
        return lineages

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


def others_on(names: pa.Array, evidence: ColumnEvidence | None) -> Others:
    return evidence.others.take(evidence.locate(names)) if evidence else Others.none(len(names))


def _planned(name: str, asked: Lineage, planned: Lineage) -> Lineage:
    """A bank can add parents of its own above the plan's, as long as the categories stay the plan's."""
    if asked.width not in (0, planned.width):
        raise InputError(f"column {name!r} must keep the plan's width. Set it there, and take it out of widths.")
    if any(asked.blanks) and asked.blanks[-1] != planned.blanks[-1]:
        raise InputError(f"column {name!r} must keep the plan's missing codes. Take it out of missing_codes.")
    if not asked.steps:
        return planned
    if (asked.inputs, asked.steps[: len(planned.steps)]) != (planned.inputs, planned.steps):
        raise InputError(
            f"column {name!r} must keep the plan's parents, and only the plan can join it to another column. "
            "Take it out of parents, or list the plan's first."
        )
    return replace(planned, steps=asked.steps)
