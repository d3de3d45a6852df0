"""From a stored release to files: encoded loans, and the table for a decision engine."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.explaining import AuditTrail
from fedenc.client.deploy.folder import BankFolder
from fedenc.client.deploy.loans import LoanReader
from fedenc.client.deploy.recent import has_outcomes
from fedenc.client.deploy.training import CrossFitter
from fedenc.client.node.disclosure import Disclosure
from fedenc.client.releases.disagreement import disagreements
from fedenc.client.releases.encoded import encoded_names, with_encodings
from fedenc.client.releases.export import export_table
from fedenc.client.releases.joint import JointTable
from fedenc.client.releases.stored import load_history, withdrawal
from fedenc.common.errors import InputError, about, counted
from fedenc.common.statistics.periods import day_of
from fedenc.common.tables.chunks import Chunk
from fedenc.common.tables.date_formats import settle_formats
from fedenc.common.tables.dates import read_days
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.reading import read_chunks, read_table
from fedenc.common.tables.writing import as_arrow

Purpose = Literal["training", "scoring"]


@dataclass
class Output:
    release: str
    tables: Iterator[pa.Table]
    notices: list[str] = field(default_factory=list)
    """They are complete once the tables have all been taken."""


def transform_file(
    bank: BankFolder,
    path: Path,
    release: str | None,
    purpose: Purpose | None,
    encoding: str | None,
    audit: Callable[[bytes], object] | None,
) -> Output:
    """The file's rows and columns, and after them each encoded column. `audit` is given the rows' provenance."""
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

    def tables() -> Iterator[pa.Table]:
        chunks, counts = read_chunks(path, encoder.inputs, config.dialect, whole=True), Counter[str]()
        first, trail = next(chunks), AuditTrail(encoder)
        names, fitter = encoded_names(list(encoder.columns_), first.table.column_names), None
        dates = encoder.time_column or (config.loan_date if purpose is None and disclosure.plan.dated else None)
        stated = encoder.clock_.date_format if by_date else config.date_format
        formats = settle_formats(first, path, config.dialect, [str(dates)] * first.has(dates and str(dates)), stated)
        if by_date:
            encoder.clock_ = replace(encoder.clock_, date_format=formats[str(dates)])
        if cross_fit:
            own = config if first.has(config.loan_id) else config.model_copy(update={"loan_id": None})
            reader = LoanReader(own, disclosure.plan, {column: column for column in encoder.inputs})
            fitter = CrossFitter(encoder, reader, path, disclosure.book.rows)
        for chunk in chain([first], chunks):
            if not (by_date or cross_fit):
                counts["outcomes"] += (labelled := has_outcomes(chunk, config))
                if purpose is None:
                    _require_new_loans(chunk, labelled, formats, disclosure)
            frame = Frame(chunk.frame(encoder.inputs))
            if not (by_date or cross_fit):
                counts.update({f" {column}": rows for column, rows in encoder.coverage(frame)["unseen"].items()})
            values = fitter.encode(chunk) if fitter else encoder.encode(frame)
            counts["blank"] += int(np.isnan(values).any(axis=0).sum()) if by_date else 0
            if audit:
                ids = chunk.table[chunk.header(str(config.loan_id))] if chunk.has(config.loan_id) else None
                audit("".join(f"{line}\n" for line in trail.lines(frame, ids)).encode())
            yield with_encodings(chunk.table, names, values)
        notices.extend(_notices(+counts))

    def named() -> Iterator[pa.Table]:
        with about(str(path)):
            yield from tables()

    return Output(f"{name} and those before it" if by_date else name, named(), notices)


def export_release(bank: BankFolder, release: str | None, categories: Path | None, encoding: str | None) -> Output:
    name, joint, notices = _open(bank, release)
    own = list(joint.received.disclosure.book.own_names.values())
    more = read_table(categories, own, _config(bank, encoding).dialect) if categories else None
    table, unnamed = export_table(joint, more, bank.config().scale)
    notices += [
        f"In {column!r}, {counted(count, 'category is', 'categories are')} known only to other banks, under hidden "
        "names, and will fall under `other`. To add those that a file names, give it as --categories."
        for column, count in unnamed.items()
    ]
    return Output(name, iter([as_arrow(table)]), notices)


def _open(bank: BankFolder, release: str | None) -> tuple[str, JointTable, list[str]]:
    name = bank.chosen(release)
    joint, withdrawn = bank.releases[name], withdrawal(bank.releases, name)
    return name, joint, [*([withdrawn] if withdrawn else []), *map(str, disagreements(joint.received))]


def _config(bank: BankFolder, encoding: str | None) -> BankConfig:
    return bank.config().model_copy(update={"encoding": encoding} if encoding else {})


def _notices(counts: Counter[str]) -> Iterator[str]:
    """A column's count has a space before its name."""
    if blank := counts["blank"]:
        yield f"{counted(blank, 'row is', 'rows are')} left blank: no earlier release has the column and your loans."
    if counts["outcomes"]:
        yield "Any of these loans that the release has seen is encoded with its own label: test on none."
    for key, rows in counts.items():
        if key.startswith(" "):
            yield f"In {key[1:]!r}, no bank knows the category of {counted(rows, 'row')}: they get a fallback."


def _require_new_loans(chunk: Chunk, labelled: bool, formats: dict[str, str | None], disclosure: Disclosure) -> None:
    """Looking values up is right for applications, and leaks labels into anything that a model is fitted on."""
    if labelled:
        raise InputError(
            "it has outcomes, and the release may hold those same labels. To fit or test a model, give the whole "
            "book with --training, which keeps each row's own label out, and split it afterwards. For loans that "
            "the release has not seen, add --scoring."
        )
    for column, date_format in formats.items():
        with about(f"column {column!r}"):
            days = read_days(chunk.frame([column]), date_format, blank_ok=True)
        if (days < day_of(disclosure.period)).any():
            raise InputError(
                f"it has rows dated before {disclosure.period}, and the release knows labels that came after them. To "
                "fit or test a model, add --training, which uses the release before each row. Otherwise add --scoring."
            )
