"""A bank's joint encodings for one release: the others' evidence blended with its own tallies of that time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fedenc.client.encoders.blend import Smoothing
from fedenc.client.encoders.column import FittedColumn, Origin
from fedenc.client.encoders.evidence import ColumnEvidence, Evidence
from fedenc.client.encoders.fitting import Recipe, fit_smoothing
from fedenc.client.encoders.target_encoder import Scale, TargetEncoder
from fedenc.client.node.book import Book
from fedenc.client.node.disclosure import Disclosure
from fedenc.client.releases.received import Received
from fedenc.common.arrays import map_columns
from fedenc.common.protocol.plan import Settings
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

    def encoder(self, **settings: Any) -> TargetEncoder:
        """Fitted, under the bank's own column names."""
        columns = under_own_names(self.columns(), self.received.disclosure.book)
        return joint_encoder(evidence_of(columns), **settings).with_columns(columns)


def joint_encoder(evidence: Evidence, **settings: Any) -> TargetEncoder:
    """Not fitted yet."""
    return TargetEncoder(evidence=evidence, columns=evidence.only_encoded, **settings)


def planned_encoder(plan: Settings) -> TargetEncoder:
    """A local encoder of the plan's columns, not fitted yet."""
    return TargetEncoder(
        widths=plan.widths or None,
        missing_codes=plan.missing_codes or None,
        parents=plan.parents or None,
        crosses=plan.crosses or None,
        columns=None if plan.inputs == list(plan.columns) else plan.columns,
        missing=plan.neutral_missing or "category",
    )


def under_own_names(columns: Mapping[str, FittedColumn], book: Book) -> dict[str, FittedColumn]:
    def renamed(column: FittedColumn) -> FittedColumn:
        lineage = column.recipe.lineage.renamed(book.own_names)
        evidence = column.evidence and replace(column.evidence, lineage=lineage)
        return replace(column, recipe=replace(column.recipe, lineage=lineage, evidence=evidence))

    return {book.own_names.get(name, name): renamed(column) for name, column in columns.items()}


def local_encoder(disclosure: Disclosure, output: Scale = "rate") -> TargetEncoder:
    """What the bank has without the others."""
    columns = _columns(disclosure, _fit(disclosure, disclosure.book.base, {}), {}, None)
    return TargetEncoder(output=output).with_columns(under_own_names(columns, disclosure.book))


def evidence_of(columns: Mapping[str, FittedColumn]) -> Evidence:
    release = next((column.origin.release for column in columns.values()), None)
    return Evidence({name: column.evidence for name, column in columns.items() if column.evidence}, release)


def _recipes(plan: Settings, evidence: Mapping[str, ColumnEvidence]) -> dict[str, Recipe]:
    return {
        name: Recipe(lineage=lineage, neutral=name in plan.neutral_missing, evidence=evidence.get(name))
        for name, lineage in plan.lineages.items()
    }


def _fit(disclosure: Disclosure, base: float, evidence: Mapping[str, ColumnEvidence]) -> dict[str, Smoothing]:
    book, recipes = disclosure.book, _recipes(disclosure.plan, evidence)

    def fit(name: str) -> Smoothing:
        return fit_smoothing(book.columns[name].names, book.restored(name), base, recipes[name])

    return dict(zip(book.columns, map_columns(fit, book.columns, book.rows), strict=True))


def _columns(
    disclosure: Disclosure,
    smoothing: Mapping[str, Smoothing],
    evidence: Mapping[str, ColumnEvidence],
    release: str | None,
) -> dict[str, FittedColumn]:
    book, plan, origin = disclosure.book, disclosure.plan, Origin(release=release)
    recipes = _recipes(plan, evidence)
    if plan.dated:
        as_of = day_of(disclosure.period)
        origin = replace(
            origin, known_from=plan.window_days and as_of - plan.window_days, known_before=as_of, stale_from=as_of
        )
    return {
        name: FittedColumn.of(cells.names, book.restored(name), smoothing[name], recipes[name], cells.tally, origin)
        for name, cells in book.columns.items()
    }
