"""A bank's loans on either side of a release's cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedenc.client.deploy.folder import BankFolder
from fedenc.client.deploy.loans import LoanFile, read_loans
from fedenc.client.node.book import in_period
from fedenc.client.releases.joint import JointTable
from fedenc.client.validation.downstream import Sample
from fedenc.common.errors import InputError, about, counted
from fedenc.common.statistics.periods import day_of
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.targets import read_amounts


@dataclass(frozen=True)
class Split:
    """Under the plan's column names, and then those that were asked for besides."""

    earlier: Sample
    later: Sample
    notices: list[str]


def split_at(
    bank: BankFolder, joint: JointTable, later_path: Path | None, numeric: Sequence[str], more: Sequence[str] = ()
) -> Split:
    """The later loans are those dated from the release's as-of date: in `later_path`, or else in the bank's book."""
    config, plan, cutoff = bank.config(), joint.received.disclosure.plan, joint.received.release.as_of
    if not (config.loan_date or later_path):
        raise InputError(
            "Nothing says which loans are later than the release. Name a file of them, or set loan_date in the config."
        )
    names = config.own_names(plan.inputs)
    if config.label in (*numeric, *more):
        raise InputError(f"column {config.label!r} is the label, so no model can use it. Leave it out.")
    extra = {name: next((c for c, own in names.items() if own == name), name) for name in (*numeric, *more)}

    def read(path: Path) -> tuple[LoanFile, Sample]:
        file = read_loans(path, config, plan, {**{column: name for name, column in extra.items()}, **names})
        with about(str(path)):
            amounts = read_amounts(file.loans.columns, [extra[name] for name in numeric])
        table: Frame = file.loans.columns
        return file, Sample(table, np.array(amounts).reshape(len(numeric), table.rows), file.loans.label.values)

    book, whole = read(bank.loans_path)
    file, later = read(later_path) if later_path else (book, whole)
    notices, after = [], np.ones(later.table.rows, bool)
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
        kept &= ~np.isin(book.loans.hashed_ids[before], file.loans.hashed_ids[after])
    elif book.loans.days is None:
        notices.append("The config has no loan_id, so a later loan that is also in the book would go unnoticed.")
    earlier = whole.take(before[kept])
    return Split(Sample(earlier.table, earlier.amounts, label.values[kept]), later.take(np.flatnonzero(after)), notices)
