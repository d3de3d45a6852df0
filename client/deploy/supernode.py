"""Flower's SuperNode, in this process, with the installed ClientApp as the only code that it can run.

A stock SuperNode hands each message to a worker that unpacks and runs the operator's app, through a port that
it listens on. This one starts no worker and opens no port: its state answers each message on the spot.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from fedenc.common.protocol import flower  # isort: skip

from flwr.supercore.object_store import ObjectStoreFactory
from flwr.supercore.object_store.in_memory_object_store import InMemoryObjectStore
from flwr.supernode import fleet_http_connection
from flwr.supernode.nodestate import NodeStateFactory
from flwr.supernode.nodestate.in_memory_nodestate import InMemoryNodeState
from flwr.supernode.start_client_internal import _insert_message, start_client_internal

from fedenc.client.deploy.connection import OVERSIZED, Disconnected, GuardedClient, NotEnrolled, Untrusted
from fedenc.client.deploy.folder import BankFolder
from fedenc.client.deploy.keys import Keys
from fedenc.client.node.app import client_app, refuse
from fedenc.client.node.session import Node
from fedenc.common.errors import FederationError, InputError
from fedenc.common.protocol.messages import Reason, Refusal
from fedenc.common.protocol.plan import Server
from fedenc.common.storage.files import locked

_log = logging.getLogger("fedenc.node")

_RECONNECT_SECONDS = 1


def start_node(bank: BankFolder) -> NoReturn:
    """Answer the consortium's server until the process is told to stop."""
    flower.keep_to(bank.path)
    fleet_http_connection.FleetHttpClient = GuardedClient  # type: ignore[attr-defined]
    bank.config()
    node, told = Node(bank), ""
    with locked(bank.path / "node.lock", f"A node is running for {bank.path} already. Stop that one first."):
        while True:
            if (cause := _connect(bank, node)) != told:
                _log.warning("Disconnected, and will connect again: %s.", told := cause)
            time.sleep(_RECONNECT_SECONDS)


def _connect(bank: BankFolder, node: Node) -> str:
    """Serve for as long as one connection lasts, and say why it ended."""
    plans = bank.plans()
    if not plans or not (server := plans[-1].server):
        raise InputError("The bank has approved no plan, so it has no server. Run `fedenc client approve PLAN` first.")
    for keys in _keys_to_try(bank):
        try:
            _run_supernode(server, keys, node)
        except NotEnrolled:
            continue
        except Untrusted as error:
            raise FederationError(
                f"The certificate at {server.address} is not trusted under the approved plan: {error}. Nothing was "
                "sent. Ask the operator for the current plan, and check that no proxy opens the connection."
            ) from None
        except Disconnected as error:
            return str(error)
        return "the server sent a message that Flower could not take"
    raise FederationError(
        f"The server at {server.address} has not enrolled this bank, or has removed it. "
        f"Send the operator {bank.card_path}."
    )


def _keys_to_try(bank: BankFolder) -> Iterator[Keys]:
    """After a renewal the old key serves until the new card is enrolled, and is then turned away."""
    yield from bank.keyring()
    yield bank.keyring()[0]


def _run_supernode(server: Server, keys: Keys, node: Node) -> None:
    stores = ObjectStoreFactory()
    # Parts are checked when they are put together, so that a bad one gets a refusal and not silence.
    stores.store_instance = InMemoryObjectStore(verify=False)
    states = NodeStateFactory(stores)
    states.state_instance = _AnsweringState(stores.store(), node)
    start_client_internal(
        state_factory=states,
        server_address=server.address,
        node_config={},
        root_certificates=server.ca.encode(),
        insecure=False,
        authentication_keys=(keys.node_key, keys.node_key.public_key()),
        isolation="process",
    )


class _AnsweringState(InMemoryNodeState):
    def __init__(self, store: Any, node: Node) -> None:
        super().__init__(store)
        self._node, self._app = node, client_app(node)

    def get_messages_legacy(self, **wanted: Any) -> Sequence[flower.Message]:
        """The SuperNode calls this to wait for the reply to the message that it has just stored."""
        requests = super().get_messages_legacy(is_reply=False)
        if not requests:
            raise Disconnected("the server sent a message that is not a request")
        for request in requests:
            _insert_message(self._answer(request), self, self.object_store)
            self.object_store.delete(request.metadata.message_id)
        return super().get_messages_legacy(**wanted)

    def get_message_processing_duration(self, message_id: str) -> float:
        """Flower sends this to the server."""
        return 0.0

    def _answer(self, header: flower.Message) -> flower.Message:
        parts = flower.parts_of(header, self.object_store)
        if OVERSIZED in parts.values():
            return refuse(self._node, header, Reason.OVERSIZED)
        try:
            request = flower.assemble(header, parts)
            return self._app(request, flower.bare_context(header.metadata.run_id, header.metadata.dst_node_id))
        except (Refusal, ValueError):
            # The app raises `ValueError` for a type of message that it has no function for.
            return refuse(self._node, header, Reason.MALFORMED)
