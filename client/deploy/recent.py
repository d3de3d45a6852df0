"""A file of applications or recent loans, which need not have outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.outcomes import outcome_columns, read_outcomes
from fedenc.common.arrays import Floats, Ints
from fedenc.common.errors import InputError, about
from fedenc.common.protocol.plan import Settings
from fedenc.common.tables.categories import MISSING, factorise
from fedenc.common.tables.dates import read_days
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.headers import header_key, match_columns
from fedenc.common.tables.reading import as_frame, read_whole


@dataclass(frozen=True)
class Recent:
    table: Frame
    labels: Floats
    """NaN where there is no outcome."""
    days: Ints | None


def read_recent(path: Path, config: BankConfig, plan: Settings, columns: Mapping[str, str]) -> Recent:
    """`columns` gives the file's header for each name that the table is to have."""
    table, rows = read_whole(path, list(dict.fromkeys(columns.values())), config.encoding)

    def under(names: Sequence[str], headers: Sequence[str]) -> "pa.Table":
        found = [table.column(match_columns([header], table.column_names)[0]) for header in headers]
        return as_frame(pa.table(found, list(names)), rows)

    with about(str(path)):
        if not table.num_rows:
            raise InputError("it has no rows. If the feed has stopped, that is the thing to look into.")
        frame, dates = Frame(under(list(columns), list(columns.values()))), column_of(table, config.loan_date)
        if has_outcomes(table, config):
            absent = [key for key in ("disbursed_date", "event_date") if column_of(table, getattr(config, key)) is None]
            config = config.model_copy(update=dict.fromkeys(absent))
            wanted = list(dict.fromkeys(outcome_columns(config, plan)))
            outcomes = read_outcomes(under(wanted, wanted), config, plan)
            return Recent(frame, outcomes.labels, outcomes.days)
        with about(f"column {config.loan_date!r}"):
            days = None if dates is None else read_days(as_frame(pa.table({"day": dates}), rows), config.date_format)
    return Recent(frame, np.full(frame.rows, np.nan), days)


def column_of(table: pa.Table, name: str | None) -> pa.ChunkedArray | None:
    found = (i for i, header in enumerate(table.column_names) if name and header_key(header) == header_key(name))
    return next(map(table.column, found), None)


def has_outcomes(table: pa.Table, config: BankConfig) -> bool:
    columns = (column_of(table, name) for name in (config.label, config.event_date))
    found = {name for column in columns if column is not None for name in factorise(column).names.to_pylist()}
    return bool(found - config.outcomes[2] - {MISSING})
