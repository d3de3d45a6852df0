"""The blend of a bank's own rows with what the other banks know. With no others, it is the local encoder.

    k = t / (t + t_o + 1.08/w_o)               m = g + g*(1-g) * (c + k*(x_o - c))
    M = 1 / ((t*(1-k) + t_k) * g*(1-g))        encoding = (s + M*m) / (n + M)

`n` and `s` are the category's rows and defaults, `g` the bank's base rate, `x_o` and `w_o` the others'
effect and weight, and `u`, `r`, `t`, `t_o` and `t_k` the column's `Population`. The centre is `c = u + r*h`,
where `h` is the effect that the category inherits from its parent, if it has one. The variance of `h`,
times `r*r`, is then added to `t`.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedenc.common.arrays import Floats, Ints, gather, ratio
from fedenc.common.statistics.effects import VARIANCE_PER_WEIGHT, rate_of
from fedenc.common.statistics.tally import Tally
from fedenc.common.statistics.woe import half_loan


@dataclass(frozen=True)
class Others:
    """The other banks' effect for each category, and its weight: zero where they have none."""

    effect: Floats
    weight: Floats
    inherited: Floats | None = None
    """The effect of each category's parent, apart from the category itself."""
    doubt: Floats | None = None
    """The variance of that."""

    @classmethod
    def none(cls, size: int) -> "Others":
        return cls(np.zeros(size), np.zeros(size))

    def take(self, at: Ints) -> "Others":
        """The categories at these positions; -1 gives one with no weight."""
        inherited, doubt = (None if figure is None else gather(figure, at) for figure in (self.inherited, self.doubt))
        return Others(gather(self.effect, at), gather(self.weight, at), inherited, doubt)

    def without(self, part: "Others") -> "Others":
        weight = np.maximum(self.weight - part.weight, 0)
        return replace(self, effect=ratio(self.weight * self.effect - part.weight * part.effect, weight), weight=weight)


@dataclass(frozen=True)
class Population:
    """How one column's effects are distributed: a mean and three variances."""

    typical: float
    """The effect of a typical category. It is not zero when a few large ones set the base rate."""
    between: float
    """The variance between categories, common to all banks."""
    others: float
    """Of the others' deviation from the common effect."""
    own: float
    """Of this bank's deviation from it."""
    inheritance: float = 1.0
    """The share of its parent's effect that a category takes on."""

    def centre(self, others: Others) -> Floats | float:
        return self.typical if others.inherited is None else self.typical + self.inheritance * others.inherited

    def spread(self, others: Others) -> Floats | float:
        """The variance of the common effect about the centre."""
        return self.between if others.doubt is None else self.between + self.inheritance**2 * others.doubt

    def trust(self, others: Others) -> Floats:
        return self.spread(others) * self.precision(others)

    def precision(self, others: Others) -> Floats:
        """One over the variance of the others' effect, before it is seen."""
        return others.weight / (others.weight * (self.spread(others) + self.others) + VARIANCE_PER_WEIGHT)

    def expected(self, others: Others, trust: Floats) -> Floats:
        """This bank's effect, judged from the others' alone."""
        centre = self.centre(others)
        return centre + trust * (others.effect - centre)

    def remaining(self, others: Others, trust: Floats) -> Floats:
        """The variance of this bank's effect once the others' is known and trusted this far."""
        return self.spread(others) * (1 - trust) + self.own


@dataclass(frozen=True)
class Smoothing:
    """How one column's tallies become encodings."""

    base: float
    binary: bool
    population: Population | None
    """None if there are no others and `strength` is given."""
    strength: float | None
    """The number of pseudo-rows, if it is the same for every category."""
    min_count: float
    offset: float = 0.0
    """Added last: to the log odds of a rate, or to a mean."""
    neutral: bool = False
    """Whether a missing value gets the base rate, whatever its loans did."""
    finite: bool = False
    """Whether a category of one class is given half a loan of the other, so that its log odds are finite."""
    parent: "Smoothing | None" = None
    """That of the level above."""

    def effect_of(self, values: Floats) -> Floats:
        return (values - self.base) / self._scale

    @property
    def _scale(self) -> float:
        return self.base * (1 - self.base) if self.binary else 1.0

    def pseudo_rows(self, others: Others) -> Tally:
        """What is believed of each category before its own rows are seen, as rows to add to them."""
        mean, strength = np.full(others.effect.shape, self.base), np.full(others.effect.shape, self.strength)
        if others.inherited is not None:
            mean = self.base + self._scale * others.inherited
        if population := self.population:
            trust = population.trust(others)
            mean = rate_of(population.expected(others, trust), self.base)
            if self.strength is None:
                strength = 1 / (population.remaining(others, trust) * self.base * (1 - self.base))
        # With no pseudo-rows at all, a category without rows would have no value.
        strength = np.maximum(strength, 1e-100)
        return Tally(strength, strength * mean)

    def as_rows(self, others: Others) -> Tally:
        """The others' evidence, unsmoothed, as the rows of this bank that would say as much."""
        if not self.population:
            return Tally(np.zeros(len(others.weight)), np.zeros(len(others.weight)))
        apart = self.population.others + self.population.own
        rows = others.weight / (others.weight * apart + VARIANCE_PER_WEIGHT) / (self.base * (1 - self.base))
        return Tally(rows, rows * rate_of(others.effect, self.base))

    def counted(self, own: Tally) -> Tally:
        """The tally without categories that have too few rows to count."""
        return own.where(own.count >= self.min_count) if self.min_count else own

    def encode(self, own: Tally, others: Others) -> Floats:
        return self.blend(self.counted(own), others)

    def blend(self, counted: Tally, others: Others) -> Floats:
        blend = counted + self.pseudo_rows(others)
        if self.finite:
            blend += half_loan(counted, self.base)
        return self._shift(blend.total / blend.count)

    @cached_property
    def fallback(self) -> float:
        """The encoding of a category that nobody has seen, nor any parent of it."""
        parent = self.parent
        return float(self.orphaned(parent.effect_of(np.array([parent.fallback])) if parent else None)[0])

    def orphaned(self, inherited: Floats | None) -> Floats:
        """The encodings of categories that nobody has seen, from what they inherit."""
        nothing = np.zeros(1 if inherited is None else len(inherited))
        return self.encode(Tally(nothing, nothing), Others(nothing, nothing, inherited))

    def bequest(self, own: Tally, others: Others) -> tuple[Floats, Floats]:
        """The effect that children inherit from a parent with these figures, and its variance."""
        rows = self.counted(own).count + self.pseudo_rows(others).count
        return self.effect_of(self.encode(own, others)), 1 / (rows * self._scale)

    def _shift(self, values: Floats) -> Floats:
        if not self.binary:
            return values + self.offset
        odds = values * float(np.exp(self.offset))
        return odds / (odds + (1 - values))

    def calibrated(self, own: Tally, others: Others) -> "Smoothing":
        """With the offset that makes the mean encoding of the bank's rows equal its base rate."""
        smoothing, rows, values = self, own.count, self.encode(own, others)
        for _ in range(20):
            current = smoothing._shift(values)
            slope = (rows * current * (1 - current)).sum() if self.binary else rows.sum()
            step = float(ratio((rows * (self.base - current)).sum(), slope))
            smoothing = replace(smoothing, offset=smoothing.offset + (np.clip(step, -1, 1) if self.binary else step))
            if abs(step) < 1e-9:
                break
        return smoothing
