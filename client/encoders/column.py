"""One fitted column: its categories' encodings, and the ways to look them up."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fedenc.client.encoders.blend import Others, Smoothing
from fedenc.client.encoders.evidence import ColumnEvidence
from fedenc.client.encoders.likelihood import fit_population, fit_strength
from fedenc.common.arrays import Flags, Floats, Ints, gather, ratio
from fedenc.common.statistics.tally import Tally, Target, tally
from fedenc.common.tables.categories import MISSING, TEXT, category_name, find


@dataclass(frozen=True)
class Recipe:
    """How to fit one column."""

    strength: float | None = None
    """The pseudo-rows, or None to fit the smoothing."""
    min_count: float = 0
    width: int = 0
    neutral: bool = False
    evidence: ColumnEvidence | None = None


@dataclass(frozen=True)
class Origin:
    """The days in which a table's labels became known, and the release that it draws on."""

    known_from: int | None = None
    known_before: int | None = None
    release: str | None = None


@dataclass(frozen=True, eq=False)
class FittedColumn:
    names: pa.Array
    own: Tally
    """As the rows count, after any allowance for vintages and sampling."""
    recorded: Tally
    others: Others
    smoothing: Smoothing
    values: Floats
    width: int
    evidence: ColumnEvidence | None
    origin: Origin

    @classmethod
    def of(
        cls, names: pa.Array, own: Tally, smoothing: Smoothing, recipe: Recipe, recorded: Tally, origin: Origin
    ) -> "FittedColumn":
        others = others_on(names, recipe.evidence)
        values = _neutralised(smoothing.encode(own, others), names, smoothing)
        return cls(names, own, recorded, others, smoothing, values, recipe.width, recipe.evidence, origin)

    def over(self, names: pa.Array) -> "FittedColumn":
        """The same encodings, listed for these names."""
        at, recipe = find(names, self.names), Recipe(width=self.width, evidence=self.evidence)
        return self.of(names, self.own.take(at), self.smoothing, recipe, self.recorded.take(at), self.origin)

    def lookup(self, names: pa.Array) -> Floats:
        """Each name's encoding: from own rows, else from the others' evidence, else the fallback."""
        at = find(names, self.names)
        values = gather(self.values, at, self.smoothing.fallback)
        if self._asks and (new := at < 0).any():
            values[new] = self._encode_new(names.filter(new))
        return values

    def lookup_few(self, cells: Iterable[object]) -> list[float]:
        """`lookup` for a few raw values, without Arrow's fixed costs."""
        values = []
        for cell in cells:
            name = category_name(cell, self.width)
            value = self._by_name.get(name)
            if value is None:
                value = self._encode_new(pa.array([name], TEXT))[0] if self._asks else self.smoothing.fallback
            values.append(value)
        return values

    def sources(self, names: pa.Array) -> tuple[Flags, Flags]:
        """For each name, whether the bank has rows of it, and whether other banks have evidence on it."""
        own = self.own.take(find(names, self.names)).count > 0
        return own, others_on(names, self.evidence).weight > 0

    def source_of(self, names: pa.Array) -> NDArray[np.str_]:
        """What each name's encoding comes from, as in an `Explanation`."""
        own = self.smoothing.counted(self.own.take(find(names, self.names))).count > 0
        found = own + 2 * (others_on(names, self.evidence).weight > 0)
        return np.array(["prior", "own", "others", "joint", "neutral"])[
            np.where(_blank(names, self.smoothing), 4, found)
        ]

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
        return _neutralised(self.smoothing.blend(counted, self.others), self.names, self.smoothing).ravel(), at

    def _encode_new(self, names: pa.Array) -> Floats:
        nothing = np.zeros(len(names))
        values = self.smoothing.encode(Tally(nothing, nothing), others_on(names, self.evidence))
        return _neutralised(values, names, self.smoothing)

    @property
    def _asks(self) -> bool:
        """Whether a name that the bank lacks can get anything but the fallback."""
        return self.evidence is not None or self.smoothing.neutral

    @cached_property
    def _by_name(self) -> dict[str, float]:
        return dict(zip(self.names.to_pylist(), self.values.tolist(), strict=True))


def fit_smoothing(names: pa.Array, own: Tally, base: float, recipe: Recipe, amounts: Target | None = None) -> Smoothing:
    """From the tally alone for a binary label. A continuous target needs its `amounts` too."""
    smoothing, evidence = Smoothing(base, amounts is None, None, recipe.strength, recipe.min_count), recipe.evidence
    smoothing = replace(smoothing, neutral=recipe.neutral)
    counts = ~_blank(names, smoothing)
    own = Tally(own.count * counts, own.total * counts)
    others, everywhere = Others.none(len(names)), (own, Others.none(len(names)))
    if evidence:
        at = evidence.locate(names)
        others = evidence.others.take(at)
        # Categories that only the others hold still show how far categories differ.
        unheld = np.delete(np.arange(len(evidence.tokens)), at[at >= 0])
        own_at = np.concatenate([np.arange(len(names)), np.full(len(unheld), -1)])
        everywhere = (own.take(own_at), evidence.others.take(np.concatenate([at, unheld])))
    if amounts is None and (recipe.strength is None or evidence):
        smoothing = replace(smoothing, population=fit_population(*everywhere, base))
    elif amounts and recipe.strength is None:
        smoothing = replace(smoothing, strength=fit_strength(own, amounts))
    return smoothing.calibrated(own, others) if recipe.strength is None else smoothing


def _blank(names: pa.Array, smoothing: Smoothing) -> Flags:
    """Where a name is the missing one and is to be neutral."""
    return np.asarray(pc.equal(names, MISSING)) if smoothing.neutral else np.zeros(len(names), bool)


def _neutralised(values: Floats, names: pa.Array, smoothing: Smoothing) -> Floats:
    return np.where(_blank(names, smoothing), smoothing.base, values) if smoothing.neutral else values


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
