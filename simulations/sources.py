"""Where a simulation's banks come from: a scenario, one file per bank, or one file cut up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.outcomes import labelled
from fedenc.common.arrays import Floats
from fedenc.common.errors import InputError, about, counted, listed
from fedenc.common.tables.categories import MISSING, factorise
from fedenc.common.tables.opening import name_files
from fedenc.common.tables.reading import read_table
from fedenc.simulations.generated import TARGET, TRUE_RATE, Scenario, generate_banks

_RANDOM_BANKS = 5


Banks = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Source:
    banks: Banks
    target: str
    columns: Sequence[str]
    notices: list[str]
    """What was left out or assumed on the way."""
    true_rates: dict[str, Floats] | None = None
    numeric: Sequence[str] = ()
    """For the downstream models."""


def generated_source(shape: Mapping[str, Any], target: str | None, columns: Sequence[str] | None, seed: int) -> Source:
    scenario = Scenario(**shape)
    banks = generate_banks(scenario, seed)
    true_rates = {bank: loans[TRUE_RATE].to_numpy() for bank, loans in banks.items()}
    return Source(banks, target or TARGET, columns or list(scenario.categories), [], true_rates)


def file_source(
    files: Sequence[Path],
    target: str,
    columns: Sequence[str],
    bank_column: str | None,
    count: int | None,
    seed: int,
    more: Sequence[str] = (),
    **reading: Any,
) -> Source:
    """Banks from files. `count` keeps the largest, or says into how many a file without banks is split.

    `reading` has keys of a bank's config, such as `encoding` and `default_values`.
    """

    def read(path: Path, wanted: list[str]) -> pd.DataFrame:
        config = BankConfig.of({"file": str(path), "label": target, **reading})
        table = read_table(path, wanted, config.dialect)
        with about(str(path)):
            return labelled(table, config, left_out)

    left_out: list[str] = []
    wanted = [*columns, target, *more]
    notices: list[str] = []
    if len(files) > 1 and bank_column:
        raise InputError("--bank-column cuts up a single file. With one file per bank, leave it out.")
    if len(files) > 1:
        banks = {bank: read(path, wanted) for bank, path in name_files(files).items()}
    elif bank_column:
        banks, notices = _by_bank(read(files[0], [*wanted, bank_column]), bank_column)
    else:
        banks, notices = _at_random(read(files[0], wanted), count or _RANDOM_BANKS, seed)
    if count and count > len(banks):
        notices.append(f"There are only {len(banks)} banks; all take part.")
    if count or bank_column:
        banks = dict(sorted(banks.items(), key=lambda bank: -len(bank[1]))[:count])
    return Source(banks, target, columns, [*left_out, *notices])


def _at_random(loans: pd.DataFrame, count: int, seed: int) -> tuple[Banks, list[str]]:
    dealt = np.random.default_rng(seed).permutation(len(loans)) % count
    notice = f"With no --bank-column, the rows are split at random into {count} banks, more alike than real ones."
    return {f"bank {i + 1}": loans[dealt == i] for i in range(count)}, [notice]


def _by_bank(loans: pd.DataFrame, bank_column: str) -> tuple[Banks, list[str]]:
    owners = factorise(loans[bank_column])
    banks, notices = {}, []
    for name, rows in loans.groupby(owners.names.take(owners.codes).to_pandas().to_numpy()):
        if name == MISSING:
            notices.append(
                f"Left out for having no {bank_column!r}: {counted(len(rows), 'row')}, from row {rows.index[0]}."
            )
        else:
            spelling = rows[bank_column].iloc[0]
            banks[spelling.strip() if isinstance(spelling, str) else str(name)] = rows
    if len(banks) < 2:
        found = f"only one bank, {listed(banks)}" if banks else "no bank in any row"
        raise InputError(
            f"column {bank_column!r} names {found}. Give two or more, or drop --bank-column to split at random."
        )
    return banks, notices
