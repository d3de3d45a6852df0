"""A bank's local table of values and intervals, and what publishing it would reveal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.outcomes import labelled
from fedenc.client.encoders.column import FittedColumn
from fedenc.client.encoders.fitting import Recipe
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.node.tallies import Tallies, added_up
from fedenc.common.errors import InputError, about
from fedenc.common.statistics.tally import base_rate
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.lineage import lineages_of
from fedenc.common.tables.published import COLUMNS
from fedenc.common.tables.reading import read_chunks
from fedenc.common.tables.targets import TargetType, read_target, refuse_total_row, require_apart


@dataclass(frozen=True)
class LocalIntervals:
    table: pd.DataFrame
    disclosure: str


def local_intervals(
    config: BankConfig,
    columns: Sequence[str],
    *,
    kind: TargetType = "binary",
    smooth: float | None = None,
    min_rows: int = 1,
    widths: Mapping[str, int] | None = None,
) -> LocalIntervals:
    """Encode a file's columns from its own rows, leaving out categories with under `min_rows`."""
    path, notices = Path(config.file), list[str]()
    require_apart(config.label, columns)
    encoder = TargetEncoder(smooth="auto" if smooth is None else smooth, target_type=kind, widths=widths)
    with about(str(path)):
        if len(set(columns)) < len(columns) or not set(widths or ()) <= set(columns):
            raise InputError("Name each column once in --columns, and only those in --widths.")
        chunks = read_chunks(path, [*columns, config.label], config.dialect)
        loans = (labelled(chunk.frame([*columns, config.label]), config, notices) for chunk in chunks)
        table = (_of_labels if kind == "binary" else _of_amounts)(encoder, loans, list(columns), config.label)
    kept = table[table["rows"] >= min_rows]
    if kept.empty:
        raise InputError(f"{path}: no category has {min_rows:,} rows. Lower --min-rows.")
    return LocalIntervals(
        kept[COLUMNS], " ".join([*notices, _disclosure(kept, len(table) - len(kept), kind == "binary")])
    )


def _of_labels(encoder: TargetEncoder, loans: Iterator[pd.DataFrame], columns: list[str], target: str) -> pd.DataFrame:
    """From tallies, so the file can be of any size."""
    lineages = lineages_of(columns, encoder.widths)

    def tallied(rows: pd.DataFrame) -> Tallies:
        with about(f"column {target!r}"):
            label = read_target(rows[target], "binary")
        return Tallies.of(Frame(rows), lineages, slice(None), label)

    if (tallies := added_up(tallied(rows) for rows in loans if len(rows))) is None:
        raise InputError("there are no rows. Give at least one loan.")
    whole = tallies.whole.by_name
    base, fitted = base_rate(whole.count[0], whole.total[0]), {}
    for name, found in tallies.columns.items():
        recipe = Recipe(None if encoder.smooth == "auto" else encoder.smooth, lineage=lineages[name])
        fitted[name] = FittedColumn.fit(found.names, found.by_name, base, recipe)
    return encoder.with_columns(fitted).table()


def _of_amounts(encoder: TargetEncoder, loans: Iterator[pd.DataFrame], columns: list[str], target: str) -> pd.DataFrame:
    """Their intervals come from resampling the rows, which must all be in memory."""
    rows = pd.concat(loans)
    with about(f"column {target!r}"):
        amounts = read_target(rows[target], "continuous").values
        refuse_total_row(amounts, rows.index)
    return encoder.fit(rows[columns], amounts).table(rows[columns], amounts)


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
