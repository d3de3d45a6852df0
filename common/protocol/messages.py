"""The six rounds, and every message in them.

A message is a flat record of text, numbers and bytes. Vectors are little-endian integers that run through
all columns in the plan's order, and within a column through the requested tokens in ascending order.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import BaseModel, ConfigDict, Field

from fedenc.common.arrays import Tokens
from fedenc.common.protocol.keystream import digest

PROTOCOL_VERSION = 1

MOST_CATEGORIES = 2**23
"""In one column at one bank."""

CENSUS_TYPE, TOTALS_TYPE, VOTES_TYPE, TERMS_TYPE = np.int64, np.int64, np.uint8, np.int64
TERM_STEPS = 16
"""Weights and weighted effects travel as whole sixteenths."""

Digest = Annotated[bytes, Field(min_length=32, max_length=32)]


class Reason(IntEnum):
    """Why a bank did not answer. This code is all that the server is told."""

    MALFORMED = 101
    VERSION = 102
    PLAN = 103
    PERIOD = 104
    ORDER = 105
    ROSTER = 106
    SIGNATURE = 107
    OVERFLOW = 108
    FAILED = 109

    @property
    def text(self) -> str:
        return _REASONS[self]


_REASONS = {
    Reason.MALFORMED: "the message is malformed. Check that both sides run the same fedenc",
    Reason.VERSION: "the protocol versions differ. Install the same fedenc on both sides",
    Reason.PLAN: "the plan is not the one that the bank approved. Have the bank approve it",
    Reason.PERIOD: "the period is not in the plan's calendar, or has not begun. Run a period that has",
    Reason.ORDER: "the request is replayed, out of order or from another run. Start a new run",
    Reason.ROSTER: "the banks present are not the plan's whole roster. Every bank must take part",
    Reason.SIGNATURE: "a bank's keys are not signed by it for this run. Check the roster's keys",
    Reason.OVERFLOW: "its figures are too large to sum safely. Use fewer rows",
    Reason.FAILED: "it failed locally. The cause is in the bank's own log",
}


class Refusal(Exception):
    """A message that the protocol does not allow."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.text)
        self.reason = reason


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, ser_json_bytes="hex", val_json_bytes="hex")

    def digest(self) -> bytes:
        parts: list[bytes | str] = [type(self).__name__]
        for name, value in self:
            items = value if isinstance(value, list) else [value]
            parts += [name, str(len(items)), *(x if isinstance(x, bytes) else repr(x) for x in items)]
        return digest(*parts)


class Request(Record):
    round: ClassVar[str]


class KeysRequest(Request):
    round = "keys"
    version: int
    plan: Digest
    period: str = Field(max_length=10)
    run: Digest


class Hello(Record):
    """A bank's first message, which it signs."""

    bank: str
    invitation: KeysRequest
    exchange_key: Digest
    sealed_shares: list[bytes]
    """Its share of the blinding key, sealed to each bank in the roster's order."""


class KeysReply(Record):
    hello: bytes
    signature: bytes


class VocabularyRequest(Request):
    round = "vocabulary"
    hellos: list[bytes]
    signatures: list[bytes]


class VocabularyReply(Record):
    tokens: list[bytes]


class SessionRequest(Request):
    session: Digest
    """The hash of all signed first messages."""


class CensusRequest(SessionRequest):
    round = "census"
    tokens: list[bytes]


class CensusReply(Record):
    rows: bytes
    totals: bytes


class IntervalsRequest(SessionRequest):
    round = "intervals"
    tokens: list[bytes]


class IntervalsReply(Record):
    votes: bytes


class WeightsRequest(SessionRequest):
    round = "weights"
    regions: bytes
    """Per category, the first and last grid cell of the region that a vote must touch."""


class WeightsReply(Record):
    terms: bytes
    public_names: list[str]
    """For each public column, the released names that the bank holds, in their tokens' order."""


class PublishRequest(SessionRequest):
    round = "publish"
    release: bytes


class PublishReply(Record):
    release: Digest


REQUESTS: dict[str, type[Request]] = {
    kind.round: kind
    for kind in (KeysRequest, VocabularyRequest, CensusRequest, IntervalsRequest, WeightsRequest, PublishRequest)
}


def pack_tokens(columns: Sequence[Tokens]) -> list[bytes]:
    return [tokens.astype("<u8").tobytes() for tokens in columns]


def unpack_tokens(packed: Sequence[bytes], columns: int, most: int) -> list[Tokens]:
    """One strictly ascending array per column."""
    if len(packed) != columns or any(len(data) % 8 or len(data) > 8 * most for data in packed):
        raise Refusal(Reason.MALFORMED)
    arrays = [np.frombuffer(data, "<u8") for data in packed]
    if any((tokens[1:] <= tokens[:-1]).any() for tokens in arrays):
        raise Refusal(Reason.MALFORMED)
    return arrays


def unpack_vector(data: bytes, dtype: DTypeLike, shape: tuple[int, ...]) -> NDArray[Any]:
    wire = np.dtype(dtype).newbyteorder("<")
    if len(data) != wire.itemsize * np.prod(shape):
        raise Refusal(Reason.MALFORMED)
    return np.frombuffer(data, wire).reshape(shape)


def by_column(vector: NDArray[Any], columns: Sequence[Tokens]) -> list[NDArray[Any]]:
    """Cut a vector over all columns' tokens into one per column."""
    return np.split(vector, np.cumsum([len(tokens) for tokens in columns])[:-1])
