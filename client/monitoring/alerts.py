"""The alerts. Each needs a change that is both large and too large to be chance."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fedenc.client.deploy.limits import Limits
from fedenc.client.monitoring.observed import Observed, ObservedColumn
from fedenc.common.arrays import Flags, Floats, ratio
from fedenc.common.errors import counted
from fedenc.common.statistics.drift import chance_of
from fedenc.common.statistics.tally import Tally

FLIPPED = "flipped labels"
_NAMED, _LISTED = 3, 20
_TESTS_PER_COLUMN = 5
_MORE_THAN_USUAL = 1.25


@dataclass(frozen=True)
class Alert:
    kind: str
    column: str | None
    message: str
    categories: tuple[str, ...] = ()
    """The first few that it is about, the largest change first."""


def find_alerts(observed: Observed, limits: Limits, hours: float) -> list[Alert]:
    chance = limits.significance / (_TESTS_PER_COLUMN * len(observed.columns) + 3)
    alerts = list(_of_labels(observed, limits, chance))
    flipped = any(alert.kind == FLIPPED for alert in alerts)
    for name, column in observed.columns.items():
        # Flipped labels move every category, and one cause is enough.
        alerts += [] if flipped else _moved(name, column, limits, chance)
        if column.rows.any() and column.rows_before.any():
            alerts += [*_fallen(name, column, limits, chance), *_new(name, column, limits, hours, chance)]
            alerts += _missing(name, column, limits, chance)
        if column.shift.psi > limits.psi and column.shift.chance < chance:
            alerts.append(
                Alert("shift", name, f"The encoded values of {name!r} have shifted: PSI {column.shift.psi:.2f}.")
            )
    return alerts


def rate(cells: Tally) -> Floats:
    return ratio(cells.total, cells.count, np.nan)


def shares(rows: Floats) -> Tally:
    return Tally(np.full(len(rows), rows.sum()), rows)


def _of_labels(observed: Observed, limits: Limits, chance: float) -> Iterator[Alert]:
    before, now, newest = (rate(loans).item() for loans in (observed.loans_before, observed.loans, observed.newest))
    flipped = (newest - 0.5) * (before - 0.5) < 0 and abs(newest - (1 - before)) < abs(newest - before)
    if flipped and chance_of(observed.loans_before, observed.newest) < chance:
        message = f"{newest:.0%} of the newest loans are defaults, against {before:.1%} before."
        yield Alert(FLIPPED, None, f"{message} The label feed looks flipped: check what 1 means in it.")
    elif abs(now - before) > limits.move * before and chance_of(observed.loans_before, observed.loans) < chance:
        yield Alert("base rate", None, f"The default rate went from {before:.2%} to {now:.2%}. Check the label feed.")
    elif abs(newest - before) > limits.move * before and chance_of(observed.loans_before, observed.newest) < chance:
        message = f"{newest:.2%} of the newest loans are defaults, against {before:.2%} before. Check the label feed."
        yield Alert("base rate", None, message)


def _moved(name: str, column: ObservedColumn, limits: Limits, chance: float) -> Iterator[Alert]:
    before, now = rate(column.rates_before), rate(column.rates)
    large = np.maximum(column.rows_before, column.rows) > limits.move_rows
    chances = chance_of(column.rates_before, column.rates)
    found = large & (abs(now - before) > limits.move * before) & (chances < chance / max(large.sum(), 1))
    yield from _naming("moved", name, column, found, chances, "moved", before, now)


def _fallen(name: str, column: ObservedColumn, limits: Limits, chance: float) -> Iterator[Alert]:
    before, now = shares(column.rows_before), shares(column.rows)
    # Fewer blanks are no fault, and a category too small to go missing is not tested.
    tested = (rate(before) * now.count > 5) & (np.arange(len(column.rows)) > 0)
    chances = chance_of(before, now)
    found = tested & (rate(now) < (1 - limits.share_fall) * rate(before)) & (chances < chance / max(tested.sum(), 1))
    yield from _naming("share fell", name, column, found, chances, "fell as a share of rows", rate(before), rate(now))


def _new(name: str, column: ObservedColumn, limits: Limits, hours: float, chance: float) -> Iterator[Alert]:
    new = (column.rows_before == 0) & (column.rows > 0) & (np.arange(len(column.rows)) > 0)
    # Good and Turing: new categories usually take as many rows as those of one loan did.
    usual = Tally(column.rows_before.sum(keepdims=True), column.singles)
    now = Tally(column.rows.sum(keepdims=True), column.rows[new].sum(keepdims=True))
    many = new.sum() > limits.new_per_hour * hours or column.rows[new].max(initial=0) > limits.missing * now.count
    if many and rate(now) > _MORE_THAN_USUAL * rate(usual) and chance_of(usual, now) < chance:
        names = _first(column, new, -column.rows)
        yield Alert(
            "new categories",
            name,
            f"{name!r} has {counted(int(new.sum()), 'new category', 'new categories')}, in {rate(now).item():.1%} of "
            f"the rows where {rate(usual).item():.1%} is usual, such as {', '.join(map(_shown, names[:_NAMED]))}.",
            names,
        )


def _missing(name: str, column: ObservedColumn, limits: Limits, chance: float) -> Iterator[Alert]:
    before, now = (shares(rows).take(np.array([0])) for rows in (column.rows_before, column.rows))
    if rate(now) > max(limits.missing, (1 + limits.move) * rate(before).item()) and chance_of(before, now) < chance:
        yield Alert(
            "missing",
            name,
            f"{name!r} is missing in {rate(now).item():.1%} of rows, up from {rate(before).item():.1%}.",
        )


def _naming(
    kind: str, name: str, column: ObservedColumn, found: Flags, chances: Floats, did: str, before: Floats, now: Floats
) -> Iterator[Alert]:
    if found.any():
        names, at = _first(column, found, chances), _order(found, chances)[:_NAMED]
        shown = (
            f"{_shown(category)} from {before[i]:.2%} to {now[i]:.2%}" for category, i in zip(names, at, strict=False)
        )
        count = counted(int(found.sum()), "category", "categories")
        yield Alert(kind, name, f"In {name!r}, {count} {did}: {', '.join(shown)}.", names)


def _order(found: Flags, rank: Floats) -> list[int]:
    at: list[int] = np.flatnonzero(found)[np.argsort(rank[found], kind="stable")][:_LISTED].tolist()
    return at


def _first(column: ObservedColumn, found: Flags, rank: Floats) -> tuple[str, ...]:
    return tuple(column.names.take(_order(found, rank)).to_pylist())


def _shown(category: str) -> str:
    return f"{category[:60]!r}" if category else "the blank"
