"""Warnings for a bank whose own rows contradict the other banks. They stay at the bank."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from fedenc.client.encoders.blend import Others
from fedenc.client.encoders.evidence import ColumnEvidence
from fedenc.client.node.book import Cells
from fedenc.client.releases.received import Received
from fedenc.common.arrays import Floats, ratio
from fedenc.common.errors import counted, listed
from fedenc.common.statistics.effects import VOTING_WEIGHT, effect_of, log_odds_ratio
from fedenc.common.tables.categories import MISSING

_BARELY, _COMMON, _FEW_LOANS = 0.1, 5, 100
_FAR_DEVIATIONS = 4
_OPPOSED_DEVIATIONS = 3
_ORDINARY_VARIANCE = 0.125
"""Between two honest banks' effects."""
_CHECK_LABEL = "Check that the label is 1 for a default, and not the wrong way round."


@dataclass(frozen=True)
class Disagreement:
    message: str
    column: str | None = None
    categories: tuple[str, ...] = ()
    """Those far from the other banks, the farthest first."""

    def __str__(self) -> str:
        return self.message


def disagreements(received: Received) -> list[Disagreement]:
    book = received.disclosure.book
    base, consortium, found = book.base, received.release.base_rate, []
    if base > 0.5 and log_odds_ratio(np.array(base), consortium) > 0.5:
        found.append(Disagreement(f"{base:.0%} of the loans are defaults, far above the other banks. {_CHECK_LABEL}"))
    for column, cells in book.columns.items():
        evidence = received.evidence.columns[column]
        others = evidence.others.take(evidence.locate(cells.names))
        own = book.restored(column)
        information, effect = own.count * base * (1 - base), effect_of(own.total / own.count, base)
        distance = _distance(effect, information, others)
        far = np.argsort(-distance, kind="stable")[: np.count_nonzero(distance > _FAR_DEVIATIONS)]
        names = tuple(cells.names.take(far).to_pylist())
        if (shared := _overlap(cells, evidence)) < _BARELY:
            message = (
                f"In column {column!r}, only {shared:.0%} of the loans in the bank's common categories are in one that "
                "was released. If the banks should share them, check that all write the codes in the same way: the "
                "same code list, leading zeros and language."
            )
            found.append(Disagreement(message, column))
        if _agreement(effect, information, others) < -_OPPOSED_DEVIATIONS:
            message = f"In column {column!r}, what the other banks find risky is safe here. {_CHECK_LABEL}"
            found.append(Disagreement(message, column, names))
        elif names:
            count = counted(len(names), "category is", "categories are")
            message = (
                f"In column {column!r}, {count} far from the other banks: {listed(names, 5)}. "
                "Check those loans' labels and codes; if they are right, another bank's may be wrong."
            )
            found.append(Disagreement(message, column, names))
    return found


def _overlap(cells: Cells, evidence: ColumnEvidence) -> float:
    """The share of loans in released categories, among those with enough here to be released. NaN if they are few."""
    rows = cells.tally.count * (cells.tally.count >= _COMMON) * np.asarray(pc.not_equal(cells.names, MISSING))
    return float(rows[evidence.locate(cells.names) >= 0].sum() / rows.sum()) if rows.sum() >= _FEW_LOANS else np.nan


def _distance(effect: Floats, information: Floats, others: Others) -> Floats:
    """In standard deviations; zero where either side has too few rows for that to mean anything."""
    comparable = (information >= VOTING_WEIGHT) & (others.weight > 0)
    variance = 1 / information + ratio(np.ones(1), others.weight) + _ORDINARY_VARIANCE
    # A risky category's defaults vary more than they would at the base rate.
    variance *= np.maximum(1, 1 + others.effect)
    return np.where(comparable, abs(effect - others.effect) / np.sqrt(variance), 0)


def _agreement(effect: Floats, information: Floats, others: Others) -> float:
    """The z-score of the slope of own effects on the others', against no relation at all."""
    own, theirs = (weight / (1 + weight * _ORDINARY_VARIANCE / 2) for weight in (information, others.weight))
    # Capped, so that a few categories which another bank mislabels cannot decide.
    signal = np.clip(others.effect * theirs / (theirs + 1 / _ORDINARY_VARIANCE), -0.5, 0.5)
    return float(ratio((own * signal * effect).sum(), np.sqrt((own * signal**2).sum())))
