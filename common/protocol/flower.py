"""The one place that imports Flower, and how fedenc's messages travel in Flower's."""

import os
import time
from typing import TypeVar

# Flower reads these on import. A bank's node must talk to its consortium and to nobody else.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
os.environ["FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION"] = "1"

from flwr.app import DEFAULT_TTL, ConfigRecord, Context, Error, Message, Metadata, RecordDict
from flwr.app.message.message import make_message
from flwr.clientapp import ClientApp
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.message_pb2 import Message as ProtoMessage
from flwr.proto.node_pb2 import NodeInfo
from flwr.serverapp import Grid, ServerApp
from flwr.supercore.run import Run
from pydantic import ValidationError

from fedenc.common.protocol.messages import Reason, Record, Refusal

__all__ = [
    "ClientApp",
    "Context",
    "Error",
    "Grid",
    "Message",
    "NodeInfo",
    "RecordDict",
    "Run",
    "ServerApp",
    "content_of",
    "deserialise",
    "instruction",
    "record_in",
    "serialise",
]

R = TypeVar("R", bound=Record)

_KEY = "fedenc"


def content_of(record: Record) -> RecordDict:
    return RecordDict({_KEY: ConfigRecord(dict(record))})


def record_in(message: Message, kind: type[R]) -> R:
    try:
        return kind.model_validate(dict(message.content.config_records[_KEY]))
    except (KeyError, ValidationError):
        raise Refusal(Reason.MALFORMED) from None


def instruction(
    content: RecordDict, message_type: str, node: int, sender: Context, group: str, ttl: float | None = None
) -> Message:
    """A message to a node. Flower's own constructor needs process-wide state that only its runtime sets."""
    metadata = Metadata(
        run_id=sender.run_id,
        message_id="",
        src_node_id=sender.node_id,
        dst_node_id=node,
        reply_to_message_id="",
        group_id=group,
        created_at=time.time(),
        ttl=ttl or DEFAULT_TTL,
        message_type=message_type,
    )
    return make_message(metadata, content)


def serialise(message: Message, message_id: str = "") -> bytes:
    proto = message_to_proto(message)
    proto.metadata.message_id = message_id
    data: bytes = proto.SerializeToString()
    return data


def deserialise(data: bytes) -> Message:
    return message_from_proto(ProtoMessage.FromString(data))
