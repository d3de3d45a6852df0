"""From a stored release to files: encoded loans, and the table for a decision engine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.explaining import audit_records
from fedenc.client.deploy.folder import BankFolder
from fedenc.client.deploy.loans import LoanFile, read_loans
from fedenc.client.deploy.recent import column_of, has_outcomes
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.node.disclosure import Disclosure
from fedenc.client.releases.disagreement import disagreements
from fedenc.client.releases.export import export_table
from fedenc.client.releases.joint import JointTable
from fedenc.client.releases.stored import load_history, withdrawal
from fedenc.common.arrays import Floats, Ints
from fedenc.common.errors import InputError, about, counted, listed
from fedenc.common.statistics.periods import day_of
from fedenc.common.tables.dates import read_days
from fedenc.common.tables.headers import match_columns
from fedenc.common.tables.reading import as_frame, read_table, read_whole
from fedenc.common.tables.writing import as_arrow

Purpose = Literal["training", "scoring"]


@dataclass(frozen=True)
class Output:
    release: str
    table: pa.Table
    notices: list[str]
    audit: str | None = None


def transform_file(
    bank: BankFolder, path: Path, release: str | None, purpose: Purpose | None, encoding: str | None, audit: bool
) -> Output:
    """The file's rows and columns, and after them each encoded column as `NAME_encoded`."""
    name, joint, notices = _open(bank, release)
    config, disclosure = _config(bank, encoding), joint.received.disclosure
    by_date, cross_fit = (purpose == "training" and disclosure.plan.dated == dated for dated in (True, False))
    if audit and cross_fit:
        raise InputError("--audit explains stored values, and --training makes others unless the plan goes by dates.")
    encoder = (
        load_history(bank.path, name, config.date_format, output=config.scale)
        if by_date
        else joint.encoder(output=config.scale)
    )
    own, wanted = list(encoder.columns_), list(encoder.feature_names_in_)
    table, rows = read_whole(path, wanted, config.encoding)
    with about(str(path)):
        if taken := [f"{column}_encoded" for column in own if f"{column}_encoded" in table.column_names]:
            raise InputError(f"it has a column {listed(taken)} already. Give the file as it was before encoding.")
        if purpose is None:
            _require_new_loans(table, rows, config, disclosure)
        columns = as_frame(table.select(match_columns(wanted, table.column_names)), rows).set_axis(wanted, axis=1)
        encoded = encoder.transform(columns).to_numpy(copy=True).T
    ids = column_of(table, config.loan_id)
    records = "".join(f"{line}\n" for line in audit_records(encoder, columns, ids)) if audit else None
    if cross_fit:
        config = config if ids is not None else config.model_copy(update={"loan_id": None})
        file = read_loans(path, config, disclosure.plan, {column: column for column in wanted})
        encoded = _cross_fitted(encoder, columns, file, disclosure.book.rows)
    elif by_date and (blank := int(np.isnan(encoded).any(axis=0).sum())):
        notices.append(
            f"{counted(blank, 'row is', 'rows are')} left blank: no earlier release has the column and your loans."
        )
    elif not by_date:
        if has_outcomes(table, config):
            notices.append("Any of these loans that the release has seen is encoded with its own label: test on none.")
        unseen = encoder.coverage(columns)["unseen"]
        notices += [
            f"In {column!r}, no bank knows the category of {counted(count, 'row')}: they get the column's prior."
            for column, count in unseen[unseen > 0].items()
        ]
    for column, values in zip(own, encoded, strict=True):
        table = table.append_column(f"{column}_encoded", pa.array(values, from_pandas=True))
    return Output(f"{name} and those before it" if by_date else name, table, notices, records)


def export_release(bank: BankFolder, release: str | None, categories: Path | None, encoding: str | None) -> Output:
    name, joint, notices = _open(bank, release)
    own = list(joint.received.disclosure.book.own_names.values())
    more = read_table(categories, own, _config(bank, encoding).encoding) if categories else pd.DataFrame()
    table, unnamed = export_table(joint, more, bank.config().scale)
    notices += [
        f"In {column!r}, {counted(count, 'category is', 'categories are')} known only to other banks, under hidden "
        "names, and will fall under `other`. To add those that a file names, give it as --categories."
        for column, count in unnamed.items()
    ]
    return Output(name, as_arrow(table), notices)


def _open(bank: BankFolder, release: str | None) -> tuple[str, JointTable, list[str]]:
    name = bank.chosen(release)
    joint, withdrawn = bank.releases[name], withdrawal(bank.releases, name)
    return name, joint, [*([withdrawn] if withdrawn else []), *map(str, disagreements(joint.received))]


def _config(bank: BankFolder, encoding: str | None) -> BankConfig:
    return bank.config().model_copy(update={"encoding": encoding} if encoding else {})


def _require_new_loans(table: pa.Table, rows: Ints, config: BankConfig, disclosure: Disclosure) -> None:
    """Looking values up is right for applications, and leaks labels into anything that a model is fitted on."""
    if has_outcomes(table, config):
        raise InputError(
            "it has outcomes, and the release may hold those same labels. To fit or test a model, give the whole "
            "book with --training, which keeps each row's own label out, and split it afterwards. For loans that "
            "the release has not seen, add --scoring."
        )
    if disclosure.plan.dated and (dates := column_of(table, config.loan_date)) is not None:
        with about(f"column {config.loan_date!r}"):
            days = read_days(as_frame(pa.table({"day": dates}), rows), config.date_format, blank_ok=True)
        if (days < day_of(disclosure.period)).any():
            raise InputError(
                f"it has rows dated before {disclosure.period}, and the release knows labels that came after them. To "
                "fit or test a model, add --training, which uses the release before each row. Otherwise add --scoring."
            )


def _cross_fitted(encoder: TargetEncoder, columns: pd.DataFrame, file: LoanFile, held: int) -> Floats:
    """Rows with an outcome are encoded from the other folds, and open ones from all of those."""
    loans, labels = file.loans, file.loans.label.values
    if len(labels) < held / 2:
        raise InputError(
            f"The file has {counted(len(labels), 'loan')} with outcomes, and the release has {held:,} of the bank's. "
            "--training encodes the rows from each other, so give the whole book, and split it afterwards."
        )
    weights = None if loans.goods_kept == 1 else loans.sampling.weights(labels)
    held_out = encoder.fit_transform(loans.columns, labels, weights).to_numpy().T
    encoded: Floats = encoder.transform(columns).to_numpy(copy=True).T
    encoded[:, file.known] = held_out
    return encoded
