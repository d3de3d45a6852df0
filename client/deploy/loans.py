"""A bank's loan file, read as its config says. Faults that would spoil the consortium's figures are errors."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.outcomes import outcome_columns, read_outcomes
from fedenc.client.node.book import Loans
from fedenc.common.arrays import Flags, Tokens
from fedenc.common.errors import InputError, about, counted, listed
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics.tally import Target
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.reading import read_columns
from fedenc.common.tables.targets import first_of


@dataclass(frozen=True)
class LoanFile:
    loans: Loans
    """Those whose outcome is known, under the plan's column names."""
    known: Flags
    """Which of the file's rows they are."""
    headers: dict[str, str]
    """The plan's columns, as the file spells them."""
    date_header: str | None
    findings: list[str]


def read_loans(path: Path, config: BankConfig, settings: Settings, own_names: dict[str, str]) -> LoanFile:
    others = [*outcome_columns(config, settings), *([config.loan_id] if config.loan_id else [])]
    wanted = list(dict.fromkeys([*own_names.values(), *others]))
    found = read_columns(path, wanted, config.encoding)
    table, headers = found.set_axis(wanted, axis="columns"), dict(zip(wanted, found.columns, strict=True))
    with about(str(path)):
        outcomes = read_outcomes(table, config, settings)
        known = ~np.isnan(outcomes.labels)
        if not known.any():
            raise InputError(
                f"it has no loan whose outcome is known. {' '.join(outcomes.findings) or 'Check the file.'}"
            )
        with about(f"column {config.loan_id!r}"):
            ids = _hashed_ids(table[config.loan_id])[known] if config.loan_id else None
        columns = table[list(own_names.values())].set_axis(list(own_names), axis="columns")
        days, known_on, events = (
            d if d is None else d[known] for d in (outcomes.days, outcomes.known, outcomes.events)
        )
        frame, label = Frame(columns if known.all() else columns[known]), Target.of(outcomes.labels[known], binary=True)
        loans = Loans(frame, label, ids, config.goods_kept, days, known_on, events)
        # A balanced sample is half defaults, give or take.
        if loans.label.base > (0.5 if config.goods_kept == 1 else 0.55) and not config.mostly_defaults:
            raise InputError(
                f"{loans.label.base:.0%} of its loans count as defaults, so the label {config.label!r} is almost "
                "certainly coded the wrong way round. In the config, list the labels of loans that went bad as "
                "default_values and the rest as good_values. If most did default, set mostly_defaults = true."
            )
    return LoanFile(
        loans,
        known,
        {name: headers[own] for name, own in own_names.items()},
        headers.get(config.loan_date or ""),
        outcomes.findings,
    )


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
