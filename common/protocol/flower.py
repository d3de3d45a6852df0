"""Flower with its outbound calls switched off, and how fedenc's messages travel in Flower's."""

import logging
import os
import time
from pathlib import Path
from typing import TypeVar

# Flower reads these on import. A bank's node must talk to its consortium and to nobody else.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
os.environ["FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION"] = "1"

from flwr.app import DEFAULT_TTL, ConfigRecord, Context, Error, Message, Metadata, RecordDict
from flwr.app.message import make_message, remove_content_from_message
from flwr.clientapp import ClientApp
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.message_pb2 import Message as ProtoMessage
from flwr.proto.message_pb2 import ObjectTree
from flwr.proto.node_pb2 import NodeInfo
from flwr.serverapp import Grid, ServerApp
from flwr.supercore.inflatable.inflatable_object import get_object_id, iterate_object_tree
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents
from flwr.supercore.object_store import ObjectStore
from flwr.supercore.run import Run

from fedenc.common.protocol.messages import MOST_BYTES, PROTOCOL_VERSION, Reason, Record, Refusal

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
    "remove_content_from_message",
]

R = TypeVar("R", bound=Record)

_KEY = "fedenc"
_ENVELOPE_BYTES = 2**16


def keep_to(folder: Path) -> None:
    """Have this process's Flower write nowhere but in `folder`, and say nothing but errors."""
    os.environ["FLWR_HOME"] = str(folder.resolve() / "flower")
    logging.getLogger("flwr").setLevel(logging.ERROR)


def content_of(record: Record) -> RecordDict:
    if record.size() > MOST_BYTES:
        raise Refusal(Reason.OVERSIZED)
    return RecordDict({_KEY: ConfigRecord(dict(record))})


def record_in(message: Message, kind: type[R]) -> R:
    try:
        fields = dict(message.content.config_records[_KEY])
        # Another version's first message may have other fields, and must not pass for a malformed one.
        if fields.get("version", PROTOCOL_VERSION) != PROTOCOL_VERSION:
            raise Refusal(Reason.VERSION)
        return kind.model_validate(fields)
    except (KeyError, ValueError):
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


def bare_context(run: int, node: int) -> Context:
    """fedenc's apps take nothing from Flower's context: the operator could choose or carry over what is in it."""
    return Context(run, node, node_config={}, state=RecordDict(), run_config={})


def most_bytes(path: str, sending: bool = False) -> int:
    """In the response to a Fleet call or, if `sending`, in the call. Only a message's parts can be large."""
    return _ENVELOPE_BYTES + (MOST_BYTES if path.endswith("/push-object" if sending else "/pull-object") else 0)


def is_one_record(tree: ObjectTree) -> bool:
    """Flower sends a message in parts. fedenc's have at most three: the message, its content, and one record."""
    return sum(1 for _ in iterate_object_tree(tree)) <= 3


def parts_of(header: Message, store: ObjectStore) -> dict[str, bytes]:
    """A part that has not arrived is empty."""
    message_id = header.metadata.message_id
    if message_id not in store:
        return {message_id: b""}
    return {
        part.object_id: store.get(part.object_id) or b""
        for part in iterate_object_tree(store.get_object_tree(message_id))
    }


def assemble(header: Message, parts: dict[str, bytes]) -> Message:
    try:
        if any(name != get_object_id(part) for name, part in parts.items()):
            raise ValueError("checksum")
        whole = inflate_object_from_contents(header.metadata.message_id, parts)
        if isinstance(whole, Message) and whole.has_error():
            return make_message(header.metadata, error=whole.error)
        if isinstance(whole, Message) and isinstance(whole.content, RecordDict):
            return make_message(header.metadata, whole.content)
    except Exception:
        # Flower's parsers raise all kinds of errors on bytes that it did not write.
        pass
    raise Refusal(Reason.MALFORMED)


def serialise(message: Message, message_id: str = "") -> bytes:
    proto = message_to_proto(message)
    proto.metadata.message_id = message_id
    data: bytes = proto.SerializeToString()
    return data


def deserialise(data: bytes) -> Message:
    return message_from_proto(ProtoMessage.FromString(data))
