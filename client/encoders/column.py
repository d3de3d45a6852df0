"""One fitted column: its categories' encodings, and the ways to look them up."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fedenc.client.encoders.blend import Others, Smoothing
from fedenc.client.encoders.evidence import ColumnEvidence, others_on
from fedenc.client.encoders.family import Family, Ring, inheriting
from fedenc.client.encoders.fitting import Recipe, blank, fit_smoothing
from fedenc.client.encoders.folds import others_by_fold
from fedenc.client.encoders.similar import Neighbours
from fedenc.common.arrays import Flags, Floats, Ints, gather, ratio
from fedenc.common.statistics.tally import Tally, Target
from fedenc.common.tables.categories import TEXT, category_name, find

WARM = ("own", "joint", "others", "neutral")
"""The sources that are no cold start."""


@dataclass(frozen=True)
class Origin:
    """The days in which a table's labels became known, and the release that it draws on."""

    known_from: int | None = None
    known_before: int | None = None
    release: str | None = None
    stale_from: int | None = None
    """The day after its last label."""


@dataclass(frozen=True, eq=False)
class FittedColumn:
    names: pa.Array
    own: Tally
    """As the rows count, after any allowance for vintages and sampling."""
    recorded: Tally
    others: Others
    smoothing: Smoothing
    values: Floats
    recipe: Recipe
    origin: Origin
    family: Family | None

    @classmethod
    def of(
        cls, names: pa.Array, own: Tally, smoothing: Smoothing, recipe: Recipe, recorded: Tally, origin: Origin
    ) -> "FittedColumn":
        family, others = _kin(names, own, smoothing, recipe)
        values = _neutralised(smoothing.encode(own, others), names, smoothing)
        return cls(names, own, recorded, others, smoothing, values, recipe, origin, family)

    @classmethod
    def fit(
        cls, names: pa.Array, own: Tally, base: float, recipe: Recipe, amounts: Target | None = None
    ) -> "FittedColumn":
        return cls.of(names, own, fit_smoothing(names, own, base, recipe, amounts), recipe, own, Origin())

    @property
    def width(self) -> int:
        return self.recipe.lineage.width

    @property
    def evidence(self) -> ColumnEvidence | None:
        return self.recipe.evidence

    def over(self, names: pa.Array) -> "FittedColumn":
        """The same encodings, listed for these names."""
        own, others, _ = self.figures(names)
        recorded = self.recorded.take(find(names, self.names))
        return replace(self, names=names, own=own, recorded=recorded, others=others, values=self.lookup(names))

    def encode(self, own: Tally) -> Floats:
        """Its categories' values if these were their rows, with all else as it is."""
        return _neutralised(self.smoothing.encode(own, self.others), self.names, self.smoothing)

    def figures(self, names: pa.Array) -> tuple[Tally, Others, list[Ring]]:
        own = self.own.take(find(names, self.names))
        return own, *inheriting(names, self.smoothing.counted(own), self.evidence, self.family)

    def lookup(self, names: pa.Array) -> Floats:
        """Each name's encoding: from own rows and the others' evidence, else by the cold-start chain."""
        values = self.blended(names)
        for i, near in self.neighbours(names).items():
            values[i] = np.average(self.blended(pa.array(list(near), TEXT)), weights=1 / np.array(list(near.values())))
        return values

    def blended(self, names: pa.Array) -> Floats:
        """`lookup` without similar categories."""
        at = find(names, self.names)
        values = gather(self.values, at, self.smoothing.fallback)
        if self._asks and (new := at < 0).any():
            own, others, _ = self.figures(names := names.filter(new))
            values[new] = _neutralised(self.smoothing.encode(own, others), names, self.smoothing)
        return values

    def lookup_few(self, cells: Iterable[object]) -> list[float]:
        """`lookup` for a few raw values, without Arrow's fixed costs."""
        return [self.lookup_one(category_name(cell, self.width)) for cell in cells]

    def lookup_one(self, name: str) -> float:
        if (value := self._by_name.get(name)) is not None:
            return value
        return float(self.lookup(pa.array([name], TEXT))[0]) if self._asks else self.smoothing.fallback

    def neighbours(self, names: pa.Array) -> dict[int, dict[str, float]]:
        """By position, for names without loans: the similar categories that have some, and their distances."""
        if not self._neighbours:
            return {}
        cold = np.flatnonzero(~self.warm(names) & ~blank(names, neutral=True))
        found = self._neighbours.of(names.take(cold).to_pylist())
        offered = pa.array(list({name for near in found for name in near}), TEXT)
        warm = set(offered.filter(self.warm(offered)).to_pylist())
        kept = ({name: distance for name, distance in near.items() if name in warm} for near in found)
        return {i: near for i, near in zip(cold.tolist(), kept, strict=True) if near}

    def sources(self, names: pa.Array) -> tuple[Flags, Flags]:
        """For each name, whether the bank has rows of it, and whether other banks have evidence on it."""
        own = self.own.take(find(names, self.names)).count > 0
        return own, others_on(names, self.evidence).weight > 0

    def source_of(self, names: pa.Array) -> NDArray[np.object_]:
        """What each name's encoding comes from, as in an `Explanation`."""
        own, others, rings = self.figures(names)
        cold = np.full(len(names), "prior", object)
        for height, ring in reversed(list(enumerate(rings, 1))):
            cold[(ring.smoothing.counted(ring.own).count > 0) | (ring.others.weight > 0)] = f"parent {height}"
        cold[list(self.neighbours(names))] = "similar"
        found = (self.smoothing.counted(own).count > 0) + 2 * (others.weight > 0)
        found[blank(names, self.smoothing.neutral)] = 4
        return np.where(found, np.array(["", "own", "others", "joint", "neutral"], object)[found], cold)

    def cross_fit(self, codes: Ints, target: Target, folds: Ints, level: bool) -> tuple[Floats, Ints]:
        """Encodings without each fold's rows in turn, and each row's position among them.

        A fold with more than its share of defaults leaves fewer to the rest, and so would get lower
        encodings. `level` takes that out, by weighting the rest to the base rate.
        """
        rest, at = others_by_fold(codes, len(self.names), target, folds)
        return self.without_folds(rest, level).ravel(), at

    def without_folds(self, rest: Tally, level: bool) -> Floats:
        """A row of encodings for each of `rest`."""
        levelled, others = _at_base_rate(rest, self.smoothing) if level else rest, self.others
        if self.family:
            each = (Tally(*fold) for fold in zip(levelled.count, levelled.total, strict=True))
            known = [_kin(self.names, own, self.smoothing, self.recipe)[1] for own in each]
            others = replace(
                others, inherited=np.array([k.inherited for k in known]), doubt=np.array([k.doubt for k in known])
            )
        counted = levelled.where(rest.count >= self.smoothing.min_count)
        return _neutralised(self.smoothing.blend(counted, others), self.names, self.smoothing)

    def warm(self, names: pa.Array) -> Flags:
        own = self.smoothing.counted(self.own.take(find(names, self.names))).count > 0
        warm: Flags = own | (others_on(names, self.evidence).weight > 0)
        return warm

    @property
    def _asks(self) -> bool:
        """Whether a name that the bank lacks can get anything but the fallback."""
        return bool(self.evidence or self.smoothing.neutral or self.family or self._neighbours)

    @cached_property
    def _neighbours(self) -> Neighbours | None:
        similar = self.recipe.similar
        return Neighbours(similar, self.names.filter(self.warm(self.names)), self.width) if similar else None

    @cached_property
    def _by_name(self) -> dict[str, float]:
        values = self.lookup(self.names) if self._neighbours else self.values
        return dict(zip(self.names.to_pylist(), values.tolist(), strict=True))


def _kin(names: pa.Array, own: Tally, smoothing: Smoothing, recipe: Recipe) -> tuple[Family | None, Others]:
    if smoothing.parent is None:
        return None, others_on(names, recipe.evidence)
    own = own.where(~blank(names, smoothing.neutral))
    family = Family.of(names, own, recipe.lineage.steps, smoothing, recipe.evidence)
    return family, inheriting(names, smoothing.counted(own), recipe.evidence, family)[0]


def _neutralised(values: Floats, names: pa.Array, smoothing: Smoothing) -> Floats:
    return np.where(blank(names, neutral=True), smoothing.base, values) if smoothing.neutral else values


def _at_base_rate(rest: Tally, target: Smoothing) -> Tally:
    """As it would be if each row of it had the mean of all rows."""
    mean = ratio(rest.total.sum(axis=1, keepdims=True), rest.count.sum(axis=1, keepdims=True), target.base)
    if not target.binary:
        return Tally(rest.count, rest.total + rest.count * (target.base - mean))
    bad = rest.total * ratio(np.array(target.base), mean)
    return Tally(bad + (rest.count - rest.total) * ratio(np.array(1 - target.base), 1 - mean), bad)
