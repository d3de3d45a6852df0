"""The six rounds, and every message in them.

A message is a flat record of text, numbers and bytes. Vectors are little-endian integers that run through
all released columns in the plan's order, and within a column through the requested tokens in ascending order.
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
MOST_BYTES = 2**28
"""In one message, either way."""

CENSUS_TYPE, TOTALS_TYPE, VOTES_TYPE, TERMS_TYPE = np.int64, np.int64, np.uint8, np.int64
TERM_STEPS = 16
"""Weights and weighted effects travel as whole sixteenths."""

Digest = Annotated[bytes, Field(min_length=32, max_length=32)]
ReleaseName = Annotated[str, Field(pattern="^[0-9]{4}-[0-9]{2}_[0-9a-f]{8}$")]
MOST_REASON = 500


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
    DATA = 110
    STORAGE = 111
    CAP = 112
    ANSWERED = 113
    STRANGE = 114
    OVERSIZED = 115
    CORRECTED = 116

    @property
    def text(self) -> str:
        return _REASONS[self]


_REASONS = {
    Reason.MALFORMED: "the message is malformed. Check that both sides run the same fedenc",
    Reason.VERSION: "the protocol versions differ. Install the same fedenc on both sides",
    Reason.PLAN: "the plan is not the one that the bank approved. Have the bank approve it",
    Reason.PERIOD: "the plan is not in force for that period, or the period has not begun. Run one that has",
    Reason.ORDER: "the request is replayed, out of order, or from before the node restarted. Start a new run",
    Reason.ROSTER: "the banks present are not the plan's whole roster. Every bank must take part",
    Reason.SIGNATURE: "a bank's keys are not signed by it for this run. Check the roster's keys",
    Reason.OVERFLOW: "its figures are too large to sum safely. Use fewer rows",
    Reason.FAILED: "it failed locally. The cause is in the bank's own log",
    Reason.DATA: "its loans or its config fail its own checks. The bank sees why with `fedenc client check`",
    Reason.STORAGE: "it cannot write or read its own records. The bank's log names the file",
    Reason.CAP: "the period would take it past its cap on epsilon. The bank must raise the cap, or leave",
    Reason.ANSWERED: "it has answered that period under another version of the plan. Run the next period",
    Reason.CORRECTED: "it has corrected its labels since it answered that period. Run the next period",
    Reason.STRANGE: "it has no record of the run that made this release. It will take part in the next one",
    Reason.OVERSIZED: f"the message is over the limit of {MOST_BYTES >> 20} MiB. Use fewer columns or categories",
}


class Refusal(Exception):
    """A message that the protocol does not allow."""

    def __init__(self, reason: Reason, cause: str = "") -> None:
        super().__init__(reason.text)
        self.reason, self.cause = reason, cause


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, ser_json_bytes="hex", val_json_bytes="hex")

    def size(self) -> int:
        """An upper bound on its bytes in a message."""
        items = (item for _, value in self for item in (value if isinstance(value, list) else [value]))
        return 1024 + sum(8 + len(item if isinstance(item, bytes) else str(item).encode()) for item in items)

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
    remainders: bytes
    """For each token of each level, a census of its rows that are in no released child; then, of their banks."""


class WeightsRequest(SessionRequest):
    round = "weights"
    regions: bytes
    """Per category, the first and last grid cell of the region that a vote must touch."""
    remainders: bytes
    """For each token of each level, 1 if its remainder passes the thresholds."""


class WeightsReply(Record):
    terms: bytes
    public_names: list[str]
    """For each public column, the released names that the bank holds, in their tokens' order."""


class PublishRequest(Request):
    round = "publish"
    release: bytes


class PublishReply(Record):
    release: Digest


class WithdrawRequest(Request):
    """Outside any run: the operator no longer stands by a release."""

    round = "withdraw"
    release: ReleaseName
    reason: str = Field(max_length=MOST_REASON)


class WithdrawReply(Record):
    release: ReleaseName


ROUNDS = (KeysRequest, VocabularyRequest, CensusRequest, IntervalsRequest, WeightsRequest, PublishRequest)
REQUESTS: dict[str, type[Request]] = {kind.round: kind for kind in (*ROUNDS, WithdrawRequest)}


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
