"""Banks as Flower nodes: one request goes to each of them, and every one must answer."""

import time
from collections.abc import Callable, Collection, Sequence

from fedenc.common.errors import FederationError, listed
from fedenc.common.protocol import flower
from fedenc.common.protocol.messages import Reason, Refusal, Request
from fedenc.server.rounds import R, sent_by

_POLL_SECONDS = 0.02

Watch = Callable[[str, Collection[str]], None]
"""Called often with the round and the banks that have yet to answer. It may raise to end the run."""


class Roster:
    """There is no quorum: releases with and without a bank could be subtracted."""

    def __init__(
        self, grid: flower.Grid, context: flower.Context, banks: Sequence[str], timeout: float, watch: Watch
    ) -> None:
        self._grid, self._context, self._timeout, self._watch = grid, context, timeout, watch
        online = {node.name: node.node_id for node in grid.get_nodes()}
        if absent := [bank for bank in banks if bank not in online]:
            raise FederationError(
                f"Bank {listed(absent)} is not connected. Every bank must take part: it runs `fedenc client start`."
            )
        self._nodes = {bank: online[bank] for bank in banks}

    def ask(self, request: Request, reply: type[R]) -> dict[str, R]:
        self._watch(request.round, self._nodes)
        waiting, replies = self._send(request), {}
        deadline = time.monotonic() + self._timeout
        while True:
            self._watch(request.round, waiting.values())
            for message in self._grid.pull_messages(list(waiting)):
                bank = waiting.pop(message.metadata.reply_to_message_id)
                if message.has_error():
                    raise FederationError(_failure(bank, request.round, message.error.code))
                with sent_by(bank):
                    replies[bank] = flower.record_in(message, reply)
            if not waiting:
                return {bank: replies[bank] for bank in self._nodes}
            if time.monotonic() > deadline:
                raise FederationError(
                    f"Bank {listed(waiting.values())} did not answer the {request.round} round in "
                    f"{self._timeout:g} s. Check its node, or allow longer with --timeout."
                )
            time.sleep(_POLL_SECONDS)

    def _send(self, request: Request) -> dict[str, str]:
        """Each bank by its message's ID. Flower's own errors carry the server's node ID, so that cannot match them."""
        try:
            content = flower.content_of(request)
        except Refusal as refusal:
            raise FederationError(f"The server's {request.round} request was not sent: {refusal}.") from None
        kind, nodes = f"query.{request.round}", self._nodes.values()
        requests = [flower.instruction(content, kind, node, self._context, request.round) for node in nodes]
        sent = list(self._grid.push_messages(requests))
        if len(sent) != len(nodes) or not all(sent):
            raise FederationError(f"Flower did not take the {request.round} requests. Check that no bank was removed.")
        return dict(zip(sent, self._nodes, strict=True))


def _failure(bank: str, round_name: str, code: int) -> str:
    if code in set(Reason):
        return f"Bank {bank!r} refused the {round_name} round: {Reason(code).text}."
    return f"Bank {bank!r} was lost in the {round_name} round: its node stopped or lost its connection."
