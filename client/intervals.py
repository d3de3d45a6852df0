"""A bank's local table of values and intervals, and what publishing it would reveal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.common.errors import InputError, about
from fedenc.common.tables.published import COLUMNS
from fedenc.common.tables.reading import read_table
from fedenc.common.tables.targets import TargetType, read_target, refuse_total_row, require_apart


@dataclass(frozen=True)
class LocalIntervals:
    table: pd.DataFrame
    disclosure: str


def local_intervals(
    path: Path,
    target: str,
    columns: Sequence[str],
    *,
    kind: TargetType = "binary",
    smooth: float | None = None,
    min_rows: int = 1,
    widths: Mapping[str, int] | None = None,
    encoding: str = "utf-8",
) -> LocalIntervals:
    """Encode a file's columns from its own rows, leaving out categories with under `min_rows`."""
    require_apart(target, columns)
    loans = read_table(path, [*columns, target], encoding)
    with about(f"{path}: column {target!r}"):
        label = read_target(loans[target], kind)
        refuse_total_row(label.values, loans.index)
    X = loans[list(columns)]
    with about(str(path)):
        encoder = TargetEncoder(smooth="auto" if smooth is None else smooth, target_type=kind, widths=widths).fit(
            X, label.values
        )
    table = encoder.table(X, label.values)
    kept = table[table["rows"] >= min_rows]
    if kept.empty:
        raise InputError(f"{path}: no category has {min_rows:,} rows. Lower --min-rows.")
    return LocalIntervals(kept[COLUMNS], _disclosure(kept, len(table) - len(kept), label.binary))


def _disclosure(table: pd.DataFrame, left_out: int, binary: bool) -> str:
    figures = "exact number of loans and of defaults" if binary else "total and roughly its number of loans"
    sentences = [
        f"Publishing this table would reveal the names of {len(table):,} categories, your base rate, and for "
        f"each category its {figures}: they can be worked out from the value and the interval."
    ]
    if single := int((table["rows"] == 1).sum()):
        sentences.append(f"{single:,} of them hold one loan, so they show that borrower's outcome.")
    if small := int((table["rows"] < 10).sum()):
        sentences.append(f"{small:,} hold under 10 loans; --min-rows 10 leaves those out.")
    if left_out:
        sentences.append(f"{left_out:,} smaller categories were left out.")
    return " ".join([*sentences, "A federated run shares none of these figures."])
