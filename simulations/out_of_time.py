"""A simulation in time: every loan is scored from what was known before its period, alone and jointly."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fedenc.client import CreditTargetEncoder
from fedenc.client.encoders.history import Clock
from fedenc.client.validation.over_time import Limits, Trial, Validation, validate, window_starts
from fedenc.client.validation.tuning import tune
from fedenc.common.errors import counted
from fedenc.common.protocol.plan import TWO_BANKS, Settings
from fedenc.common.statistics.metrics import auc_and_ks, auc_within, log_loss, row_by_row
from fedenc.common.statistics.periods import date_of, month_of, period_start
from fedenc.common.tables.frames import Frame, Named
from fedenc.simulations.dated import check_dated, dated_encoder, periods_for, run_periods
from fedenc.simulations.evaluation import summarise
from fedenc.simulations.federation import settings_for
from fedenc.simulations.models import models_in_time
from fedenc.simulations.run import FederatedRun
from fedenc.simulations.sources import Source

MEANINGS = {
    "alone": "each bank's own earlier loans, with fitted smoothing",
    "joint": "the same, with the latest release that precedes the loan",
    "triple": "each bank's own loans, by the triple constraint over 180 days",
}
_SCORES = ["log_loss", "gain", "auc", "vintage_auc", "ks", "calibration"]
_SHOWN = 10


@dataclass(frozen=True)
class OutOfTime:
    run: FederatedRun
    scores: pd.DataFrame
    validations: dict[str, Validation]
    tuning: pd.DataFrame
    seed: int
    notices: list[str]
    models: dict[str, Any] | None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Every figure, as plain JSON values. An undefined one is None."""
        scores, run = self.scores, self.run
        banks = {
            bank: {**_section(scores[scores["bank"] == bank]), "warnings": list(map(str, run.warnings[bank]))}
            for bank in scores["bank"].unique()
        }
        validations = {
            method: {
                "passed": found.passed,
                "verdicts": _records(found.verdicts.rename_axis("column").reset_index()),
                "windows": _records(found.windows),
                "movement": _records(found.movement.head(_SHOWN)),
            }
            for method, found in self.validations.items()
        }
        return {
            "seed": self.seed,
            "plan": run.plan.model_dump(mode="json", include=set(Settings.model_fields)),
            "releases": len(run.releases),
            "scored_from": validations["joint"]["windows"][0]["start"],  # type: ignore[index]
            "epsilon_spent": max(received.disclosure.spent for received in run.received.values()),
            "notices": self.notices,
            "overall": _section(scores),
            "banks": banks,
            "models": self.models,
            "limits": vars(Limits()),
            "validation": validations,
            "tuning": _records(self.tuning),
        }


def simulate_in_time(
    source: Source,
    settings: Mapping[str, Any],
    clock: Clock,
    seed: int,
    on_step: Callable[[int], None] = lambda steps: None,
    models: bool = True,
) -> OutOfTime:
    """`on_step` is called after each step, with their number."""
    chosen = settings_for(source.banks, {**settings, "columns": source.columns, "label_delay_days": clock.delay})
    banks = check_dated(source.banks, source.target, chosen, clock)
    last = max(bank.loans.days.max() for bank in banks.values())  # type: ignore[union-attr]
    periods = periods_for(banks, chosen, date_of(last))
    steps = len(periods) + len(banks)
    run = run_periods(banks, chosen, clock, periods, seed, lambda: on_step(steps))

    trials = {method: dict[str, Trial]() for method in MEANINGS}
    for name, bank in banks.items():
        encoders = (dated_encoder(chosen, clock), run.encoders[name], _triple(chosen, clock))
        tables = (bank.table, bank.table, _flat(bank.table, chosen, clock))
        alone, *others = (encoder.fit(table, bank.labels) for encoder, table in zip(encoders, tables, strict=True))
        # All methods are scored on the same rows.
        shared = Trial.of(alone, bank.table, bank.labels)
        for method, encoder in zip(MEANINGS, (alone, *others), strict=True):
            trials[method][name] = replace(shared, encoder=encoder)
    start, records = int(window_starts(list(trials["alone"].values()), Limits().windows)[0]), list[dict[str, Any]]()
    for name in banks:
        records += _scores(name, {method: trials[method][name].since(start) for method in MEANINGS}, chosen)
        on_step(steps)
    validations = {method: validate(list(trials[method].values()), Limits()) for method in MEANINGS}
    notices = [*source.notices, *([TWO_BANKS] if chosen.min_banks < 3 else [])]
    notices += [
        f"Bank {name!r} has no loan to score from {date_of(start)} on that follows a label of its own."
        for name in banks
        if not any(record["bank"] == name for record in records)
    ]
    if still_open := sum(int(np.isnan(bank.labels).sum()) for bank in banks.values()):
        notices.append(f"Left out for having no label yet: {counted(still_open, 'loan')}.")
    tuning = tune(list(trials["triple"].values()), Limits())
    loans = {name: bank.loans for name, bank in banks.items()}
    compared = models_in_time(source, loans, run.history, chosen, seed) if models else None
    return OutOfTime(run, pd.DataFrame(records), validations, tuning, seed, notices, compared)


