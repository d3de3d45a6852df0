"""What each curious party has to go on, for each of one bank's categories. Each is given a little more than it has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.evidence import others_on
from fedenc.client.node.book import Book
from fedenc.client.releases.received import Received
from fedenc.common.arrays import Floats, gather, positions, ratio
from fedenc.common.protocol import flower
from fedenc.common.protocol import messages as m
from fedenc.common.protocol.masks import unmask
from fedenc.common.statistics.effects import GRID_CELLS
from fedenc.common.tables.categories import find
from fedenc.server.rounds import held_by
from fedenc.simulations.grid import Transmission
from fedenc.simulations.plain import plain_encodings, plain_message, solve_lattice


@dataclass(frozen=True)
class Seen:
    """One period's run."""

    received: Mapping[str, Received]
    holders: dict[str, Floats]
    """Per column, a row for each released token, of which banks hold it."""
    sums: dict[str, Floats]
    """Likewise, all that the server gets by adding up the banks' masked vectors."""

    @classmethod
    def of(cls, transcript: list[Transmission], received: Mapping[str, Received]) -> "Seen":
        def replies(request: type[m.Request], kind: type[m.Record], field: str) -> list[Any]:
            sent = (flower.deserialise(item.payload) for item in transcript if item.round == request.round)
            return [getattr(flower.record_in(message, kind), field) for message in sent]

        def summed(request: type[m.Request], kind: type[m.Record], field: str, dtype: type) -> np.ndarray:
            return unmask([np.frombuffer(data, dtype) for data in replies(request, kind, field)])

        one = next(iter(received.values()))
        plan, released = one.disclosure.plan, [column.token for column in one.release.columns.values()]
        vocabularies = [
            [np.frombuffer(column, "<u8") for column in bank]
            for bank in replies(m.VocabularyRequest, m.VocabularyReply, "tokens")
        ]
        shared = [held_by(plan.min_banks, column) for column in zip(*vocabularies, strict=True)]
        census = m.by_column(summed(m.CensusRequest, m.CensusReply, "rows", m.CENSUS_TYPE), shared)
        votes = m.by_column(
            summed(m.IntervalsRequest, m.IntervalsReply, "votes", m.VOTES_TYPE).reshape(-1, GRID_CELLS + 1), released
        )
        terms = m.by_column(summed(m.WeightsRequest, m.WeightsReply, "terms", m.TERMS_TYPE).reshape(-1, 2), released)
        holders, sums = {}, {}
        for i, column in enumerate(plan.columns):
            holders[column] = np.column_stack([positions(released[i], bank[i]) >= 0 for bank in vocabularies]).astype(
                float
            )
            covered, voters = votes[i][:, :-1], votes[i][:, -1]
            interval = (
                voters,
                covered.sum(axis=1),
                (covered > 0).argmax(axis=1),
                (covered[:, ::-1] > 0).argmax(axis=1),
            )
            scale = np.log2(census[i][positions(released[i], shared[i])])
            sums[column] = np.column_stack(
                [terms[i] / m.TERM_STEPS, ratio(terms[i][:, 1] * 1.0, terms[i][:, 0] * 1.0), *interval, scale]
            )
        return cls(received, holders, sums)

    def book(self, bank: str) -> Book:
        return self.received[bank].disclosure.book

    def released(self, bank: str, column: str, names: pa.Array) -> np.ndarray:
        return self.received[bank].evidence.columns[column].locate(names)

    def to_server(self, target: str, member: str, column: str, names: pa.Array) -> Floats:
        """It is told which of the target's categories each token is."""
        at, holders = self.released(target, column, names), self.holders[column]
        sizes = np.array([book.rows * book.base for book in map(self.book, self.received)])
        view = np.column_stack([holders.sum(axis=1), holders @ sizes, self.sums[column]])
        return self._with_share(
            gather(view, at, -1), 2, ratio(np.asarray(self._size(target)), gather(view[:, 1], at)), target
        )

    def to_member(self, target: str, member: str, column: str, names: pa.Array) -> Floats:
        """The release less its own terms, and its own loans."""
        received, own = self.received[member], self.book(member).columns[column]
        others, released = others_on(names, received.evidence.columns[column]), received.release.columns[column]
        mine, at = own.tally.take(find(names, own.names)), self.released(member, column, names)
        votes = np.column_stack(
            [
                released.voters,
                np.nan_to_num([released.overlap_lower, released.overlap_upper], nan=0, posinf=5, neginf=-5).T,
            ]
        )
        view = np.column_stack(
            [others.weight, others.weight * others.effect, others.effect, mine.count, mine.total, gather(votes, at, -1)]
        )
        rest = sum(self._size(bank) for bank in self.received if bank != member)
        return self._with_share(view, 0, np.full(len(names), self._size(target) / rest), target)

    def plain_to_server(self, target: str, member: str, column: str, names: pa.Array) -> Floats:
        """The rows and defaults that it solves the bank's message for."""
        book = self.book(target)
        cells = book.columns[column]
        solved = solve_lattice(plain_message(cells.tally, book.base), book.base)
        return np.column_stack([gather(solved, find(names, cells.names)), np.full(len(names), book.base)])

    def plain_to_member(self, target: str, member: str, column: str, names: pa.Array) -> Floats:
        """The joint value, and its own loans."""
        known, values = plain_encodings(
            list(map(self.book, self.received)), column, self.received[member].disclosure.plan.min_banks
        )
        own = self.book(member).columns[column]
        mine = own.tally.take(find(names, own.names))
        return np.column_stack([gather(values, find(names, known), -1), mine.count, mine.total])

    def _size(self, bank: str) -> float:
        return self.book(bank).rows * self.book(bank).base

    def _with_share(self, view: Floats, weight_at: int, share: Floats, target: str) -> Floats:
        """With the rows and defaults that the target would have, if it had its usual share of the weight."""
        base = self.book(target).base
        rows = view[:, weight_at] * share / (base * (1 - base))
        return np.column_stack([view, rows, rows * base + view[:, weight_at + 1] * share])
