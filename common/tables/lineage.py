"""Where a column's categories come from, and what their parents are.

A parent's name is always a function of its child's, so a parent's tally is a sum of its children's. To make that
so, a column whose parent is another column is first joined to it: Springfield is `il X springfield`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.common.errors import InputError, about, listed
from fedenc.common.tables.categories import MISSING, TEXT, Factorised, category_name, find

JOIN = " X "
"""No name has a capital letter, so this cannot be part of one."""
MOST_LEVELS = 8
_KINDS = "a prefix length, another column's name, {pattern = '...'} or {table = {child = 'parent'}}"


@dataclass(frozen=True)
class Step:
    """From names of `parts` joined parts to their parents'. One that a rule does not fit is its own parent."""

    parts: int
    prefix: int = 0
    pattern: str = ""
    table: tuple[tuple[str, str], ...] = ()
    keep: tuple[int, ...] = ()
    """The parts that stay. The other rules change the last part."""

    def apply(self, names: pa.Array) -> Factorised:
        parts = split(names, self.parts)
        parts = [parts[i] for i in self.keep] if self.keep else [*parts[:-1], self._changed(parts[-1])]
        parents = pc.dictionary_encode(_join(parts))
        return Factorised(parents.dictionary, parents.indices.to_numpy())

    def _changed(self, names: pa.Array) -> pa.Array:
        if self.prefix:
            return pc.utf8_slice_codeunits(names, 0, self.prefix)
        if self.table:
            children, parents = self._columns
            at = find(names, children)
            return pc.coalesce(parents.take(pa.array(at, mask=at < 0)), names)
        # Arrow's RE2 takes linear time, whatever pattern a plan holds.
        whole = f"(?is)^.*?({self.pattern}).*$"
        match = pc.replace_substring_regex(names, whole, r"\1")
        try:
            group = pc.replace_substring_regex(names, whole, r"\2")
        except pa.ArrowInvalid:
            return match
        return pc.if_else(pc.equal(group, ""), match, group)

    @cached_property
    def _columns(self) -> list[pa.Array]:
        return [pa.array(side, TEXT) for side in zip(*self.table, strict=True)]


@dataclass(frozen=True)
class Lineage:
    inputs: tuple[str, ...] = ("",)
    """The columns that are read, the broadest first."""
    widths: tuple[int, ...] = (0,)
    steps: tuple[Step, ...] = ()
    blanks: tuple[tuple[str, ...], ...] = ((),)
    """For each input, the names that stand for a missing value."""

    @property
    def derived(self) -> bool:
        """Whether its names are other than one column's own."""
        return self.joined or any(self.blanks)

    @property
    def joined(self) -> bool:
        return len(self.inputs) > 1

    @property
    def width(self) -> int:
        return self.widths[-1]

    def renamed(self, names: Mapping[str, str]) -> "Lineage":
        return replace(self, inputs=tuple(names.get(name, name) for name in self.inputs))

    def name_of(self, values: Sequence[object]) -> str:
        """From one value of each input."""
        names = map(category_name, values, self.widths)
        return JOIN.join([MISSING if name in blanks else name for name, blanks in zip(names, self.blanks, strict=True)])


def lineages_of(
    columns: Sequence[str],
    widths: Mapping[str, int] | None = None,
    parents: Mapping[str, Any] | None = None,
    crosses: Mapping[str, Sequence[str]] | None = None,
    missing_codes: Mapping[str, Sequence[Any]] | None = None,
) -> dict[str, Lineage]:
    """A cross is smoothed toward its first column, and any `parents` of it go on from there."""
    widths, parents, crosses = widths or {}, parents or {}, crosses or {}
    for setting, given in {"parents": parents, "crosses": crosses}.items():
        if not isinstance(given, Mapping):
            raise InputError(f"{setting} is {given!r:.80}. Give a list for each column's name")
        if stray := [column for column in given if column not in columns]:
            raise InputError(f"{setting} names {listed(stray)}, which is not among the columns")
    lineages = {}
    for column in columns:
        with about(f"column {column!r}"):
            lineage = _lineage(column, widths, parents.get(column, ()), crosses.get(column))
            codes = ((missing_codes or {}).get(name, ()) for name in lineage.inputs)
            lineages[column] = replace(lineage, blanks=tuple(map(blank_names, codes, lineage.widths)))
    for column, lineage in lineages.items():
        if nested := [name for name in lineage.inputs if name in crosses]:
            raise InputError(f"{column!r} is made from {nested[0]!r}, which names a cross. Use a column of the loans")
    return lineages


