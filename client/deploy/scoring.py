"""From a stored release to files: encoded loans, and the table for a decision engine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.folder import BankFolder
from fedenc.client.deploy.loans import LoanFile, read_loans
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.releases.disagreement import disagreements
from fedenc.client.releases.export import export_table
from fedenc.client.releases.joint import JointTable
from fedenc.client.releases.stored import withdrawal
from fedenc.common.arrays import Floats
from fedenc.common.errors import InputError, about, counted, listed
from fedenc.common.tables.categories import MISSING, factorise
from fedenc.common.tables.headers import header_key, match_columns
from fedenc.common.tables.reading import read_table, read_whole
from fedenc.common.tables.writing import as_arrow

Purpose = Literal["training", "scoring"]


@dataclass(frozen=True)
class Output:
    release: str
    table: pa.Table
    notices: list[str]


def transform_file(
    bank: BankFolder, path: Path, release: str | None, purpose: Purpose | None, encoding: str | None
) -> Output:
    """The file's rows and columns, and after them each encoded column as `NAME_encoded`."""
    name, joint, notices = _open(bank, release)
    config, encoder = _config(bank, encoding), joint.encoder()
    own = list(encoder.columns_)
    table = read_whole(path, own, config.encoding)
    with about(str(path)):
        if taken := [f"{column}_encoded" for column in own if f"{column}_encoded" in table.column_names]:
            raise InputError(f"it has a column {listed(taken)} already. Give the file as it was before encoding.")
        if purpose is None and _has_outcomes(table, config):
            raise InputError(
                f"it has outcomes, in {config.label!r}, and the release may hold those same labels. To fit or test a "
                "model, give the whole book with --training, which keeps each row's own label out, and split it "
                "afterwards. For loans that the release has not seen, add --scoring."
            )
        columns = table.select(match_columns(own, table.column_names)).rename_columns(own)
    if purpose == "training":
        has_id = header_key(config.loan_id or "") in map(header_key, table.column_names)
        file = read_loans(path, config if has_id else config.model_copy(update={"loan_id": None}), {c: c for c in own})
        if (rows := file.loans.columns.rows) < (held := joint.received.disclosure.book.rows) / 2:
            raise InputError(
                f"{path} has {counted(rows, 'loan')} with outcomes, and the release has {held:,} of the bank's. "
                "--training encodes the rows from each other, so give the whole book, and split it afterwards."
            )
        encoded = _cross_fitted(encoder, columns, file)
    else:
        encoded = _values(encoder.transform(columns))
        if purpose and _has_outcomes(table, config):
            notices.append("Any of these loans that the release has seen is encoded with its own label: test on none.")
        unseen = encoder.coverage(columns)["unseen"]
        notices += [
            f"In {column!r}, no bank knows the category of {counted(count, 'row')}: they get the column's prior."
            for column, count in unseen[unseen > 0].items()
        ]
    for column, values in zip(own, encoded, strict=True):
        table = table.append_column(f"{column}_encoded", pa.array(values))
    return Output(name, table, notices)


def export_release(bank: BankFolder, release: str | None, categories: Path | None, encoding: str | None) -> Output:
    name, joint, notices = _open(bank, release)
    own = list(joint.received.disclosure.book.own_names.values())
    more = read_table(categories, own, _config(bank, encoding).encoding) if categories else pd.DataFrame()
    table, unnamed = export_table(joint, more)
    notices += [
        f"In {column!r}, {counted(count, 'category is', 'categories are')} known only to other banks, under hidden "
        "names, and will fall under `other`. To add those that a file names, give it as --categories."
        for column, count in unnamed.items()
    ]
    return Output(name, as_arrow(table), notices)


def _open(bank: BankFolder, release: str | None) -> tuple[str, JointTable, list[str]]:
    name = bank.releases.choose(release)
    joint, withdrawn = bank.releases[name], withdrawal(bank.releases, name)
    return name, joint, [*([withdrawn] if withdrawn else []), *map(str, disagreements(joint.received))]


def _config(bank: BankFolder, encoding: str | None) -> BankConfig:
    return bank.config().model_copy(update={"encoding": encoding} if encoding else {})


def _has_outcomes(table: pa.Table, config: BankConfig) -> bool:
    labels = (i for i, name in enumerate(table.column_names) if header_key(name) == header_key(config.label))
    found = {name for i in labels for name in factorise(table.column(i)).names.to_pylist()}
    return bool(found - config.outcomes[2] - {MISSING})


def _cross_fitted(encoder: TargetEncoder, columns: pa.Table, file: LoanFile) -> Floats:
    """Rows with an outcome are encoded from the other folds, and open ones from all of those."""
    loans, labels = file.loans, file.loans.label.values
    weights = None if loans.goods_kept == 1 else loans.sampling.weights(labels)
    held_out = encoder.fit_transform(loans.columns, labels, weights).to_numpy().T
    encoded = _values(encoder.transform(columns))
    encoded[:, file.known] = held_out
    return encoded


def _values(encoded: pa.Table) -> Floats:
    return np.array([column.to_numpy() for column in encoded.columns])
