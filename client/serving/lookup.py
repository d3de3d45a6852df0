"""A release as dictionaries, for one applicant at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.column import FittedColumn
from fedenc.common.errors import InputError
from fedenc.common.protocol.tokens import tagger
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.statistics.tally import Tally
from fedenc.common.tables.categories import MISSING, TEXT
from fedenc.common.tables.headers import match_columns
from fedenc.common.tables.lineage import Lineage

MOST_CHARACTERS = 10_000


@dataclass(frozen=True)
class Encoded:
    release: str
    rates: dict[str, float]
    log_odds: dict[str, float]
    """Relative to the release's base rate."""
    unseen: list[str]
    """The columns in whose category no bank has loans."""
    stale: bool = False
    """Whether Redis could not say that this release is still the one to use."""
    withdrawn: bool = False
    """By the operator, as of the last time that the bank published."""


class ColumnLookup:
    def __init__(
        self,
        lineage: Lineage,
        by_name: dict[str, float],
        by_token: dict[bytes, float],
        key: bytes,
        fallback: float,
        with_parents: FittedColumn | None,
    ) -> None:
        self.lineage, self.by_name, self.by_token, self.key, self.fallback = lineage, by_name, by_token, key, fallback
        self.with_parents, self._tag = with_parents, tagger(key)
        self._inherited = lru_cache(10_000)(self._inherit)

    @classmethod
    def of(cls, column: FittedColumn) -> "ColumnLookup":
        evidence, smoothing = column.evidence, column.smoothing
        assert evidence, "a release has evidence on every column"
        by_name = dict(zip(column.names.to_pylist(), column.values.tolist(), strict=True))
        by_name |= {MISSING: smoothing.base} if smoothing.neutral else {}
        # A name that only other banks hold is known here by its token, which does not say what its parent is.
        theirs = np.setdiff1d(np.flatnonzero(evidence.others.weight), evidence.locate(column.names))
        theirs = theirs[:0] if column.family else theirs
        values = smoothing.encode(Tally(*np.zeros((2, len(theirs)))), evidence.others.take(theirs))
        by_token = dict(zip(evidence.tokens[theirs].astype("<u8").view("V8").tolist(), values.tolist(), strict=True))
        whole = column if column.family else None
        return cls(column.recipe.lineage, by_name, by_token, evidence.key, smoothing.fallback, whole)

    def rate(self, name: str) -> tuple[float, bool]:
        """And whether any bank has loans in the category."""
        if (value := self.by_name.get(name)) is not None:
            return value, True
        if self.with_parents:
            return self._inherited(name)
        value = self.by_token.get(self._tag(name.encode(errors="replace"))[:8])
        return (self.fallback, False) if value is None else (value, True)

    def _inherit(self, name: str) -> tuple[float, bool]:
        assert self.with_parents
        smoothing, (own, others, _) = self.with_parents.smoothing, self.with_parents.figures(pa.array([name], TEXT))
        return smoothing.encode(own, others).item(), bool(others.weight[0])


@dataclass(frozen=True, eq=False)
class Lookup:
    release: str
    base: float
    columns: dict[str, ColumnLookup]
    """Under the bank's own names."""

    @classmethod
    def of(cls, release: str, columns: Mapping[str, FittedColumn]) -> "Lookup":
        base = next(iter(columns.values())).smoothing.base
        return cls(release, base, {name: ColumnLookup.of(column) for name, column in columns.items()})

    @cached_property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for column in self.columns.values() for name in column.lineage.inputs))

    def given(self, values: Mapping[str, object]) -> dict[str, object]:
        """Each input's value, under a header that may differ in case and spacing. One that is absent is an error."""
        try:
            return {name: values[name] for name in self.inputs}
        except KeyError:
            headers = list(values)
            return {
                n: values[headers[i]] for n, i in zip(self.inputs, match_columns(self.inputs, headers), strict=True)
            }

    def encode(self, values: Mapping[str, object], stale: bool = False, withdrawn: bool = False) -> Encoded:
        given, rates, unseen = self.given(values), {}, []
        for name, column in self.columns.items():
            category = column.lineage.name_of([given[part] for part in column.lineage.inputs])
            if len(category) > MOST_CHARACTERS:
                raise InputError(f"the value of {name!r} has over {MOST_CHARACTERS:,} characters. Check the field.")
            rates[name], known = column.rate(category)
            if not known:
                unseen.append(name)
        log_odds = log_odds_ratio(np.array(list(rates.values())), self.base).tolist()
        return Encoded(self.release, rates, dict(zip(rates, log_odds, strict=True)), unseen, stale, withdrawn)
