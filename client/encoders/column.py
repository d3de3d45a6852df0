"""One fitted column: its categories' encodings, and the ways to look them up."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.blend import Others, Smoothing
from fedenc.client.encoders.evidence import ColumnEvidence
from fedenc.client.encoders.likelihood import fit_population, fit_strength
from fedenc.common.arrays import Flags, Floats, Ints, gather, ratio
from fedenc.common.statistics.tally import Tally, Target, tally
from fedenc.common.tables.categories import TEXT, category_name, find


@dataclass(frozen=True, eq=False)
class FittedColumn:
    names: pa.Array
    own: Tally
    others: Others
    smoothing: Smoothing
    values: Floats
    width: int
    evidence: ColumnEvidence | None

    @classmethod
    def of(
        cls, names: pa.Array, own: Tally, smoothing: Smoothing, width: int, evidence: ColumnEvidence | None
    ) -> "FittedColumn":
        others = others_on(names, evidence)
        return cls(names, own, others, smoothing, smoothing.encode(own, others), width, evidence)

    def lookup(self, names: pa.Array) -> Floats:
        """Each name's encoding: from own rows, else from the others' evidence, else the fallback."""
        at = find(names, self.names)
        values = gather(self.values, at, self.smoothing.fallback)
        if self.evidence and (new := at < 0).any():
            values[new] = self._encode_new(names.filter(new))
        return values

    def lookup_few(self, cells: Iterable[object]) -> list[float]:
        """`lookup` for a few raw values, without Arrow's fixed costs."""
        values = []
        for cell in cells:
            name = category_name(cell, self.width)
            value = self._by_name.get(name)
            if value is None:
                value = self._encode_new(pa.array([name], TEXT))[0] if self.evidence else self.smoothing.fallback
            values.append(value)
        return values

    def sources(self, names: pa.Array) -> tuple[Flags, Flags]:
        """For each name, whether the bank has rows of it, and whether other banks have evidence on it."""
        own = self.own.take(find(names, self.names)).count > 0
        return own, others_on(names, self.evidence).weight > 0

    def cross_fit(self, codes: Ints, target: Target, folds: Ints, level: bool) -> tuple[Floats, Ints]:
        """Encodings without each fold's rows in turn, and each row's position among them.

        A fold with more than its share of defaults leaves fewer to the rest, and so would get lower
        encodings. `level` takes that out, by weighting the rest to the base rate.
        """
        fold_count = int(folds.max()) + 1
        at = np.multiply(folds, len(self.names), dtype=np.intp)
        at += codes
        by_fold = tally(at, fold_count * len(self.names), target)
        rest = Tally(*(_without_each(figure.reshape(fold_count, -1)) for figure in (by_fold.count, by_fold.total)))
        counted = self.smoothing.counted(rest)
        if level:
            counted = _at_base_rate(counted, rest, target)
        return self.smoothing.blend(counted, self.others).ravel(), at

    def _encode_new(self, names: pa.Array) -> Floats:
        nothing = np.zeros(len(names))
        return self.smoothing.encode(Tally(nothing, nothing), others_on(names, self.evidence))

    @cached_property
    def _by_name(self) -> dict[str, float]:
        return dict(zip(self.names.to_pylist(), self.values.tolist(), strict=True))


def fit_column(
    names: pa.Array,
    own: Tally,
    target: Target,
    *,
    strength: float | None,
    min_count: float,
    width: int,
    evidence: ColumnEvidence | None,
) -> FittedColumn:
    """Fit the smoothing, unless `strength` fixes it, and encode the categories."""
    if target.binary:
        smoothing = fit_smoothing(names, own, target.base, evidence, strength, min_count)
    elif strength is None:
        smoothing = Smoothing(target.base, False, None, fit_strength(own, target), min_count)
        smoothing = smoothing.calibrated(own, Others.none(len(names)))
    else:
        smoothing = Smoothing(target.base, False, None, strength, min_count)
    return FittedColumn.of(names, own, smoothing, width, evidence)


def fit_smoothing(
    names: pa.Array,
    own: Tally,
    base: float,
    evidence: ColumnEvidence | None,
    strength: float | None = None,
    min_count: float = 0,
) -> Smoothing:
    """For a binary label, from the tally alone."""
    others, everywhere = Others.none(len(names)), (own, Others.none(len(names)))
    if evidence:
        at = evidence.locate(names)
        others = evidence.others.take(at)
        # Categories that only the others hold still show how far categories differ.
        unheld = np.delete(np.arange(len(evidence.tokens)), at[at >= 0])
        own_at = np.concatenate([np.arange(len(names)), np.full(len(unheld), -1)])
        everywhere = (own.take(own_at), evidence.others.take(np.concatenate([at, unheld])))
    population = fit_population(*everywhere, base) if strength is None or evidence else None
    smoothing = Smoothing(base, True, population, strength, min_count)
    return smoothing.calibrated(own, others) if strength is None else smoothing


def others_on(names: pa.Array, evidence: ColumnEvidence | None) -> Others:
    return evidence.others.take(evidence.locate(names)) if evidence else Others.none(len(names))


def _at_base_rate(cells: Tally, rest: Tally, target: Target) -> Tally:
    """`cells` as they would be if each row of `rest` had the mean of all rows."""
    mean = ratio(rest.total.sum(axis=1, keepdims=True), rest.count.sum(axis=1, keepdims=True), target.base)
    if not target.binary:
        return Tally(cells.count, cells.total + cells.count * (target.base - mean))
    bad = cells.total * ratio(np.array(target.base), mean)
    return Tally(bad + (cells.count - cells.total) * ratio(np.array(1 - target.base), 1 - mean), bad)


def _without_each(by_fold: Floats) -> Floats:
    """Each row replaced by the sum of the other rows. Adding, unlike subtracting, leaves exact zeros."""
    rest = np.zeros_like(by_fold)
    np.cumsum(by_fold[:-1], axis=0, out=rest[1:])
    rest[:-1] += np.cumsum(by_fold[:0:-1], axis=0)[::-1]
    return rest
