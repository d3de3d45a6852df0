"""A bank's loan file, read as its config says. Faults that would spoil the consortium's figures are errors."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.client.deploy.config import BankConfig
from fedenc.client.node.book import Loans
from fedenc.common.arrays import Flags, Floats, Tokens
from fedenc.common.errors import InputError, about, counted, listed
from fedenc.common.statistics.tally import Target
from fedenc.common.tables.categories import factorise
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.reading import read_columns
from fedenc.common.tables.targets import first_of, found_in, number_in


@dataclass(frozen=True)
class LoanFile:
    loans: Loans
    """Those whose outcome is known, under the plan's column names."""
    known: Flags
    """Which of the file's rows they are."""
    headers: dict[str, str]
    """The plan's columns, as the file spells them."""


def read_loans(path: Path, config: BankConfig, own_names: dict[str, str]) -> LoanFile:
    wanted = [*own_names.values(), config.label, *([config.loan_id] if config.loan_id else [])]
    found = read_columns(path, wanted, config.encoding)
    table = found.set_axis(wanted, axis="columns")
    with about(str(path)):
        with about(f"column {config.label!r}"):
            labels = _labels(table[config.label], config)
        known = ~np.isnan(labels)
        if not known.any():
            raise InputError("it has no loan whose outcome is known. Check the file, and open_values in the config.")
        with about(f"column {config.loan_id!r}"):
            ids = _hashed_ids(table[config.loan_id])[known] if config.loan_id else None
        columns = table[list(own_names.values())].set_axis(list(own_names), axis="columns")
        frame = Frame(columns if known.all() else columns[known])
        loans = Loans(frame, Target.of(labels[known], binary=True), ids, config.goods_kept)
        # A balanced sample is half defaults, give or take.
        if loans.label.base > (0.5 if config.goods_kept == 1 else 0.55) and not config.mostly_defaults:
            raise InputError(
                f"{loans.label.base:.0%} of its loans count as defaults, so the label {config.label!r} is almost "
                "certainly coded the wrong way round. In the config, list the labels of loans that went bad as "
                "default_values and the rest as good_values. If most did default, set mostly_defaults = true."
            )
    return LoanFile(loans, known, dict(zip(own_names, found.columns, strict=False)))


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


def _hashed_ids(column: "pd.Series[str]") -> Tokens:
    ids = pc.utf8_trim_whitespace(pa.array(column).cast(pa.large_string())).fill_null("")
    if (blank := np.asarray(pc.equal(ids, ""))).any():
        raise InputError(f"the loan ID is blank in {first_of(blank, column)}. Fill it in, or remove the row.")
    texts = pd.Series(pd.arrays.ArrowExtensionArray(ids), column.index)
    if (again := texts.duplicated().to_numpy()).any():
        loan = texts[again].iloc[0]
        raise InputError(
            f"{counted(int(again.sum()), 'row repeats', 'rows repeat')} a loan, and would count it twice: "
            f"{loan!r} is in rows {listed(texts.index[texts == loan].tolist(), 4)}. Keep one row for each loan."
        )
    hashed: Tokens = pd.util.hash_array(texts.to_numpy(object), categorize=False)
    return hashed
