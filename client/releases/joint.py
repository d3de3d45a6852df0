"""A bank's joint encodings for one release: the others' evidence blended with its own tallies of that time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from fedenc.client.encoders.blend import Smoothing
from fedenc.client.encoders.column import FittedColumn, Origin, Recipe, fit_smoothing
from fedenc.client.encoders.evidence import ColumnEvidence, Evidence
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.node.disclosure import Disclosure
from fedenc.client.releases.received import Received
from fedenc.common.arrays import map_columns
from fedenc.common.statistics.periods import day_of


@dataclass(frozen=True, eq=False, repr=False)
class JointTable:
    """What a bank stores. The smoothing is fitted once, so that no upgrade moves a model's inputs."""

    received: Received
    smoothing: dict[str, Smoothing]

    @classmethod
    def of(cls, received: Received) -> "JointTable":
        book = received.disclosure.book
        base = book.base if book.rows else received.release.base_rate
        return cls(received, _fit(received.disclosure, base, received.evidence.columns))

    def columns(self) -> dict[str, FittedColumn]:
        """Under the plan's names."""
        evidence = self.received.evidence
        return _columns(self.received.disclosure, self.smoothing, evidence.columns, evidence.release)

    def encoder(self) -> TargetEncoder:
        """Fitted, under the bank's own column names."""
        columns = self.received.disclosure.book.under_own_names(self.columns())
        return TargetEncoder(evidence=evidence_of(columns)).with_columns(columns)


def local_encoder(disclosure: Disclosure) -> TargetEncoder:
    """What the bank has without the others."""
    columns = _columns(disclosure, _fit(disclosure, disclosure.book.base, {}), {}, None)
    return TargetEncoder().with_columns(disclosure.book.under_own_names(columns))


def evidence_of(columns: Mapping[str, FittedColumn]) -> Evidence:
    release = next((column.origin.release for column in columns.values()), None)
    return Evidence({name: column.evidence for name, column in columns.items() if column.evidence}, release)


def _recipe(disclosure: Disclosure, name: str, evidence: Mapping[str, ColumnEvidence]) -> Recipe:
    plan = disclosure.plan
    return Recipe(width=plan.widths.get(name, 0), neutral=name in plan.neutral_missing, evidence=evidence.get(name))


def _fit(disclosure: Disclosure, base: float, evidence: Mapping[str, ColumnEvidence]) -> dict[str, Smoothing]:
    book = disclosure.book

    def fit(name: str) -> Smoothing:
        return fit_smoothing(book.columns[name].names, book.restored(name), base, _recipe(disclosure, name, evidence))

    return dict(zip(book.columns, map_columns(fit, book.columns, book.rows), strict=True))


def _columns(
    disclosure: Disclosure,
    smoothing: Mapping[str, Smoothing],
    evidence: Mapping[str, ColumnEvidence],
    release: str | None,
) -> dict[str, FittedColumn]:
    book, plan, origin = disclosure.book, disclosure.plan, Origin(release=release)
    if plan.dated:
        as_of = day_of(disclosure.period)
        origin = replace(origin, known_from=plan.window_days and as_of - plan.window_days, known_before=as_of)
    return {
        name: FittedColumn.of(
            cells.names, book.restored(name), smoothing[name], _recipe(disclosure, name, evidence), cells.tally, origin
        )
        for name, cells in book.columns.items()
    }
