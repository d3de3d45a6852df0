"""A bank's side of a run: it checks each request against its own plan, and answers each round once."""

from collections.abc import Generator
from datetime import date, timedelta
from typing import TypeVar

import numpy as np

from fedenc.client.node import outbound
from fedenc.client.node.bank import Bank
from fedenc.client.node.blinding import BlindedBook
from fedenc.client.node.book import Book
from fedenc.client.node.disclosure import Contribution, Disclosure, answered, draw
from fedenc.client.node.remainders import Families
from fedenc.client.releases.received import Received
from fedenc.common.arrays import positions
from fedenc.common.protocol import messages as m
from fedenc.common.protocol.handshake import Handshake
from fedenc.common.protocol.messages import Reason, Refusal
from fedenc.common.protocol.plan import Plan
from fedenc.common.protocol.release import Release
from fedenc.common.protocol.versions import in_force

Q = TypeVar("Q", bound=m.Request)
Rounds = Generator[m.Record, m.Request, None]


class Node:
    def __init__(self, bank: Bank) -> None:
        self.bank = bank
        self.period: date | None = None
        """That the last request was about, if it is known."""
        self._runs: set[bytes] = set()
        self._rounds: Rounds | None = None

    def answer(self, request: m.Request) -> m.Record:
        """Raises `Refusal`, which also ends the run: its masks are never used again."""
        rounds, self._rounds = self._rounds, None
        if rounds is None or not isinstance(request, m.VocabularyRequest | m.SessionRequest):
            self.period = None
        # These two need no run in progress, so a bank that was away can still take them.
        if isinstance(request, m.PublishRequest):
            return self._store(Release.from_bytes(request.release))
        if isinstance(request, m.WithdrawRequest):
            if self.bank.holds(request.release):
                self.bank.withdraw(request.release, request.reason)
            return m.WithdrawReply(release=request.release)
        try:
            if isinstance(request, m.KeysRequest):
                rounds = self._run(request)
                reply = next(rounds)
            elif rounds is None:
                raise Refusal(Reason.ORDER)
            else:
                reply = rounds.send(request)
        except OverflowError:
            raise Refusal(Reason.OVERFLOW) from None
        self._rounds = None if isinstance(reply, m.WeightsReply) else rounds
        return reply

    def _run(self, invitation: m.KeysRequest) -> Rounds:
        """Each `yield` gives one round's reply and takes the next round's request."""
        plan, period = self._accept(invitation)
        # The loans are read now, so that a fault in any bank's file stops the run before any figure has left.
        disclosure = figures_for(self.bank, plan, period)
        handshake = Handshake(self.bank.identity(plan), plan, invitation)

        secrets = handshake.complete(_expect((yield handshake.reply), m.VocabularyRequest))
        session, masker, book = secrets.session, secrets.masker, disclosure.noised
        if disclosure.name not in self.bank.disclosures:
            self.bank.disclosures[disclosure.name] = disclosure
        blinded = BlindedBook(book, secrets.blinding_key)

        census = _expect((yield outbound.vocabulary(blinded)), m.CensusRequest, session)
        released = plan.released
        shared = blinded.select(m.unpack_tokens(census.tokens, len(released), m.MOST_CATEGORIES))

        intervals = _expect((yield outbound.census(census, shared, plan, secrets)), m.IntervalsRequest, session)
        cells = blinded.select(m.unpack_tokens(intervals.tokens, len(released), m.MOST_CATEGORIES))
        if any((positions(cells.tokens[name], shared.tokens[name]) < 0).any() for name in released):
            raise Refusal(Reason.MALFORMED)
        families = Families(cells, plan.levels)
        left = families.unreleased_rows()
        # A remainder has no vote, because it is not known yet whether it passes.
        votes = outbound.votes(families.parts(np.zeros(len(left), bool)).tally, book.base)

        weights = _expect((yield outbound.intervals(intervals, votes, left, plan, secrets)), m.WeightsRequest, session)
        parts = families.parts(m.unpack_vector(weights.remainders, np.uint8, left.shape) > 0)
        terms = outbound.terms(parts.tally, cells.draws, book.base, book.variance * parts.noises)
        terms[outbound.outvoted(votes, m.unpack_vector(weights.regions, np.uint8, votes.shape))] = 0
        terms = families.with_children(terms)
        own = dict(zip(released, m.by_column(terms, list(cells.tokens.values())), strict=True))
        self.bank.contributions[_run_name(period, session)] = Contribution(
            secrets.blinding_key, cells.tokens, cells.at, own
        )
        yield outbound.weights(weights, terms, cells, plan, masker)

    def _accept(self, invitation: m.KeysRequest) -> tuple[Plan, date]:
        if invitation.version != m.PROTOCOL_VERSION:
            raise Refusal(Reason.VERSION)
        try:
            self.period = period = date.fromisoformat(invitation.period)
        except ValueError:
            raise Refusal(Reason.MALFORMED) from None
        plans = self.bank.plans()
        plan = next((plan for plan in plans if plan.digest == invitation.plan), None)
        if plan is None:
            raise Refusal(Reason.PLAN)
        # A day's grace, for a server in an earlier time zone.
        begun = period <= date.today() + timedelta(days=1)
        if not begun or in_force(plans, period) is not plan or period != plan.period_of(period):
            raise Refusal(Reason.PERIOD)
        if invitation.run in self._runs:
            raise Refusal(Reason.ORDER)
        self._runs.add(invitation.run)
        return plan, period

    def _store(self, release: Release) -> m.PublishReply:
        self.period, waiting = release.period, self.bank.contributions
        if not self.bank.holds(release.name):
            contribution = waiting.get(_run_name(release.period, release.session))
            disclosure = answered(self.bank.disclosures, release.period)
            if contribution is None or disclosure is None:
                raise Refusal(Reason.STRANGE)
            received = Received(release, disclosure, contribution)
            if not received.is_consistent():
                raise Refusal(Reason.MALFORMED)
            self.bank.keep(received)
            for name in [name for name in waiting if name.startswith(_run_name(release.period, b""))]:
                del waiting[name]
        return m.PublishReply(release=release.checksum)


def figures_for(bank: Bank, plan: Plan, period: date, book: Book | None = None) -> Disclosure:
    """The period's figures. Once they are stored a retry gets the same, whatever the loans are by then."""
    if stored := answered(bank.disclosures, period):
        if stored.plan.digest != plan.digest:
            raise Refusal(Reason.ANSWERED)
        # The stored figures are known to be wrong, and new ones could be subtracted from them.
        if bank.labelling().corrects(stored.book.labelling):
            raise Refusal(Reason.CORRECTED)
        return stored
    book = book or bank.book(plan, period)
    drawn = draw(book, plan, period, bank.randomness(book, plan, period), bank.disclosures)
    if drawn.noised.cost and drawn.spent > (cap := bank.epsilon_cap()):
        raise Refusal(
            Reason.CAP,
            f"{period:%Y-%m} would spend epsilon {drawn.noised.cost:g}, making {drawn.spent:g} in all, "
            f"and epsilon_cap is {cap:g}. Raise the cap in the bank's config to take part.",
        )
    return drawn


def _run_name(period: date, session: bytes) -> str:
    return f"{period:%Y-%m}_{session.hex()}"


def _expect(request: m.Request, kind: type[Q], session: bytes | None = None) -> Q:
    if not isinstance(request, kind) or getattr(request, "session", None) != session:
        raise Refusal(Reason.ORDER)
    return request
