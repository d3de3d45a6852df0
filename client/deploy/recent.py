"""A file of applications or recent loans, which need not have outcomes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.outcomes import outcome_columns, read_outcomes
from fedenc.common.arrays import Floats, Ints
from fedenc.common.errors import about
from fedenc.common.protocol.plan import Settings
from fedenc.common.tables.categories import MISSING, factorise
from fedenc.common.tables.chunks import Chunk
from fedenc.common.tables.dates import read_days
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.reading import read_all


@dataclass(frozen=True)
class Recent:
    table: Frame
    labels: Floats
    """NaN where there is no outcome."""
    days: Ints | None


def read_recent(
    path: Path, config: BankConfig, plan: Settings, columns: Mapping[str, str], on_sample: Callable[[str], None]
) -> Recent:
    """`columns` gives the file's header for each name that the table is to have."""
    chunk = read_all(path, list(columns.values()), config.dialect, whole=True, on_sample=on_sample)
    with about(str(path)):
        frame, days = Frame(chunk.frame(columns)), None
        if has_outcomes(chunk, config):
            needed = ["loan_date"] * plan.dated + ["event_date"] * bool(plan.bad_within_months)
            optional = {"loan_date", "disbursed_date", "event_date", "outcome_date"}.difference(needed)
            config = config.model_copy(update={key: None for key in optional if not chunk.has(getattr(config, key))})
            outcomes = read_outcomes(chunk.frame(outcome_columns(config, plan)), config, plan)
            outcomes.findings.require_order()
            return Recent(frame, outcomes.labels, outcomes.days)
        if chunk.has(config.loan_date):
            with about(f"column {config.loan_date!r}"):
                days = read_days(chunk.frame([str(config.loan_date)]), config.date_format, blank_ok=True)
    return Recent(frame, np.full(frame.rows, np.nan), days)


def has_outcomes(chunk: Chunk, config: BankConfig) -> bool:
    columns = (chunk.table[chunk.header(str(name))] for name in (config.label, config.event_date) if chunk.has(name))
    found = {name for column in columns for name in factorise(column).names.to_pylist()}
    return bool(found - config.outcomes[2] - {MISSING})
