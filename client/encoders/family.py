"""A column's parents, level by level. Each category is smoothed toward what its parent's *other* loans say."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.blend import Others, Smoothing
from fedenc.client.encoders.evidence import ColumnEvidence, others_on
from fedenc.common.arrays import Floats, Ints
from fedenc.common.statistics.tally import Tally
from fedenc.common.tables.categories import find
from fedenc.common.tables.lineage import Step


@dataclass(frozen=True, eq=False)
class Ring:
    """For each category, its ancestor at one level, without the loans of the ancestor at the level below."""

    names: pa.Array
    own: Tally
    others: Others
    smoothing: Smoothing

    def take(self, at: Ints) -> "Ring":
        return Ring(self.names.take(at), self.own.take(at), self.others.take(at), self.smoothing)


@dataclass(frozen=True, eq=False)
class Family:
    step: Step
    names: pa.Array
    own: Tally
    smoothing: Smoothing
    evidence: ColumnEvidence | None
    above: "Family | None"

    @classmethod
    def of(
        cls, children: pa.Array, own: Tally, steps: tuple[Step, ...], below: Smoothing, evidence: ColumnEvidence | None
    ) -> "Family | None":
        """From the children's tally, smoothing and evidence."""
        if below.parent is None:
            return None
        parents, evidence = steps[0].apply(children), evidence and evidence.parent
        own = own.grouped(parents.codes, len(parents.names))
        above = cls.of(parents.names, own, steps[1:], below.parent, evidence)
        return cls(steps[0], parents.names, own, below.parent, evidence, above)

    def rings(self, children: pa.Array, own: Tally, others: Others) -> list[Ring]:
        """From this level up. `own` and `others` are the children's, which must not count twice."""
        parents = self.step.apply(children)
        whole, above = self.whole(parents.names)
        ring = whole.take(parents.codes)
        rest = replace(ring, own=ring.own.without(own, ring.smoothing.binary), others=ring.others.without(others))
        return [rest, *(higher.take(parents.codes) for higher in above)]

    def whole(self, names: pa.Array) -> tuple[Ring, list[Ring]]:
        """All that is known of categories of this level, and their rings."""
        if ((at := find(names, self.names)) < 0).any():
            return self._worked_out(names, at)
        ring, above = self._held
        return ring.take(at), [higher.take(at) for higher in above]

    @cached_property
    def _held(self) -> tuple[Ring, list[Ring]]:
        return self._worked_out(self.names, np.arange(len(self.names)))

    def _worked_out(self, names: pa.Array, at: Ints) -> tuple[Ring, list[Ring]]:
        own = self.own.take(at)
        others, rings = inheriting(names, self.smoothing.counted(own), self.evidence, self.above)
        return Ring(names, own, others, self.smoothing), rings


def inheriting(
    names: pa.Array, own: Tally, evidence: ColumnEvidence | None, family: Family | None
) -> tuple[Others, list[Ring]]:
    """What is known of each category apart from its `own` rows, and the rings that it inherits from."""
    others = others_on(names, evidence)
    if family is None:
        return others, []
    rings = family.rings(names, own, others)
    inherited, doubt = rings[0].smoothing.bequest(rings[0].own, rings[0].others)
    return replace(others, inherited=inherited, doubt=doubt), rings


def parents_values(family: Family | None, smoothing: Smoothing, names: pa.Array) -> Iterator[tuple[pa.Array, Floats]]:
    """For each level, the ancestors of `names` that have loans, and what a category gets if that is its nearest."""
    below = [smoothing]
    while family:
        names = family.step.apply(names).names
        whole, _ = family.whole(names)
        values = whole.smoothing.encode(whole.own, whole.others)
        for level in reversed(below):
            values = level.orphaned(level.effect_of(values))
        known = (whole.own.count > 0) | (whole.others.weight > 0)
        yield names.filter(known), values[known]
        below, family = [*below, family.smoothing], family.above
