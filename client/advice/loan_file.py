"""Advice on a whole loan file, and a config and a draft plan to start from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from fedenc.client.advice.choosing import MANY_CATEGORIES, recommend
from fedenc.client.advice.kinds import date_problem, kind_of
from fedenc.client.advice.profile import Profile, measure, outline
from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.outcomes import outcome_columns, read_outcomes
from fedenc.common.arrays import map_columns
from fedenc.common.documents import toml_line
from fedenc.common.errors import InputError, about, listed
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics.drift import cramers_v
from fedenc.common.tables.categories import Factorised, factorise
from fedenc.common.tables.dates import read_days
from fedenc.common.tables.reading import read_all
from fedenc.common.tables.targets import require_apart

_REDUNDANT, _ROWS_FOR_PAIRS = 0.7, 50_000
_UNDATED = Settings(columns=("any",))


@dataclass(frozen=True)
class Advice:
    rows: int
    defaults: int
    columns: list[Profile]
    config: BankConfig
    notices: list[str]

    def plan_text(self) -> str:
        """The columns that other banks' evidence could help with, as a draft for the operator or for `simulate`."""
        measured = [p for p in self.columns if p.iv is not None and p.kind != "list"]
        wanted = [p for p in measured if p.encoder or p.categories > MANY_CATEGORIES] or measured
        if not wanted:
            raise InputError("No column holds categories, so there is no plan to write. Name some with --columns.")
        keys = {
            "columns": [p.column for p in wanted],
            "widths": {p.column: p.width for p in wanted if p.width},
            "parents": {p.column: p.parents for p in wanted if p.parents},
        }
        lines = (f"{toml_line(key, value)}\n" for key, value in keys.items() if value)
        return "# A draft. Each column and each parent costs epsilon, so keep the ones that you need.\n" + "".join(
            lines
        )


def advise(config: BankConfig, columns: Sequence[str] | None) -> Advice:
    """On these columns as categories or, without any, on all the file's by what they appear to hold."""
    path, roles = Path(config.file), [*outcome_columns(config, _UNDATED), *filter(None, [config.loan_id])]
    require_apart(config.label, columns or ())
    wanted = list(dict.fromkeys([*roles, *(columns or ())]))
    notices = list[str]()
    chunk = read_all(path, wanted, config.dialect, whole=not columns, on_sample=notices.append)
    with about(str(path)):
        taken = set(map(chunk.header, roles))
        names = list(columns or (name for name in chunk.table.column_names if name not in taken and name.strip()))
        loans = chunk.frame([*roles, *names])
        outcomes = read_outcomes(loans, config, _UNDATED)
        outcomes.findings.require_order()
        labels, loans = outcomes.labels[known := ~np.isnan(outcomes.labels)], loans[known]
        if not 0 < labels.sum() < len(labels):
            raise InputError(f"it needs both good and bad loans in {config.label!r}. Check the label and its values.")
        rows: dict[str, Factorised] = {str(name): factorise(loans[name]) for name in names}
    profiles = [outline(name, kind_of(loans[name], found, config.date_format), found) for name, found in rows.items()]

    dates = {
        p.column: date_problem(loans[p.column], config.date_format)
        for p in profiles
        if p.kind == "date" and not p.missing
    }
    # A birth date is earlier than the loan's, and an outcome's is later or blank.
    usable = [name for name, problem in dates.items() if not (problem or re.search("birth|dob|生", name.lower()))]
    usable.sort(key=lambda name: read_days(loans[name], config.date_format).mean())
    loan_id = next((p.column for p in profiles if p.kind == "identifier" and p.categories == len(labels)), None)
    guessed = {"loan_date": next(iter(usable), None), "loan_id": loan_id}
    guessed = {key: value for key, value in guessed.items() if value and not getattr(config, key)}
    config = BankConfig.of({**config.model_dump(exclude_unset=True), **guessed})
    notices += [*outcomes.findings.lines(), *(f"{key} is taken to be {value!r}." for key, value in guessed.items())]
    if "loan_date" in guessed and len(dates) > 1:
        notices.append(f"The dates are in {listed(dates)}. If another is the loan's own, name it with --loan-date.")
    notices += [f"Column {name!r} is not used as a date: {problem}" for name, problem in dates.items() if problem]
    if labels.mean() > 0.5:
        notices.append(
            f"{labels.mean():.0%} of the loans count as defaults. Check that the label is the right way round."
        )
    if config.loan_date:
        days = read_days(loans[config.loan_date], config.date_format)
    else:
        days = np.arange(len(labels))
        notices.append("There is no date, so stability compares the file's two halves. Name one with --loan-date.")

    measured = [p for p in profiles if p.kind in ("rank", "code", "list", "text") or (columns and p.kind != "empty")]
    map_columns(lambda p: measure(p, rows[p.column], labels, days > np.median(days)), measured, len(labels))
    step = len(labels) // _ROWS_FOR_PAIRS + 1
    for one, other in combinations(measured, 2):
        if (v := cramers_v(rows[one.column].codes[::step], rows[other.column].codes[::step])) > _REDUNDANT:
            one.redundant_with[other.column] = other.redundant_with[one.column] = round(v, 4)
    for profile in profiles:
        profile.encoder, profile.reason = recommend(profile, bool(config.loan_date))
    return Advice(len(labels), int(labels.sum()), profiles, config, notices)