def _flat(table: Frame, settings: Settings, clock: Clock) -> Frame:
    """With just the plan's columns and the dates, for an encoder that knows no parents."""
    dates = [name for name in (clock.time_column, clock.outcome_column) if name]
    joined = table.derived(settings.lineages)
    return Frame(
        Named({name: joined.column(joined.locate([name])[0]) for name in (*settings.columns, *dates)}, table.rows)
    )


def _triple(settings: Settings, clock: Clock) -> CreditTargetEncoder:
    shared = dated_encoder(settings, clock).get_params()
    keys = ("time_column", "outcome_column", "label_delay_days", "date_format", "missing")
    widths = {name: width for name, width in settings.widths.items() if name in settings.columns}
    return CreditTargetEncoder(widths=widths, **{key: shared[key] for key in keys})


def _scores(bank: str, trials: Mapping[str, Trial], settings: Settings) -> Iterator[dict[str, Any]]:
    """`gain` is over the bank's base rate as it was known when each loan's period began."""
    days, history = trials["triple"].rows.days, trials["triple"].encoder.history_
    base = history.standing_rates(period_start(days, settings.calendar), settings.window_days)
    if not len(days):
        return
    actual, years = row_by_row(trials["triple"].labels), month_of(days) // 12
    for method, trial in trials.items():
        for column, predicted in zip(settings.columns, trial.encoder.encode_rows(trial.rows), strict=True):
            loss, (auc, ks) = log_loss(predicted, actual), auc_and_ks(predicted, actual)
            yield {
                **{"bank": bank, "column": column, "method": method, "rows": len(days)},
                **{"log_loss": loss, "gain": 1000 * (log_loss(base, actual) - loss), "auc": auc, "ks": ks},
                "vintage_auc": auc_within(predicted, actual, years),
                "predicted": predicted.mean(),
                "actual": actual.total.mean(),
            }


def _section(scores: pd.DataFrame) -> dict[str, Any]:
    def methods(rows: pd.DataFrame) -> dict[str, Any]:
        return {"methods": json.loads(rows.set_index("method")[_SCORES].to_json(orient="index"))}

    by_column, banks = summarise(scores, ["column"]).groupby("column", sort=False), scores.drop_duplicates("bank")
    return {
        "rows": int(banks["rows"].sum()),
        "defaults": round((banks["rows"] * banks["actual"]).sum()),
        **methods(summarise(scores, [])),
        "columns": {name: methods(rows) for name, rows in by_column},
    }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    days = {str(name): cells.dt.strftime("%Y-%m-%d") for name, cells in table.items() if cells.dtype.kind == "M"}
    records: list[dict[str, Any]] = json.loads(table.assign(**days).to_json(orient="records"))
    return records
