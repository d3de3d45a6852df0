"""A Flower Grid that calls each bank's ClientApp in this process, serialising every message on the way."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fedenc.common.protocol import flower

_RUN_ID, _SERVER_ID = 1, 1


@dataclass(frozen=True)
class Transmission:
    """One message that the server received."""

    bank: str
    round: str
    payload: bytes = field(repr=False)
    """The whole Flower message, as protobuf."""


class InProcessGrid(flower.Grid):
    def __init__(self, apps: Mapping[str, flower.ClientApp]) -> None:
        self._nodes = dict(enumerate(apps.items(), _SERVER_ID + 1))
        self._run = flower.Run.create_empty(_RUN_ID)
        self._ids = itertools.count()
        self._replies: dict[str, bytes] = {}
        self.transcript: list[Transmission] = []

    def serve(self, app: flower.ServerApp) -> None:
        """Run a ServerApp to its end."""
        app(self, flower.bare_context(_RUN_ID, _SERVER_ID))

    @property
    def run(self) -> flower.Run:
        return self._run

    def set_run(self, run: flower.Run) -> None:
        self._run = run

    def get_node_ids(self) -> Iterable[int]:
        return list(self._nodes)

    def get_nodes(self) -> Iterable[flower.NodeInfo]:
        return [flower.NodeInfo(node_id=node, name=bank) for node, (bank, _) in self._nodes.items()]

    def create_message(
        self, content: flower.RecordDict, message_type: str, dst_node_id: int, group_id: str, ttl: float | None = None
    ) -> flower.Message:
        return flower.instruction(
            content, message_type, dst_node_id, flower.bare_context(_RUN_ID, _SERVER_ID), group_id, ttl
        )

    def push_messages(self, messages: Iterable[flower.Message]) -> Iterable[str]:
        ids = []
        for message in messages:
            ids.append(str(next(self._ids)))
            node = message.metadata.dst_node_id
            bank, app = self._nodes[node]
            payload = flower.serialise(
                app(flower.deserialise(flower.serialise(message, ids[-1])), flower.bare_context(_RUN_ID, node))
            )
            self._replies[ids[-1]] = payload
            self.transcript.append(Transmission(bank, message.metadata.group_id, payload))
        return ids

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[flower.Message]:
        return [flower.deserialise(self._replies.pop(key)) for key in message_ids if key in self._replies]

    def send_and_receive(
        self, messages: Iterable[flower.Message], *, timeout: float | None = None
    ) -> Iterable[flower.Message]:
        return self.pull_messages(self.push_messages(messages))
