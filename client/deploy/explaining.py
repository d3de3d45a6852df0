"""Provenance at a bank: of values that a person asks about, and of every row that is transformed."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from fedenc.client.deploy.dry_run import dry_run
from fedenc.client.deploy.folder import BankFolder
from fedenc.client.encoders.explanation import Explanation
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.releases.joint import local_encoder
from fedenc.client.releases.stored import load_history
from fedenc.common.errors import InputError, about, listed
from fedenc.common.statistics.periods import date_of
from fedenc.common.tables.dates import read_days
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.headers import match_columns


def explain_values(
    bank: BankFolder, values: Mapping[str, str], release: str | None, day: str | None, local: bool
) -> list[Explanation]:
    """`local` leaves the other banks out. With no release yet, it goes by the loan file."""
    scale = bank.config().scale
    if day:
        with about("--date"):
            when = date_of(read_days(pd.Series([day]).rename_axis("value"), bank.config().date_format)[0])
        history = load_history(bank.path, release, output=scale)
        found = _explain(history, values, {str(history.time_column): when})
        if not (release := next((one.release for one in found if one.release), None)):
            raise InputError(f"No release precedes {when}. `fedenc client list` shows their as-of dates.")
        if not local:
            return found
    if local and release is None and not bank.releases.standing():
        return _explain(local_encoder(dry_run(bank).disclosure, scale), values, {})
    joint = bank.releases[bank.chosen(release)]
    return _explain(
        local_encoder(joint.received.disclosure, scale) if local else joint.encoder(output=scale), values, {}
    )


class AuditTrail:
    """JSON lines: each distinct explanation once, with a number, before the first rows that refer to it by that."""

    def __init__(self, encoder: TargetEncoder) -> None:
        self._encoder, self._rows = encoder, 0
        self._numbers: dict[tuple[str, int, str], int] = {}

    def lines(self, table: Frame, ids: pa.ChunkedArray | None) -> Iterator[str]:
        encoder, timeline = self._encoder, self._encoder.timeline_
        rows, names = encoder.read_rows(table), list(encoder.columns_)
        as_of, numbers = timeline.as_of(rows.days) if timeline else rows.days, np.empty(rows.codes.shape, np.int64)
        for i, name in enumerate(names):
            _, first, back = np.unique(as_of * (2**31) + rows.codes[i], return_index=True, return_inverse=True)
            categories = rows.names[i].take(rows.codes[i, first]).to_pylist()
            keys = [(name, day, category) for day, category in zip(as_of[first].tolist(), categories, strict=True)]
            new = [j for j, key in enumerate(keys) if key not in self._numbers]
            for j, found in zip(new, encoder.explain_rows(rows.take(first[new]), [name]), strict=True):
                number = self._numbers[keys[j]] = len(self._numbers)
                yield json.dumps(
                    {"explanation": number, **replace(found[name], day=None).to_dict()}, ensure_ascii=False
                )
            numbers[i] = np.array([self._numbers[key] for key in keys], np.int64)[back]
        loans = ids.cast(pa.string()).to_pylist() if ids is not None else [None] * table.rows
        days = rows.days.astype("datetime64[D]").astype(str).tolist() if timeline else [None] * table.rows
        for loan, day, used in zip(loans, days, list(numbers.T), strict=True):
            self._rows += 1
            record = {
                "row": self._rows,
                "loan": loan,
                "day": day,
                "explanations": dict(zip(names, used.tolist(), strict=True)),
            }
            yield json.dumps(record, ensure_ascii=False)


def _explain(encoder: TargetEncoder, values: Mapping[str, str], dates: Mapping[str, object]) -> list[Explanation]:
    names = [name for name in encoder.feature_names_in_ if name not in dates]
    asked = dict(zip((names[i] for i in match_columns(list(values), names)), values.values(), strict=True))
    (found,) = encoder.explain(pd.DataFrame([{**dict.fromkeys(names, ""), **asked, **dates}]))
    inputs = {name: set(column.recipe.lineage.inputs) for name, column in encoder.columns_.items()}
    given = [name for name in (*asked, *inputs) if name in inputs and inputs[name] <= asked.keys()]
    if unused := [name for name in asked if not any(name in inputs[column] for column in given)]:
        needed = next(parts for parts in inputs.values() if unused[0] in parts)
        raise InputError(f"{listed(sorted(needed))} are encoded together. Give a value for each.")
    return [found[name] for name in dict.fromkeys(given)]
