"""A dry run: what is amiss in the bank's loans, its local table, and what would leave it. Nothing is stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.client.deploy.approval import read_issued
from fedenc.client.deploy.folder import BankFolder
from fedenc.client.deploy.survey import Survey
from fedenc.client.node import outbound
from fedenc.client.node.book import Book
from fedenc.client.node.disclosure import Disclosure, answered
from fedenc.client.node.session import figures_for
from fedenc.client.releases.joint import local_encoder
from fedenc.common.errors import InputError, counted, listed
from fedenc.common.protocol.messages import TERM_STEPS, Refusal
from fedenc.common.protocol.plan import Plan, read_period
from fedenc.common.protocol.tokens import padded_size
from fedenc.common.protocol.versions import in_force
from fedenc.common.statistics.effects import GRID_BOUNDS, log_odds_ratio
from fedenc.common.statistics.metrics import ranked_auc_and_ks
from fedenc.common.tables.categories import MISSING
from fedenc.common.tables.frames import stacked
from fedenc.common.tables.headers import header_key
from fedenc.common.tables.lineage import split

_MOSTLY_MISSING = 0.3
_FEW_ROWS, _TRACKS_DATE = 50, 0.15
_PARENTS = (
    "In {}, the figures below are for all of a category's loans. What leaves is the sum of its released children's, "
    "plus the like for its other loans if those pass the thresholds."
)
_CORRECTED = "The bank has corrected its labels since it sent these figures, so it will not send them again."


@dataclass(frozen=True)
class DryRun:
    disclosure: Disclosure
    stored: bool
    """Whether the period is answered already, so that these figures stand whatever the loans are now."""
    problems: list[str]

    def table(self) -> pd.DataFrame:
        return local_encoder(self.disclosure).table()

    def outbound(self) -> pd.DataFrame:
        """Each category's figures before they are masked. They leave only if enough banks hold the category."""
        noised, plan, tables = self.disclosure.noised, self.disclosure.plan, {}
        for column, cells in noised.columns.items():
            own = cells.counted(noised.sampling)
            votes = outbound.votes(own, noised.base)
            terms = outbound.terms(own, cells.draws, noised.base, noised.variance) / TERM_STEPS
            bounds = np.where(votes < 0, np.nan, GRID_BOUNDS[votes + np.array([0, 1])])
            tables[column] = pd.DataFrame(
                {
                    "category": cells.names.to_pandas(),
                    "name_sent": "if released" if column in plan.public else "never",
                    "capped_rows": outbound.capped(cells.tally.count, plan.min_rows),
                    "vote_lower": bounds[:, 0],
                    "vote_upper": bounds[:, 1],
                    "weight": terms[:, 0],
                    "weighted_effect": terms[:, 1],
                }
            ).sort_values(["weight", "category"], ascending=[False, True])
        return stacked(tables)

    def leaving(self) -> list[str]:
        """All that would leave, in words."""
        noised, plan = self.disclosure.noised, self.disclosure.plan
        rows, defaults = outbound.totals(noised)
        tokens = (f"{padded_size(len(cells.names)):,} for {name!r}" for name, cells in noised.columns.items())
        return [
            "In the clear: the bank's name and signed public keys, and a receipt for the release.",
            f"As keyed hashes, padded with random ones: category names, {', '.join(tokens)}.",
            f"Masked: the rounded totals, {rows:,} loans and {defaults:,} defaults.",
            f"Masked, for each category that {plan.min_banks} banks hold: its capped rows, and if it is released, "
            "its vote, weight and weighted effect.",
            *([_PARENTS.format(listed(plan.levels))] if plan.levels else []),
            *([f"In the clear: the released names of {listed(plan.public)}."] if plan.public else []),
        ]


def dry_run(bank: BankFolder, period_text: str | None = None, plan_file: Path | None = None) -> DryRun:
    """For a period, or else the next that is open; under the plan in force, or one that is not approved yet."""
    plan, period = _plan_and_period(bank, period_text, plan_file)
    if stored := answered(bank.disclosures, period):
        corrected = bank.labelling().corrects(stored.book.labelling)
        return DryRun(stored, True, [_CORRECTED] if corrected else [])
    file, book = bank.read(plan, period)
    try:
        disclosure = figures_for(bank, plan, period, book)
    except Refusal as refusal:
        raise InputError(f"The bank would refuse the run: {refusal.cause or f'{refusal}.'}") from None
    problems = [
        *_file_problems(bank, file, book, plan),
        *dict.fromkeys(_column_problems(book, plan)),
        *_stale(book, disclosure),
    ]
    return DryRun(disclosure, False, problems)


