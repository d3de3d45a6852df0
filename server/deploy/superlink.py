"""Flower's SuperLink, in this process, as the Grid that the ServerApp runs on.

The ServerApp works on the SuperLink's state directly, so the Control and Runtime APIs, which have no
authentication, need no port at all. The state is in memory: no bank's message is ever written to disk.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from fedenc.common.protocol import flower  # isort: skip

from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, ErrorCode
from flwr.supercore.constant import FLWR_IN_MEMORY_DB_NAME, NOOP_FEDERATION_ID, NodeStatus, TaskType
from flwr.supercore.inflatable.inflatable_object import get_all_nested_objects, get_object_tree, no_object_id_recompute
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.superlink.grid.inmemory_grid import InMemoryGrid
from flwr.superlink.main import create_app

from fedenc.common.protocol.card import Card
from fedenc.common.protocol.messages import Reason, Refusal
from fedenc.server.rounds import sent_by


@dataclass
class Seat:
    """An enrolled bank's node, and the one request that it can have open."""

    bank: str
    node: int
    arrivals: int = 0
    request: flower.Message | None = None
    reply: flower.Message | None = None
    """Without its content, which follows in parts."""
    moved_on: bool = False
    """The node has asked for more since it took the request. It does one thing at a time, so no more will come."""
    fault: Reason | None = None

    @property
    def has_mail(self) -> bool:
        request = self.request
        return request is not None and not request.metadata.delivered_at


class SuperLink(InMemoryGrid):
    def __init__(self) -> None:
        os.environ["FLWR_DATABASE"] = FLWR_IN_MEMORY_DB_NAME
        self.app = create_app()
        self.app.state.enable_supernode_auth = True
        super().__init__(self.app.state.linkstate_factory)
        self.seats: dict[bytes, Seat] = {}
        """By public key."""
        self._ever: dict[bytes, Seat] = {}
        self._open: dict[str, Seat] = {}

    def admit(self, cards: Iterable[Card]) -> None:
        """Let in these banks' nodes, and no others."""
        names = {public_key_to_bytes(card.node_public_key): card.name for card in cards}
        for key, bank in names.items():
            if key not in self._ever:
                self._ever[key] = Seat(bank, self.state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, 0))
            self._ever[key].bank = bank
        gone, self.seats = self.seats.keys() - names, {key: self._ever[key] for key in names}
        for key in gone:
            self.state.deactivate_node(self._ever[key].node)

    def arrive(self, seat: Seat) -> None:
        """A node that was killed would otherwise be shut out until its last heartbeat lapsed."""
        self.state.deactivate_node(seat.node)
        seat.arrivals += 1

    def get_nodes(self) -> Iterable[flower.NodeInfo]:
        online = self._online()
        return [flower.NodeInfo(node_id=s.node, name=s.bank) for s in self.seats.values() if s.node in online]

    def push_messages(self, messages: Iterable[flower.Message]) -> Iterable[str]:
        self.forget()
        run, store, sent = self._live_run(), self.state.object_store, []
        seats = {seat.node: seat for seat in self.seats.values()}
        with no_object_id_recompute():
            for message in messages:
                message.metadata.__dict__["_run_id"] = run
                message.metadata.__dict__["_message_id"] = message_id = message.object_id
                missing = store.preregister(run, get_object_tree(message))
                for name, part in get_all_nested_objects(message).items():
                    if name in missing:
                        store.put(name, part.deflate())
                header, seat = flower.remove_content_from_message(message), seats.get(message.metadata.dst_node_id)
                if seat:
                    seat.request, seat.reply, seat.moved_on, seat.fault = header, None, False, None
                    self._open[message_id] = seat
                sent.append(self.state.store_message_ins(header) or "" if seat else "")
        return sent

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[flower.Message]:
        run, online = self._live_run(), self._online()
        replies = (self._reply(self._open[message_id], run, online) for message_id in message_ids)
        return [reply for reply in replies if reply]

    def forget(self) -> None:
        """Drop every request that is still open, and all that came in answer."""
        for seat in self._open.values():
            seat.request = seat.reply = None
        self.state.delete_messages(set(self._open))
        self.state.object_store.clear()
        self._open = {}

    def _reply(self, seat: Seat, run: int, online: set[int]) -> flower.Message | None:
        request, over = seat.request, seat.moved_on or seat.node not in online
        if request is None:
            return None
        if seat.reply is None:
            seat.reply = next(iter(self.state.get_message_res({request.metadata.message_id}, run)), None)
        with sent_by(seat.bank):
            if seat.fault:
                raise Refusal(seat.fault)
            if seat.reply and all((parts := flower.parts_of(seat.reply, self.state.object_store)).values()):
                # The header is the server's own, so that a reply cannot pass for another bank's.
                whole = flower.assemble(seat.reply, parts)
                if whole.has_error():
                    return flower.Message(whole.error, reply_to=request)
                return flower.Message(whole.content, reply_to=request)
        return flower.Message(flower.Error(ErrorCode.NODE_UNAVAILABLE), reply_to=request) if over else None

    def _online(self) -> set[int]:
        return {node.node_id for node in self.state.get_node_info(statuses=[NodeStatus.ONLINE])}

    def _live_run(self) -> int:
        """All messages belong to one Flower run, which is replaced if it has lapsed for want of use."""
        state = self.state
        if not (self._run and state.acknowledge_task_heartbeat(self._run.primary_task_id or 0)):
            run = state.create_run(None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP)
            self._run = state.get_run_info(run_ids=[run])[0]
            state.claim_task(self._run.primary_task_id or 0)
            state.activate_task(self._run.primary_task_id or 0)
        return self._run.run_id
