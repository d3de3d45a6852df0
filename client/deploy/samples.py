"""A bank's loans on either side of a release's cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.folder import BankFolder
from fedenc.client.deploy.loans import LoanFile, LoanReader, read_loans
from fedenc.client.node.book import in_period
from fedenc.client.releases.joint import JointTable
from fedenc.client.validation.downstream import Sample
from fedenc.common.errors import InputError, about, counted
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics.periods import day_of
from fedenc.common.tables.headers import header_key
from fedenc.common.tables.targets import read_amounts


@dataclass(frozen=True)
class Split:
    """Under the plan's column names, and then those that were asked for besides."""

    earlier: Sample
    later: Sample
    notices: list[str]


def with_extras(config: BankConfig, plan: Settings, extras: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The header of each column to read, by the name that it is to have; and that name for each of the `extras`."""
    names = config.own_names(plan.inputs)
    if header_key(config.label) in map(header_key, extras):
        raise InputError(f"column {config.label!r} is the label, so no model can use it. Leave it out.")
    planned = {header_key(own): column for column, own in names.items()}
    extra = {name: planned.get(header_key(name), f"{name} " if name in names else name) for name in extras}
    return {**{column: name for name, column in extra.items()}, **names}, extra


def read_sample(
    path: Path, config: BankConfig, plan: Settings, columns: dict[str, str], numeric: Sequence[str], notices: list[str]
) -> tuple[LoanFile, Sample]:
    file = read_loans(LoanReader(config, plan, columns), path, notices.append)
    with about(str(path)):
        return file, Sample.of(file.loans.columns, read_amounts(file.loans.columns, numeric), file.loans.label.values)


def split_at(bank: BankFolder, joint: JointTable, later_path: Path | None, numeric: Sequence[str]) -> Split:
    """The later loans are those dated from the release's as-of date: in `later_path`, or else in the bank's book."""
    config, plan, cutoff = bank.config(), joint.received.disclosure.plan, joint.received.release.as_of
    if not (config.loan_date or later_path):
        raise InputError(
            "Nothing says which loans are later than the release. Name a file of them, or set loan_date in the config."
        )
    (columns, extra), notices = with_extras(config, plan, numeric), list[str]()
    book, whole = read_sample(bank.loans_path, config, plan, columns, list(extra.values()), notices)
    file, later = (
        read_sample(later_path, config, plan, columns, list(extra.values()), notices) if later_path else (book, whole)
    )
    after = np.ones(later.table.rows, bool)
    if file.loans.days is not None:
        after = file.loans.days >= day_of(cutoff)
        if later_path and not after.all():
            notices.append(f"Left out for being dated before {cutoff}: {counted(int((~after).sum()), 'loan')}.")
    else:
        notices.append(
            f"The config has no loan_date, so it is taken on trust that {later_path} is later than {cutoff}."
        )
    rows, label = in_period(book.loans, plan, cutoff)
    before = np.arange(whole.table.rows)[rows]
    kept = np.ones(len(before), bool) if book.loans.days is None else book.loans.days[before] < day_of(cutoff)
    if book.loans.hashed_ids is not None and file.loans.hashed_ids is not None:
        if (again := kept & np.isin(book.loans.hashed_ids[before], file.loans.hashed_ids[after])).any():
            notices.append(f"Not trained on, for having a later loan's ID: {counted(int(again.sum()), 'loan')}.")
        kept &= ~again
    elif book.loans.days is None:
        notices.append("The config has no loan_id, so a later loan that is also in the book would go unnoticed.")
    notices += [
        f"Column {name!r} is blank in {now:.0%} of the later loans, and in {was:.0%} of the bank's."
        for name, was, now in zip(
            numeric, *(np.isnan(rows.amounts).mean(axis=1) for rows in (whole, later)), strict=True
        )
        if abs(now - was) > 0.2
    ]
    earlier = whole.take(before[kept])
    return Split(Sample(earlier.table, earlier.amounts, label.values[kept]), later.take(np.flatnonzero(after)), notices)