def _plan_and_period(bank: BankFolder, period_text: str | None, plan_file: Path | None) -> tuple[Plan, date]:
    plans = [read_issued(plan_file)] if plan_file else bank.plans()
    if not plans:
        raise InputError("The bank has approved no plan. Approve one, or try one with --plan FILE.")
    day = read_period(period_text) if period_text else max(date.today(), plans[0].starts)
    while not period_text and (done := answered(bank.disclosures, (in_force(plans, day) or plans[0]).period_of(day))):
        day = done.plan.period_after(day)
    if (plan := in_force(plans, day)) is None:
        raise InputError(f"No plan is in force for {day:%Y-%m}. Name another period with --period.")
    return plan, plan.period_of(day)


def _file_problems(bank: BankFolder, file: Survey, book: Book, plan: Plan) -> Iterator[str]:
    config = bank.config()
    yield from file.findings.lines()
    yield from _dated_blanks(file, book, plan)
    if outside := file.findings.labelled - book.rows:
        yield f"{counted(outside, 'loan is', 'loans are')} not in this period: the label was not known in its window."
    if book.rows and not book.defaults:
        yield f"No loan is a default. Check that {config.label!r} is the outcome, and default_values in the config."
    if not config.loan_id:
        yield "The config names no loan_id, so repeated loans go unnoticed, and so do loans that replace others."
    planned = {header_key(column) for version in (plan, *bank.plans()) for column in version.inputs}
    if stray := [column for column in config.columns if header_key(column) not in planned]:
        yield f"[columns] in the config maps {listed(stray)}, which no plan has. Write the plan's name on the left."


def _dated_blanks(file: Survey, book: Book, plan: Plan) -> Iterator[str]:
    """A blank that marks old or new loans would be encoded as their vintage."""
    loans, *blanks = file.by_month.astype(np.float64)
    for column, blank in zip(plan.inputs, blanks, strict=True):
        if column in plan.neutral_missing or min(blank.sum(), (loans - blank).sum()) < _FEW_ROWS:
            continue
        later = ranked_auc_and_ks(blank, loans - blank)[0]
        if abs(later - 0.5) > _TRACKS_DATE:
            yield (
                f"Blanks in {book.own_names[column]!r} track the date: such a loan is "
                f"{'newer' if later > 0.5 else 'older'} than a coded one in {max(later, 1 - later):.0%} of pairs. Ask "
                "for the column in the plan's neutral_missing, so that a blank does not stand for a vintage."
            )


def _column_problems(book: Book, plan: Plan) -> Iterator[str]:
    lineages = plan.lineages
    for column, cells in book.columns.items():
        rows, own = cells.tally.count, book.own_names.get(column, column)
        if (missing := rows[np.asarray(pc.equal(cells.names, MISSING))].sum()) > _MOSTLY_MISSING * book.rows:
            yield f"Column {own!r} is blank in {missing / book.rows:.0%} of the loans."
        if book.rows >= 100 and len(rows) > 0.9 * book.rows:
            yield f"Column {own!r} has a category for nearly every loan. If it identifies borrowers, do not encode it."
        lineage = lineages[column]
        for name, codes in zip(lineage.inputs, split(cells.names, len(lineage.inputs)), strict=True):
            for wrong, fault in _violations(codes, plan.widths.get(name, 0), plan.patterns.get(name)):
                if (wrong := np.asarray(pc.and_(wrong, pc.not_equal(codes, MISSING)))).any():
                    yield (
                        f"Column {book.own_names[name]!r} has codes {fault} in "
                        f"{counted(int(rows[wrong].sum()), 'loan')}, "
                        f"such as {listed(codes.filter(wrong).unique()[:3].to_pylist())}."
                    )


def _violations(codes: pa.Array, width: int, pattern: str | None) -> Iterator[tuple[pa.Array, str]]:
    if width:
        yield pc.greater(pc.utf8_length(codes), width), f"longer than the plan's width of {width}"
        yield (
            pc.less(pc.utf8_length(codes), width),
            f"with letters, shorter than the width of {width}",
        )
    if pattern:
        yield pc.invert(pc.match_substring_regex(codes, f"(?i)^(?:{pattern})$")), f"that do not match {pattern!r}"


def _stale(book: Book, disclosure: Disclosure) -> Iterator[str]:
    """Labels that were corrected in the file never refresh a cell by themselves."""
    sent, noise = disclosure.noised.base, 4 * np.sqrt(disclosure.noised.variance)
    if abs(log_odds_ratio(np.array(sent), book.base)) > 0.5 and abs(sent - book.base) * book.rows > max(noise, 10):
        yield (
            f"The figures that would be reused have {sent:.1%} defaults, but the loans now have {book.base:.1%}. "
            "If the labels were corrected, run `fedenc client redraw`."
        )
