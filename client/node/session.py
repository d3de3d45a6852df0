"""A bank's side of a run: it checks each request against its own plan, and answers each round once."""

from collections.abc import Generator
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import TypeVar

import numpy as np

from fedenc.client.node import outbound
from fedenc.client.node.blinding import BlindedBook, Selection
from fedenc.client.node.book import Book
from fedenc.client.node.noise import NoisedBook, add_noise
from fedenc.client.releases.received import Received, receive
from fedenc.common.arrays import Ints, positions
from fedenc.common.protocol import messages as m
from fedenc.common.protocol.handshake import Handshake, Identity
from fedenc.common.protocol.keystream import Keystream, digest, fresh_key
from fedenc.common.protocol.messages import Reason, Refusal
from fedenc.common.protocol.plan import Plan
from fedenc.common.protocol.release import Release

Q = TypeVar("Q", bound=m.Request)
Rounds = Generator[m.Record, m.Request, None]


@dataclass
class Node:
    """One bank: its keys, the plan that it approved, its tallies, and what it has disclosed and received."""

    identity: Identity
    plan: Plan
    book: Book
    randomness: Keystream = field(default_factory=lambda: Keystream(fresh_key()))
    """For noise only. Keys and masks always come from the operating system."""
    disclosed: dict[date, NoisedBook] = field(default_factory=dict)
    received: dict[date, Received] = field(default_factory=dict)
    _runs: set[bytes] = field(default_factory=set, init=False)
    _rounds: Rounds | None = field(default=None, init=False)

    def answer(self, request: m.Request) -> m.Record:
        """Raises `Refusal`, which also ends the run: its masks are never used again."""
        rounds, self._rounds = self._rounds, None
        if isinstance(request, m.KeysRequest):
            rounds = self._run(request)
            reply = next(rounds)
        elif rounds is None:
            raise Refusal(Reason.ORDER)
        else:
            try:
                reply = rounds.send(request)
            except OverflowError:
                raise Refusal(Reason.OVERFLOW) from None
        self._rounds = None if isinstance(reply, m.PublishReply) else rounds
        return reply

    def _run(self, invitation: m.KeysRequest) -> Rounds:
        """Each `yield` gives one round's reply and takes the next round's request."""
        plan, period = self.plan, self._accept(invitation)
        handshake = Handshake(self.identity, plan, invitation)

        secrets = handshake.complete(_expect((yield handshake.reply), m.VocabularyRequest))
        session, masker = secrets.session, secrets.masker
        book = self._noised(period)
        blinded = BlindedBook(book, secrets.blinding_key)

        census = _expect((yield outbound.vocabulary(blinded)), m.CensusRequest, session)
        shared = blinded.select(m.unpack_tokens(census.tokens, len(plan.columns), m.MOST_CATEGORIES))

        intervals = _expect((yield outbound.census(census, shared, plan, secrets)), m.IntervalsRequest, session)
        cells = blinded.select(m.unpack_tokens(intervals.tokens, len(plan.columns), m.MOST_CATEGORIES))
        if any((positions(cells.tokens[name], shared.tokens[name]) < 0).any() for name in plan.columns):
            raise Refusal(Reason.MALFORMED)
        noised = cells.tally
        votes = outbound.votes(noised, book.base)

        weights = _expect((yield outbound.intervals(intervals, votes, masker)), m.WeightsRequest, session)
        terms = outbound.terms(noised, cells.draws, book.base, book.variance)
        terms[outbound.outvoted(votes, m.unpack_vector(weights.regions, np.uint8, votes.shape))] = 0

        publish = _expect((yield outbound.weights(weights, terms, cells, plan, masker)), m.PublishRequest, session)
        self._store(Release.from_bytes(publish.release), period, cells, terms, secrets.blinding_key)
        yield m.PublishReply(release=digest(publish.release))

    def _accept(self, invitation: m.KeysRequest) -> date:
        if invitation.version != m.PROTOCOL_VERSION:
            raise Refusal(Reason.VERSION)
        if invitation.plan != self.plan.digest:
            raise Refusal(Reason.PLAN)
        try:
            period = date.fromisoformat(invitation.period)
        except ValueError:
            raise Refusal(Reason.MALFORMED) from None
        # A day's grace, for a server in an earlier time zone.
        latest = date.today() + timedelta(days=1)
        if period != self.plan.period_of(period) or not self.plan.period_of(self.plan.starts) <= period <= latest:
            raise Refusal(Reason.PERIOD)
        if invitation.run in self._runs:
            raise Refusal(Reason.ORDER)
        self._runs.add(invitation.run)
        return period

    def _noised(self, period: date) -> NoisedBook:
        """The period's figures. A retry gets the same ones, whatever the book holds by then."""
        if period not in self.disclosed:
            latest = next(reversed(self.disclosed.values()), None)
            self.disclosed[period] = add_noise(self.book, self.plan.epsilon, self.randomness, latest)
        return self.disclosed[period]

    def _store(self, release: Release, period: date, cells: Selection, terms: Ints, blinding_key: bytes) -> None:
        tokens = list(cells.tokens.values())
        if (release.plan, release.period, tuple(release.columns)) != (self.plan.digest, period, self.plan.columns):
            raise Refusal(Reason.MALFORMED)
        own = dict(zip(self.plan.columns, m.by_column(terms, tokens), strict=True))
        for name, column in release.columns.items():
            if not np.array_equal(column.token, cells.tokens[name]) or (column.weight < own[name][:, 0]).any():
                raise Refusal(Reason.MALFORMED)
        held = {name: (cells.book.columns[name].names, cells.at[name]) for name in self.plan.columns}
        self.received[period] = receive(release, self.plan, own, held, blinding_key)


def _expect(request: m.Request, kind: type[Q], session: bytes | None = None) -> Q:
    if not isinstance(request, kind) or getattr(request, "session", None) != session:
        raise Refusal(Reason.ORDER)
    return request
