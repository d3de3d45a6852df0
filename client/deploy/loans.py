"""A bank's loans, read as its config says. Faults that would spoil the consortium's figures are errors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.outcomes import Findings, date_columns, outcome_columns, read_outcomes
from fedenc.client.node.book import Loans
from fedenc.common.arrays import Flags, Tokens
from fedenc.common.errors import InputError, about, counted, listed
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics.tally import Target
from fedenc.common.tables.categories import TEXT
from fedenc.common.tables.chunks import Chunk
from fedenc.common.tables.date_formats import settle_formats
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.reading import read_all, read_chunks
from fedenc.common.tables.targets import first_of


@dataclass(frozen=True)
class LoanFile:
    """A file's loans, or a chunk's."""

    loans: Loans
    """Those whose outcome is known."""
    known: Flags
    """Which of the rows they are."""
    ids: Tokens | None
    """Of every row."""
    findings: Findings


@dataclass(frozen=True)
class LoanReader:
    config: BankConfig
    settings: Settings
    columns: Mapping[str, str]
    """The header of each column to read, by the name that it is to have."""
    formats: Mapping[str, str | None] = field(default_factory=dict)
    """Of the date columns, so that all chunks are read alike."""

    @property
    def wanted(self) -> list[str]:
        others = [*outcome_columns(self.config, self.settings), *filter(None, [self.config.loan_id])]
        return list(dict.fromkeys([*self.columns.values(), *others]))

    def chunks(self, path: Path, whole: bool = False) -> tuple["LoanReader", Iterator[Chunk]]:
        """With the reader that has settled the dates' formats for them."""
        chunks = read_chunks(path, self.wanted, self.config.dialect, whole)
        first, config = next(chunks), self.config
        formats = settle_formats(first, path, config.dialect, date_columns(config), config.date_format)
        return replace(self, formats=formats), chain([first], chunks)

    def read(self, chunk: Chunk) -> LoanFile:
        config, table = self.config, chunk.frame(self.columns)
        outcomes = read_outcomes(
            chunk.frame(outcome_columns(config, self.settings)), config, self.settings, self.formats
        )
        known = ~np.isnan(outcomes.labels)
        with about(f"column {config.loan_id!r}"):
            ids = _hashed(self._ids(chunk)) if config.loan_id else None
        held = None if ids is None else ids[known]
        days, known_on, events = (
            a if a is None else a[known] for a in (outcomes.days, outcomes.known, outcomes.events)
        )
        frame, label = Frame(table if known.all() else table[known]), Target.of(outcomes.labels[known], binary=True)
        return LoanFile(
            Loans(frame, label, held, config.goods_kept, days, known_on, events), known, ids, outcomes.findings
        )

    def check(self, findings: Findings, ids: Tokens | None, again: Callable[[], Iterator[Chunk]]) -> None:
        """What only the whole file can show. It sorts the `ids`, and goes over the file `again` if one is repeated."""
        findings.require_order()
        if not findings.labelled:
            raise InputError(
                f"it has no loan whose outcome is known. {' '.join(findings.lines()) or 'Check the file.'}"
            )
        if ids is not None:
            ids.sort()
            if len(repeated := ids[1:][ids[1:] == ids[:-1]]):
                self._refuse_repeats(repeated, again())
        # A balanced sample is half defaults, give or take.
        rate, config = findings.defaults / findings.labelled, self.config
        if rate > (0.5 if config.goods_kept == 1 else 0.55) and not config.mostly_defaults:
            raise InputError(
                f"{rate:.0%} of its loans count as defaults, so the label {config.label!r} is almost "
                "certainly coded the wrong way round. In the config, list the labels of loans that went bad as "
                "default_values and the rest as good_values. If most did default, set mostly_defaults = true."
            )

    def _ids(self, chunk: Chunk) -> "pd.Series[str]":
        column = chunk.table[chunk.header(str(self.config.loan_id))]
        ids = pc.utf8_trim_whitespace(column.cast(TEXT)).fill_null("")
        texts = pd.Series(pd.arrays.ArrowExtensionArray(ids), pd.Index(chunk.rows, name="row"))
        if (blank := np.asarray(pc.equal(ids, ""))).any():
            raise InputError(f"the loan ID is blank in {first_of(blank, texts)}. Fill it in, or remove the row.")
        return texts

    def _refuse_repeats(self, repeated: Tokens, chunks: Iterator[Chunk]) -> None:
        # Two IDs can share a hash, so the texts decide.
        texts = pd.concat(ids[np.isin(_hashed(ids), repeated[:1000])] for ids in map(self._ids, chunks))
        if (twice := texts[texts.duplicated()]).size:
            which = f"{twice.iloc[0]!r} is in rows {listed(texts.index[texts == twice.iloc[0]].tolist(), 4)}"
        elif len(texts) < 2 * len(np.unique(repeated[:1000])):
            which = "the rows were not the same when they were read again"
        else:
            return
        raise InputError(
            f"column {self.config.loan_id!r}: {counted(len(repeated), 'row repeats', 'rows repeat')} a loan, and "
            f"would count it twice: {which}. Keep one row for each loan."
        )


def read_loans(reader: LoanReader, path: Path, on_sample: Callable[[str], None]) -> LoanFile:
    """Into memory."""
    chunk = read_all(path, reader.wanted, reader.config.dialect, on_sample=on_sample)
    with about(str(path)):
        file = reader.read(chunk)
        reader.check(file.findings, None if file.ids is None else file.ids.copy(), lambda: iter([chunk]))
    return file


def _hashed(ids: "pd.Series[str]") -> Tokens:
    hashed: Tokens = pd.util.hash_array(ids.to_numpy(object), categorize=False)
    return hashed
