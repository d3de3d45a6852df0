"""Each loan's label and dates, from the bank's own columns, and the checks on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import combinations, product

import numpy as np
import pandas as pd

from fedenc.client.deploy.config import BankConfig
from fedenc.client.labels import horizon
from fedenc.common.arrays import Flags, Floats, Ints
from fedenc.common.errors import InputError, about, counted
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics.periods import NEVER, day_of
from fedenc.common.tables.categories import factorise
from fedenc.common.tables.dates import read_days
from fedenc.common.tables.targets import first_of, found_in, number_in

_MOST_UNTRUSTED = 0.05

Dates = Sequence[tuple[str | None, Ints | None]]
"""Columns by name, each None if the config has none."""


@dataclass(frozen=True)
class Outcomes:
    labels: Floats
    """NaN for a loan that is left out."""
    days: Ints | None
    known: Ints | None
    """When each label was known, if the plan is dated."""
    events: Ints | None
    findings: list[str]
    """What each check left out."""


def outcome_columns(config: BankConfig, settings: Settings) -> list[str]:
    needed = ["loan_date"] * settings.dated + ["event_date", "extract_date"] * bool(settings.bad_within_months)
    if absent := [key for key in needed if getattr(config, key) is None]:
        raise InputError(f"The plan goes by dates, so the bank's config needs {' and '.join(absent)}. Add that there.")
    dates = (config.loan_date, config.disbursed_date, config.event_date, config.outcome_date, config.extract_date)
    return [config.label] * (not settings.bad_within_months) + [name for name in dates if isinstance(name, str)]


def read_outcomes(table: pd.DataFrame, config: BankConfig, settings: Settings) -> Outcomes:
    def dates(column: str | date | None, blank_ok: bool = True) -> Ints | None:
        if not isinstance(column, str):
            return None if column is None else np.full(len(table), day_of(column))
        with about(f"column {column!r}"):
            return read_days(table[column], config.date_format, blank_ok)

    def leave_out(rows: Flags, why: str) -> None:
        if count := int((rows & ~np.isnan(labels)).sum()):
            findings.append(f"{counted(count, 'loan is', 'loans are')} left out: {why}.")
            labels[rows] = np.nan

    days, extract = dates(config.loan_date, blank_ok=False), dates(config.extract_date, blank_ok=False)
    event, outcome = dates(config.event_date), dates(config.outcome_date)
    findings: list[str] = []
    if settings.bad_within_months and days is not None and event is not None and extract is not None:
        labels = horizon(days, event, extract, settings.bad_within_months).labels
    else:
        with about(f"column {config.label!r}"):
            given = _labels(table[config.label], config)
        labels = np.nan_to_num(given)
        leave_out(np.isnan(given), "the outcome is still open")
    if days is None:
        return Outcomes(labels, None, None, None, findings)

    begun = [(config.loan_date, days), (config.disbursed_date, dates(config.disbursed_date))]
    ended = [(config.event_date, event), (config.outcome_date, outcome)]
    for wrong, why in _out_of_order(table, begun, ended):
        leave_out(wrong, f"{why}, so the label is not trusted")
    if not settings.dated:
        return Outcomes(labels, days, None, None, findings)
    if outcome is not None and (undated := (outcome == NEVER) & ~np.isnan(labels)).any():
        raise InputError(
            f"column {config.outcome_date!r}: the date is missing in {first_of(undated, table[config.outcome_date])}. "
            "Give the day on which the label was known, for good loans too."
        )
    known = settings.known_days(days, outcome)
    if extract is not None:
        leave_out(known > extract, "good or bad, the outcome period had not ended by the extract")
    if event is not None and (late := int(((labels == 1) & (event > known) & (event != NEVER)).sum())):
        findings.append(
            f"{counted(late, 'default')} came after the label's delay: until then, such a loan counts as good."
        )
    return Outcomes(labels, days, known, event, findings)


def _out_of_order(table: pd.DataFrame, begun: Dates, ended: Dates) -> Iterator[tuple[Flags, str]]:
    """The rows that break each rule. If many do, the fault is in the columns and not in the rows."""
    today = np.array([day_of(date.today()) + 1])
    for (first, before), (second, after) in [
        *combinations(begun, 2),
        *product(begun, ended),
        (begun[0], (None, today)),
    ]:
        if first and before is not None and after is not None:
            wrong = (before > after) & (before != NEVER)
            why = f"{first!r} is after {second!r}" if second else f"{first!r} is in the future"
            if wrong.sum() > max(_MOST_UNTRUSTED * len(table), 3):
                raise InputError(f"{why} in {first_of(wrong, table[first])}. Check those columns, and date_format.")
            yield wrong, why


def _labels(column: "pd.Series[str]", config: BankConfig) -> Floats:
    """1, 0, or NaN for an outcome that is still open."""
    rows = factorise(column)
    meanings = {name: value for names, value in zip(config.outcomes, (1, 0, np.nan), strict=True) for name in names}
    found = (meanings.get(name, meanings.get(f"{number_in(name):g}", -1)) for name in rows.names.to_pylist())
    labels: Floats = np.fromiter(found, np.float64)[rows.codes]
    if (unknown := labels < 0).any():
        raise InputError(
            f"{found_in(unknown, column)}. In the config, list each label under default_values, good_values or, "
            'if the outcome is not known yet, open_values. A blank is "".'
        )
    return labels
