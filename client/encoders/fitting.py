"""How a column is to be fitted, and the fit of its smoothing at each level."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.client.encoders.blend import Others, Smoothing
from fedenc.client.encoders.evidence import ColumnEvidence
from fedenc.client.encoders.family import Family, inheriting
from fedenc.client.encoders.likelihood import fit_population, fit_strength
from fedenc.client.encoders.similar import Likeness
from fedenc.common.arrays import Flags
from fedenc.common.statistics.tally import Tally, Target
from fedenc.common.tables.categories import MISSING
from fedenc.common.tables.lineage import Lineage


@dataclass(frozen=True)
class Recipe:
    strength: float | None = None
    """The pseudo-rows, or None to fit the smoothing."""
    min_count: float = 0
    lineage: Lineage = field(default_factory=Lineage)
    neutral: bool = False
    evidence: ColumnEvidence | None = None
    similar: Likeness | None = None
    finite: bool = False


def fit_smoothing(names: pa.Array, own: Tally, base: float, recipe: Recipe, amounts: Target | None = None) -> Smoothing:
    """From the tally alone for a binary label. A continuous target needs its `amounts` too."""
    own = own.where(~blank(names, recipe.neutral))
    smoothing, others = _fit_level(names, own, base, recipe, amounts)
    return smoothing.calibrated(own, others) if recipe.strength is None else smoothing


def blank(names: pa.Array, neutral: bool) -> Flags:
    """Where a name is the missing one and is to be neutral."""
    return np.asarray(pc.equal(names, MISSING)) if neutral else np.zeros(len(names), bool)


def _fit_level(
    names: pa.Array, own: Tally, base: float, recipe: Recipe, amounts: Target | None
) -> tuple[Smoothing, Others]:
    smoothing = Smoothing(
        base, amounts is None, None, recipe.strength, recipe.min_count, neutral=recipe.neutral, finite=recipe.finite
    )
    evidence, steps = recipe.evidence, recipe.lineage.steps
    if steps:
        parents = steps[0].apply(names)
        above = replace(recipe, lineage=Lineage(steps=steps[1:]), neutral=False, evidence=evidence and evidence.parent)
        fitted, _ = _fit_level(parents.names, own.grouped(parents.codes, len(parents.names)), base, above, amounts)
        smoothing = replace(smoothing, parent=fitted)
    family = Family.of(names, own, steps, smoothing, evidence)
    others, _ = inheriting(names, smoothing.counted(own), evidence, family)
    everywhere = (own, others)
    if evidence and not steps:
        # Categories that only the others hold still show how far categories differ. Their parents are not known.
        at = evidence.locate(names)
        unheld = np.delete(np.arange(len(evidence.tokens)), at[at >= 0])
        own_at = np.concatenate([np.arange(len(names)), np.full(len(unheld), -1)])
        everywhere = (own.take(own_at), evidence.others.take(np.concatenate([at, unheld])))
    if amounts is None and (recipe.strength is None or evidence):
        smoothing = replace(smoothing, population=fit_population(*everywhere, base))
    elif amounts and recipe.strength is None:
        smoothing = replace(smoothing, strength=fit_strength(own, amounts, others.inherited))
    return smoothing, others
