"""The Flower ServerApp: it carries the rounds' requests to every bank on the roster."""

import time
from collections.abc import Callable
from datetime import date

from fedenc.common.errors import FederationError, listed
from fedenc.common.protocol import flower
from fedenc.common.protocol.messages import Reason, Request
from fedenc.common.protocol.plan import Plan
from fedenc.common.protocol.release import Release
from fedenc.server.rounds import R, run_rounds, sent_by

_POLL_SECONDS = 0.1


def server_app(plan: Plan, period: date, commit: Callable[[Release], None], timeout: float = 600) -> flower.ServerApp:
    """An app that makes one period's release. `timeout` is the seconds that a round may take."""
    app = flower.ServerApp()

    @app.main()
    def main(grid: flower.Grid, context: flower.Context) -> None:
        run_rounds(_Roster(grid, context, plan, timeout).ask, plan, period, commit)

    return app


class _Roster:
    """The plan's banks as Flower nodes. There is no quorum: releases with and without a bank subtract."""

    def __init__(self, grid: flower.Grid, context: flower.Context, plan: Plan, timeout: float) -> None:
        self._grid, self._context, self._timeout = grid, context, timeout
        online = {node.name: node.node_id for node in grid.get_nodes()}
        if absent := [bank.name for bank in plan.banks if bank.name not in online]:
            raise FederationError(f"Bank {listed(absent)} is not connected. Every bank must take part.")
        self._nodes = {bank.name: online[bank.name] for bank in plan.banks}

    def ask(self, request: Request, reply: type[R]) -> dict[str, R]:
        content, kind = flower.content_of(request), f"query.{request.round}"
        requests = [
            flower.instruction(content, kind, node, self._context, request.round) for node in self._nodes.values()
        ]
        sent = list(self._grid.push_messages(requests))
        if len(sent) != len(self._nodes) or not all(sent):
            raise FederationError(f"Flower did not accept the {request.round} requests. See the SuperLink's log.")
        # Flower's own errors carry the server's node id, so replies are matched by message id.
        waiting = dict(zip(sent, self._nodes, strict=True))
        replies = {}
        deadline = time.monotonic() + self._timeout
        while True:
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
                    f"{self._timeout:g} s. Check its node, then start a new run."
                )
            time.sleep(_POLL_SECONDS)


def _failure(bank: str, round_name: str, code: int) -> str:
    if code in set(Reason):
        return f"Bank {bank!r} refused the {round_name} round: {Reason(code).text}."
    return f"Bank {bank!r} was lost in the {round_name} round (Flower error {code}). Check its node."
