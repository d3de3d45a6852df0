"""Warnings for a bank whose own rows contradict the other banks. They stay at the bank."""

from dataclasses import dataclass

import numpy as np

from fedenc.client.encoders.blend import Others
from fedenc.client.encoders.evidence import Evidence
from fedenc.client.node.book import Book
from fedenc.common.arrays import Floats, ratio
from fedenc.common.errors import listed
from fedenc.common.statistics.effects import VOTING_WEIGHT, effect_of

_DEVIATIONS = 4
_ORDINARY_VARIANCE = 0.125
_OPPOSED_DEVIATIONS = 3


@dataclass(frozen=True)
class Disagreement:
    column: str
    categories: tuple[str, ...]
    """Far from the other banks, the farthest first."""
    opposed: bool
    """The column as a whole ranks risk the other way round."""

    def __str__(self) -> str:
        if self.opposed:
            return (
                f"Column {self.column!r} as a whole runs against the other banks: what they find risky is safe "
                "here. Check that the label is 1 for a default, and not the wrong way round."
            )
        count = len(self.categories)
        return (
            f"In column {self.column!r}, {count:,} {'category is' if count == 1 else 'categories are'} far from "
            f"the other banks: {listed(self.categories, 5)}. Check those loans' labels and codes; if they are "
            "right, another bank's may be wrong."
        )


def disagreements(book: Book, evidence: Evidence) -> list[Disagreement]:
    base = float((book.whole.total[0] + 0.5) / (book.whole.count[0] + 1))
    found = []
    for column, cells in book.columns.items():
        others = evidence.columns[column].others.take(evidence.columns[column].locate(cells.names))
        information = cells.tally.count * base * (1 - base)
        effect = effect_of(cells.tally.total / cells.tally.count, base)
        distance = _distance(effect, information, others)
        far = np.flatnonzero(distance > _DEVIATIONS)
        far = far[np.argsort(-distance[far], kind="stable")]
        opposed = _agreement(effect, information, others) < -_OPPOSED_DEVIATIONS
        if len(far) or opposed:
            found.append(Disagreement(column, tuple(cells.names.take(far).to_pylist()), opposed))
    return found


def _distance(effect: Floats, information: Floats, others: Others) -> Floats:
    """In standard deviations; zero where either side has too few rows for that to mean anything."""
    comparable = (information >= VOTING_WEIGHT) & (others.weight > 0)
    variance = 1 / information + ratio(np.ones(1), others.weight) + _ORDINARY_VARIANCE
    # A risky category's defaults vary more than they would at the base rate.
    variance *= np.maximum(1, 1 + others.effect)
    return np.where(comparable, abs(effect - others.effect) / np.sqrt(variance), 0)


def _agreement(effect: Floats, information: Floats, others: Others) -> float:
    """The z-score of the covariance between own and others' effects across the column."""
    own, theirs = (weight / (1 + weight * _ORDINARY_VARIANCE) for weight in (information, others.weight))
    products = own * effect * theirs * others.effect
    return float(ratio(products.sum(), np.sqrt((products**2).sum())))
