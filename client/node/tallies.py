"""Tallies that add up, so that chunks of a file, Spark's partitions and a whole table all give the same book."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.common.arrays import Ints, Tokens, map_columns
from fedenc.common.errors import InputError
from fedenc.common.protocol.messages import MOST_CATEGORIES
from fedenc.common.statistics.tally import Tally, Target, tally
from fedenc.common.tables.categories import MISSING, TEXT, Factorised
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.lineage import Lineage

_AT_ONCE = 8


class Additive(Protocol):
    @classmethod
    def sum(cls, parts: Sequence[Self]) -> Self: ...


A = TypeVar("A", bound=Additive)


@dataclass(frozen=True, eq=False)
class ColumnTally:
    """An entry for each category and group, such as a month or a fold, that has rows. A category's are in order."""

    names: pa.Array
    cell: Ints
    group: Ints
    tally: Tally
    members: Tokens
    """Per category, as in `Cells`."""

    @classmethod
    def of(cls, rows: Factorised, groups: Ints | None, label: Target, bits: Tokens | None) -> "ColumnTally":
        members = np.zeros(len(rows.names), np.uint64)
        if bits is not None:
            np.bitwise_xor.at(members, rows.codes, bits)
        keys, places = _places(rows.codes, groups, len(rows.names))
        return cls._held(rows.names, keys, tally(places, keys.shape[1], label), members)

    @classmethod
    def sum(cls, parts: Sequence["ColumnTally"]) -> "ColumnTally":
        names = pc.dictionary_encode(pa.concat_arrays([part.names for part in parts]))
        at, members = names.indices.to_numpy(), np.zeros(len(names.dictionary), np.uint64)
        np.bitwise_xor.at(members, at, np.concatenate([part.members for part in parts]))
        starts = np.cumsum([0, *(len(part.names) for part in parts)])
        cell, group, count, total = map(
            np.concatenate,
            zip(
                *((at[p.cell + s], p.group, p.tally.count, p.tally.total) for p, s in zip(parts, starts, strict=False)),
                strict=True,
            ),
        )
        keys, places = _places(cell, group, len(members))
        return cls._held(names.dictionary, keys, Tally(count, total).grouped(places, keys.shape[1]), members)

    @property
    def by_name(self) -> Tally:
        return self.tally.grouped(self.cell, len(self.names))

    @classmethod
    def _held(cls, names: pa.Array, keys: Ints, found: Tally, members: Tokens) -> "ColumnTally":
        entries = np.flatnonzero(found.count)
        held = np.bincount(keys[0, entries], minlength=len(names)) > 0
        cell = (np.cumsum(held) - 1)[keys[0, entries]]
        return cls(names.filter(held), cell, keys[1, entries], found.take(entries), members[held])


@dataclass(frozen=True, eq=False)
class Tallies:
    whole: ColumnTally
    """All rows, as one category."""
    columns: dict[str, ColumnTally]

    @classmethod
    def of(
        cls,
        table: Frame,
        lineages: Mapping[str, Lineage],
        rows: Ints | slice,
        label: Target,
        groups: Ints | None = None,
        bits: Tokens | None = None,
    ) -> "Tallies":
        """Of these `rows` of the table, which the last three are given for."""
        frame = table.derived(lineages)

        def column(job: tuple[int, Lineage]) -> ColumnTally:
            found = frame.factorise(job[0], job[1].width)
            return ColumnTally.of(Factorised(found.names, found.codes[rows]), groups, label, bits)

        jobs = zip(frame.locate(list(lineages)), lineages.values(), strict=True)
        whole = Factorised(pa.array([MISSING], TEXT), np.zeros(len(label.values), np.intp))
        return cls(
            ColumnTally.of(whole, groups, label, bits),
            dict(zip(lineages, map_columns(column, jobs, frame.rows), strict=True)),
        )

    @classmethod
    def sum(cls, parts: Sequence["Tallies"]) -> "Tallies":
        names, size = list(parts[0].columns), sum(len(c.cell) for part in parts for c in part.columns.values())
        columns = map_columns(lambda name: ColumnTally.sum([part.columns[name] for part in parts]), names, size)
        return cls(ColumnTally.sum([part.whole for part in parts]), dict(zip(names, columns, strict=True)))

    def __post_init__(self) -> None:
        for name, column in self.columns.items():
            if len(column.names) > MOST_CATEGORIES:
                raise InputError(
                    f"column {name!r} has over {MOST_CATEGORIES:,} categories. Group them, or leave it out."
                )


def added_up(parts: Iterable[A]) -> A | None:
    """A few at a time, and like with like, so that neither memory nor time grows faster than the result."""
    tiers: list[list[A]] = [[]]
    for part in parts:
        tiers[0].append(part)
        for i, tier in enumerate(tiers):
            if len(tier) == _AT_ONCE:
                tiers += [[]] * (i + 1 == len(tiers))
                tiers[i + 1].append(part.sum(tier))
                tier.clear()
    left = [part for tier in reversed(tiers) for part in tier]
    return left[0].sum(left) if len(left) > 1 else next(iter(left), None)


def _places(codes: Ints, groups: Ints | None, size: int) -> tuple[Ints, Any]:
    """Pairs of a code and a group, in order, that include the rows'; and each row's place among them."""
    if groups is None or not len(groups):
        return np.stack([np.arange(size), np.zeros(size, np.intp)]), codes
    first, span = int(groups.min()), int(np.ptp(groups)) + 1
    places = np.multiply(codes, span, dtype=np.intp)
    places += groups - first
    if size * span <= 2 * len(codes):
        keys = np.arange(size * span)
    else:
        keys, places = np.unique(places, return_inverse=True)
    return np.stack([keys // span, keys % span + first]), places
