"""One pass over a bank's loans, in a file or in Spark, for a period's tallies and for the checks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from fedenc.client.deploy.loans import LoanReader
from fedenc.client.deploy.outcomes import Findings, date_columns
from fedenc.client.node.book import Loans, tally_loans
from fedenc.client.node.tallies import Tallies, added_up
from fedenc.common.arrays import Ints, Tokens
from fedenc.common.errors import InputError, about
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics.periods import month_of
from fedenc.common.tables import spark
from fedenc.common.tables.categories import MISSING
from fedenc.common.tables.chunks import Chunk
from fedenc.common.tables.lineage import blank_names, blanked
from fedenc.common.tables.query import Query
from fedenc.common.tables.reading import read_chunks

_FIRST_MONTH, _MONTHS = -70 * 12, 300 * 12


@dataclass(frozen=True)
class Survey:
    tallies: Tallies
    findings: Findings
    ids: list[Tokens]
    by_month: Ints
    """The loans, and then the blanks of each of the plan's inputs. It is all zero without dates."""
    headers: dict[str, str]
    """How the file spells each header that was asked for."""

    @classmethod
    def of(cls, chunks: Iterable[Chunk], reader: LoanReader, period: date) -> "Survey | None":
        def one(chunk: Chunk) -> Survey:
            file, plan = reader.read(chunk), reader.settings
            tallies, ids = tally_loans(file.loans, plan, period), [] if file.ids is None else [file.ids]
            headers = {name: chunk.header(name) for name in reader.wanted}
            return cls(tallies, file.findings, ids, _by_month(file.loans, plan), headers)

        return added_up(map(one, chunks))

    @classmethod
    def sum(cls, parts: Sequence["Survey"]) -> "Survey":
        return cls(
            Tallies.sum([part.tallies for part in parts]),
            Findings.sum([part.findings for part in parts]),
            [ids for part in parts for ids in part.ids],
            np.sum([part.by_month for part in parts], axis=0),
            parts[0].headers,
        )


def survey(reader: LoanReader, path: Path, period: date) -> Survey:
    with about(str(path)):
        if (query := Query.at(path)) and query.in_spark:
            found = _in_spark(query, reader, period)
        else:
            reader, chunks = reader.chunks(path)
            found = Survey.of(chunks, reader, period)
        if found is None:
            raise InputError("it has no rows. Check the query.")
        ids = np.concatenate(found.ids) if found.ids else None
        found.ids.clear()
        reader.check(
            found.findings, ids, lambda: read_chunks(path, [str(reader.config.loan_id)], reader.config.dialect)
        )
    return found


def _in_spark(query: Query, reader: LoanReader, period: date) -> Survey | None:
    frame = spark.selected(spark.run_query(query.text), reader.wanted)
    if not reader.config.date_format:
        formats = {name: spark.date_format(frame, name) for name in date_columns(reader.config)}
        reader = replace(reader, formats=formats)
    return added_up(filter(None, spark.map_partitions(frame, lambda chunks: Survey.of(chunks, reader, period))))


def _by_month(loans: Loans, plan: Settings) -> Ints:
    counts = np.zeros((1 + len(plan.inputs), _MONTHS * (loans.days is not None)), np.int32)
    if loans.days is not None:
        months = month_of(loans.days) - _FIRST_MONTH
        counts[0] = np.bincount(months, minlength=_MONTHS)
        for row, (name, position) in enumerate(zip(plan.inputs, loans.columns.locate(plan.inputs), strict=True), 1):
            rows = loans.columns.factorise(position, plan.widths.get(name, 0))
            rows = blanked(rows, blank_names(plan.missing_codes.get(name, ()), plan.widths.get(name, 0)))
            blank = np.asarray(pc.equal(rows.names, MISSING))
            counts[row] = np.bincount(months[blank[rows.codes]], minlength=_MONTHS) if blank.any() else 0
    return counts
