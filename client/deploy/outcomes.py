"""Each loan's label and dates, from the bank's own columns, and the checks on them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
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
from fedenc.common.tables.decimals import number_in
from fedenc.common.tables.targets import first_of, found_in

_MOST_UNTRUSTED = 0.05

Dates = Sequence[tuple[str | None, Ints | None]]
"""Columns by name, each None if the config has none."""


@dataclass
class Findings:
    """What the checks found, in counts that add up over chunks."""

    rows: int = 0
    labelled: int = 0
    defaults: int = 0
    late: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    """By the reason."""
    out_of_order: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By the rule, how many rows break it, and the first."""

    @classmethod
    def sum(cls, parts: Sequence["Findings"]) -> "Findings":
        total = cls()
        for part in parts:
            for name in ("rows", "labelled", "defaults", "late"):
                setattr(total, name, getattr(total, name) + getattr(part, name))
            total.left_out += part.left_out
            for why, (rows, first) in part.out_of_order.items():
                before, first = total.out_of_order.get(why, (0, first))
                total.out_of_order[why] = (before + rows, first)
        return total

    def lines(self) -> list[str]:
        late = f"{counted(self.late, 'default')} came after the label's delay: until then, such a loan counts as good."
        left_out = [f"{counted(rows, 'loan is', 'loans are')} left out: {why}." for why, rows in self.left_out.items()]
        return left_out + [late] * bool(self.late)

    def require_order(self) -> None:
        """If many rows break a rule, the fault is in the columns and not in the rows."""
        for why, (rows, first) in self.out_of_order.items():
            if rows > max(_MOST_UNTRUSTED * self.rows, 3):
                raise InputError(f"{why} in {rows:,} rows, first at row {first}. Check those columns, and date_format.")


@dataclass(frozen=True)
class Outcomes:
    labels: Floats
    """NaN for a loan that is left out."""
    days: Ints | None
    known: Ints | None
    """When each label was known, if the plan is dated."""
    events: Ints | None
    findings: Findings

    def __post_init__(self) -> None:
        self.findings.labelled, self.findings.defaults = int((self.labels >= 0).sum()), int((self.labels == 1).sum())


def outcome_columns(config: BankConfig, settings: Settings) -> list[str]:
    needed = ["loan_date"] * settings.dated + ["event_date", "extract_date"] * bool(settings.bad_within_months)
    if absent := [key for key in needed if getattr(config, key) is None]:
        raise InputError(f"The plan goes by dates, so the bank's config needs {' and '.join(absent)}. Add that there.")
    return [config.label] * (not settings.bad_within_months) + date_columns(config)


def date_columns(config: BankConfig) -> list[str]:
    dates = (config.loan_date, config.disbursed_date, config.event_date, config.outcome_date, config.extract_date)
    return list(dict.fromkeys(name for name in dates if isinstance(name, str)))


def read_outcomes(
    table: pd.DataFrame, config: BankConfig, settings: Settings, formats: Mapping[str, str | None] | None = None
) -> Outcomes:
    def dates(column: str | date | None, blank_ok: bool = True) -> Ints | None:
        if not isinstance(column, str):
            return None if column is None else np.full(len(table), day_of(column))
        with about(f"column {column!r}"):
            return read_days(table[column], config.date_format or (formats or {}).get(column), blank_ok)

    def leave_out(rows: Flags, why: str) -> None:
        if count := int((rows & ~np.isnan(labels)).sum()):
            findings.left_out[why] += count
            labels[rows] = np.nan

    days, extract = dates(config.loan_date, blank_ok=False), dates(config.extract_date, blank_ok=False)
    event, outcome = dates(config.event_date), dates(config.outcome_date)
    findings = Findings(len(table))
    if settings.bad_within_months and days is not None and event is not None and extract is not None:
        labels = horizon(days, event, extract, settings.bad_within_months).labels
    else:
        with about(f"column {config.label!r}"):
            given = read_labels(table[config.label], config)
        labels = np.nan_to_num(given)
        leave_out(np.isnan(given), "the outcome is still open")
    if days is None:
        return Outcomes(labels, None, None, None, findings)

    begun = [(config.loan_date, days), (config.disbursed_date, dates(config.disbursed_date))]
    ended = [(config.event_date, event), (config.outcome_date, outcome)]
    for wrong, why in _out_of_order(begun, ended):
        if wrong.any():
            findings.out_of_order[why] = (int(wrong.sum()), int(table.index[int(wrong.argmax())]))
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
    if event is not None:
        findings.late = int(((labels == 1) & (event > known) & (event != NEVER)).sum())
    return Outcomes(labels, days, known, event, findings)


def _out_of_order(begun: Dates, ended: Dates) -> Iterator[tuple[Flags, str]]:
    """The rows that break each rule."""
    today = np.array([day_of(date.today()) + 1])
    for (first, before), (second, after) in [
        *combinations(begun, 2),
        *product(begun, ended),
        (begun[0], (None, today)),
    ]:
        if first and before is not None and after is not None:
            wrong = (before > after) & (before != NEVER)
            why = f"{first!r} is after {second!r}" if second else f"{first!r} is in the future"
            yield wrong, why


def read_labels(column: "pd.Series[str]", config: BankConfig) -> Floats:
    """1, 0, or NaN for an outcome that is still open."""
    rows = factorise(column)
    meanings = {name: value for names, value in zip(config.outcomes, (1, 0, np.nan), strict=True) for name in names}
    found = (meanings.get(name, meanings.get(f"{number_in(name):g}", -1)) for name in rows.names.to_pylist())
    labels: Floats = np.fromiter(found, np.float64)[rows.codes]
    if (unknown := labels < 0).any():
        raise InputError(
            f"{found_in(unknown, column)}. List each label under default_values, good_values or, "
            'if the outcome is not known yet, open_values. A blank is "". They are keys of the config, or options.'
        )
    return labels


def labelled(table: pd.DataFrame, config: BankConfig, notices: list[str]) -> pd.DataFrame:
    """With the label as 1 and 0, and without the open loans, if the config lists its values."""
    if not (config.default_values or config.open_values):
        return table
    with about(f"column {config.label!r}"):
        labels = read_labels(table[config.label], config)
    if still_open := int(np.isnan(labels).sum()):
        notices.append(f"Left out of {config.file} for having no outcome yet: {counted(still_open, 'loan')}.")
    return table.assign(**{config.label: labels})[~np.isnan(labels)]