def inputs_of(lineages: Mapping[str, Lineage]) -> list[str]:
    return list(dict.fromkeys(name for lineage in lineages.values() for name in reversed(lineage.inputs)))


def blank_names(codes: Any, width: int) -> tuple[str, ...]:
    listed_codes = codes if isinstance(codes, list | tuple | set) else [codes]
    return tuple(sorted({category_name(code, width) for code in listed_codes} - {MISSING}))


def blanked(rows: Factorised, blanks: tuple[str, ...]) -> Factorised:
    if not blanks:
        return rows
    names = pc.dictionary_encode(pc.if_else(pc.is_in(rows.names, pa.array(blanks, TEXT)), MISSING, rows.names))
    return Factorised(names.dictionary, names.indices.to_numpy()[rows.codes])


def require_pattern(pattern: str) -> None:
    try:
        for whole in (pattern, f"({pattern})"):
            pc.match_substring_regex(pa.array([""]), whole)
    except pa.ArrowInvalid as error:
        raise InputError(f"the pattern {pattern!r} cannot be used: {error}. Correct it") from None


def crossed(columns: Sequence[Factorised]) -> Factorised:
    """The combinations that occur."""
    joined = columns[0]
    for column in columns[1:]:
        pairs = pc.dictionary_encode(pa.array(joined.codes.astype(np.int64) * len(column.names) + column.codes))
        left, right = np.divmod(pairs.dictionary.to_numpy(), max(len(column.names), 1))
        joined = Factorised(_join([joined.names.take(left), column.names.take(right)]), pairs.indices.to_numpy())
    return joined


def split(names: pa.Array, parts: int) -> list[pa.Array]:
    if parts == 1:
        return [names]
    pieces = pc.split_pattern(names, JOIN)
    return [pc.list_element(pieces, i) for i in range(parts)]


def _join(parts: Sequence[pa.Array]) -> pa.Array:
    return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, pa.scalar(JOIN, TEXT))


def _lineage(column: str, widths: Mapping[str, int], parents: Any, cross: Any) -> Lineage:
    if cross is not None and not (
        isinstance(cross, list | tuple) and len(cross) > 1 and all(isinstance(c, str) for c in cross)
    ):
        raise InputError(f"its cross is {cross!r}. List two or more columns by name, as x0, x1 for an array")
    *broader, own = cross or [column]
    rules = [*reversed(broader), *(parents if isinstance(parents, list | tuple) else [parents])]
    inputs = (*(rule for rule in reversed(rules) if isinstance(rule, str)), own)
    if len(set(inputs)) < len(inputs):
        raise InputError(f"it is made from {listed(inputs)}. Name each column once, and not as its own parent")
    if len(rules) > MOST_LEVELS:
        raise InputError(f"it has {len(rules)} parents, and the limit is {MOST_LEVELS}. Keep the useful ones")
    steps, parts, width = list[Step](), len(inputs), widths.get(own, 0)
    for rule in rules:
        step = _step(rule, parts, width)
        if steps and 0 < steps[-1].prefix <= step.prefix:
            raise InputError(f"its parents are {parents!r}. Put the longest prefix first, as in [4, 3, 2]")
        parts -= bool(step.keep)
        steps, width = [*steps, step], widths.get(inputs[parts - 1], 0) if step.keep else 0
    return Lineage(inputs, tuple(widths.get(name, 0) for name in inputs), tuple(steps))


def _step(rule: Any, parts: int, width: int) -> Step:
    if isinstance(rule, str) and rule:
        return Step(parts, keep=tuple(range(parts - 1)))
    if isinstance(rule, Integral) and not isinstance(rule, bool) and 0 < int(rule) <= 64:
        return Step(parts, prefix=int(rule))
    ((kind, given),) = rule.items() if isinstance(rule, Mapping) and len(rule) == 1 else [(None, None)]
    if kind == "pattern" and isinstance(given, str) and given:
        require_pattern(given)
        return Step(parts, pattern=given)
    if kind == "table" and isinstance(given, Mapping) and given:
        table: dict[str, str] = {}
        for child, parent in given.items():
            name, above = category_name(child, width), category_name(parent)
            if not (name and above) or table.setdefault(name, above) != above:
                raise InputError(f"its table has a blank, or two parents, at {child!r}. Give each category one")
        return Step(parts, table=tuple(sorted(table.items())))
    raise InputError(f"it has the parent {rule!r:.80}. Give {_KINDS}")
