"""The server's side of a run: six round trips that end in a release."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from fedenc.common.arrays import Tokens, positions
from fedenc.common.errors import FederationError
from fedenc.common.protocol import messages as m
from fedenc.common.protocol.handshake import session_of, verify_hello
from fedenc.common.protocol.keystream import fresh_key
from fedenc.common.protocol.masks import unmask
from fedenc.common.protocol.plan import Plan
from fedenc.common.protocol.release import MOST_RELEASED, Release
from fedenc.common.statistics.effects import GRID_CELLS
from fedenc.common.statistics.tally import half_row_rate
from fedenc.server.release import count_votes, release_column, required_regions

R = TypeVar("R", bound=m.Record)


class Ask(Protocol):
    def __call__(self, request: m.Request, reply: type[R]) -> dict[str, R]:
        """Send a request to the whole roster and return every reply, in its order, or raise."""


def run_rounds(ask: Ask, plan: Plan, period: date, commit: Callable[[Release], None]) -> Release:
    """Make one period's release, `commit` it, and publish it to the banks."""
    greetings = _keys(ask, plan, period)
    session = session_of(greetings.hellos)
    vocabularies = _vocabulary(ask, plan, greetings)
    shared = [held_by(plan.min_banks, column) for column in zip(*vocabularies.values(), strict=True)]
    tokens, base_rate = _census(ask, session, shared)
    size = sum(map(len, tokens))
    if size > MOST_RELEASED:
        raise FederationError(
            f"The release would have {size:,} categories, and the limit is {MOST_RELEASED:,}. "
            "Use fewer columns, or raise min_rows."
        )

    ballots = ask(m.IntervalsRequest(session=session, tokens=m.pack_tokens(tokens)), m.IntervalsReply)
    counted = _sum(ballots, "votes", m.VOTES_TYPE, (size, GRID_CELLS + 1))
    _require_sane(bool((counted <= np.minimum(counted[:, GRID_CELLS:], len(plan.banks))).all()), "intervals")
    votes = m.by_column(counted, tokens)
    meetings = [count_votes(column, plan.min_banks) for column in votes]

    regions = np.concatenate([required_regions(meeting) for meeting in meetings]).astype(np.uint8)
    parents = sum(len(tokens[plan.released.index(name)]) for name in plan.levels)
    passed = np.asarray((_sum(ballots, "remainders", m.CENSUS_TYPE, (2, parents)) > 0).all(axis=0))
    weights = ask(
        m.WeightsRequest(session=session, regions=regions.tobytes(), remainders=passed.tobytes()), m.WeightsReply
    )
    terms = m.by_column(_sum(weights, "terms", m.TERMS_TYPE, (size, 2)), tokens)
    _require_sane(all((column[:, 0] >= 0).all() and (abs(column) < 2**48).all() for column in terms), "weights")
    names = _public_names(plan, tokens, vocabularies, weights)

    columns = {
        name: release_column(tokens[i], names[i], votes[i], meetings[i], terms[i], base_rate)
        for i, name in enumerate(plan.released)
    }
    release = Release(plan.digest, period, period if plan.dated else date.today(), session, base_rate, columns)
    if (length := len(release.to_bytes())) > m.MOST_BYTES - 2048:
        raise FederationError(f"With its names the release has {length:,} bytes: {m.Reason.OVERSIZED.text}.")
    commit(release)
    publish(ask, release)
    return release


def publish(ask: Ask, release: Release) -> None:
    """A bank can be sent a release again, or long after the run."""
    for bank, receipt in ask(m.PublishRequest(release=release.to_bytes()), m.PublishReply).items():
        with sent_by(bank):
            if receipt.release != release.checksum:
                raise m.Refusal(m.Reason.MALFORMED)


@contextmanager
def sent_by(bank: str) -> Iterator[None]:
    """Blame `bank` for a reply that the protocol does not allow."""
    try:
        yield
    except m.Refusal as refusal:
        raise FederationError(f"The reply of bank {bank!r} was refused: {refusal}.") from None


def _keys(ask: Ask, plan: Plan, period: date) -> m.VocabularyRequest:
    invitation = m.KeysRequest(version=m.PROTOCOL_VERSION, plan=plan.digest, period=period.isoformat(), run=fresh_key())
    replies = ask(invitation, m.KeysReply)
    for bank in plan.banks:
        with sent_by(bank.name):
            verify_hello(replies[bank.name], bank, plan, invitation)
    return m.VocabularyRequest(
        hellos=[reply.hello for reply in replies.values()],
        signatures=[reply.signature for reply in replies.values()],
    )


def _vocabulary(ask: Ask, plan: Plan, request: m.VocabularyRequest) -> dict[str, list[Tokens]]:
    vocabularies = {}
    for bank, reply in ask(request, m.VocabularyReply).items():
        with sent_by(bank):
            vocabularies[bank] = m.unpack_tokens(reply.tokens, len(plan.released), m.MOST_CATEGORIES)
    return vocabularies


def held_by(min_banks: int, vocabularies: Sequence[Tokens]) -> Tokens:
    tokens, banks = np.unique(np.concatenate(vocabularies), return_counts=True)
    held: Tokens = tokens[banks >= min_banks]
    return held


def _census(ask: Ask, session: bytes, shared: list[Tokens]) -> tuple[list[Tokens], float]:
    """The tokens with enough rows to be released, and the consortium's base rate."""
    replies = ask(m.CensusRequest(session=session, tokens=m.pack_tokens(shared)), m.CensusReply)
    surplus = m.by_column(_sum(replies, "rows", m.CENSUS_TYPE, (sum(map(len, shared)),)), shared)
    all_rows, defaults = _sum(replies, "totals", m.TOTALS_TYPE, (2,)).tolist()
    _require_sane(0 <= defaults <= all_rows < 2**48, "census")
    released = [tokens[above > 0] for tokens, above in zip(shared, surplus, strict=True)]
    return released, half_row_rate(all_rows, defaults)


def _sum(replies: Mapping[str, m.Record], field: str, dtype: DTypeLike, shape: tuple[int, ...]) -> NDArray[Any]:
    vectors = []
    for bank, reply in replies.items():
        with sent_by(bank):
            vectors.append(m.unpack_vector(getattr(reply, field), dtype, shape))
    return unmask(vectors)


def _require_sane(sane: bool, round_name: str) -> None:
    if not sane:
        raise FederationError(
            f"The masks of the {round_name} round did not cancel, so nothing is released. "
            "A reply was corrupted, or a bank does not follow the protocol. Start a new run."
        )


def _public_names(
    plan: Plan,
    tokens: list[Tokens],
    vocabularies: Mapping[str, list[Tokens]],
    replies: Mapping[str, m.WeightsReply],
) -> list[pa.Array | None]:
    """Per column, the name of each released token, or None if the column is not public."""
    names = np.full(sum(map(len, tokens)), None, object)
    for bank, reply in replies.items():
        held = np.concatenate(
            [
                positions(released, vocabulary) >= 0 if column in plan.public else np.zeros(len(released), bool)
                for column, released, vocabulary in zip(plan.released, tokens, vocabularies[bank], strict=True)
            ]
        )
        with sent_by(bank):
            if len(reply.public_names) != held.sum() or any(
                known not in (None, name) for known, name in zip(names[held], reply.public_names, strict=True)
            ):
                raise m.Refusal(m.Reason.MALFORMED)
        names[held] = reply.public_names
    named = zip(plan.released, m.by_column(names, tokens), strict=True)
    return [pa.array(found, pa.large_string()) if column in plan.public else None for column, found in named]
