"""All that the public port does: it passes enrolled banks' Fleet calls to the SuperLink, and nothing else.

The SuperLink alone would serve its Control API to anyone, read any amount before it checks who sent it, and
let one bank send requests to another in the server's name.
"""

import asyncio
import base64
import logging
import time
from http import HTTPStatus

from fedenc.common.protocol import flower  # isort: skip

from flwr.proto.fleet_pb2 import ActivateNodeRequest, PushMessagesRequest
from flwr.supercore.constant import FLEET_HTTP_PUBLIC_KEY_HEADER
from flwr.superlink.routers.fleet.node_auth import authenticate_node
from google.protobuf.message import DecodeError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from fedenc.common.protocol.messages import Reason
from fedenc.server.deploy.superlink import Seat, SuperLink

_log = logging.getLogger("fedenc.server")

_CALLS = (
    *("activate-node", "deactivate-node", "send-node-heartbeat"),
    *("pull-messages", "pull-object", "confirm-message-received", "push-messages", "push-object"),
)
_PATHS = {f"/v1/fleet/{call}".encode(): call for call in _CALLS}

_HOLD_SECONDS = 20
"""A SuperNode sleeps for 3 s after a poll that brings nothing, and gives up on one after 30 s."""


class Gate:
    """An ASGI app."""

    def __init__(self, link: SuperLink) -> None:
        self._link = link
        self.closing = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await self._admit(Request(scope, receive))
        except HTTPException as refusal:
            # Closing spares reading the rest of a body that was refused.
            return await Response(None, refusal.status_code, {"connection": "close"})(scope, receive, send)
        except ClientDisconnect:
            return None
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._link.app(scope, replay, send)

    async def _admit(self, request: Request) -> bytes:
        call = _PATHS.get(request.scope["raw_path"])
        if request.method != "POST" or call is None:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        seat, length = self._authenticate(request), request.headers.get("content-length", "")
        if not length.isdigit() or "transfer-encoding" in request.headers:
            raise _refuse(seat, Reason.MALFORMED, HTTPStatus.LENGTH_REQUIRED)
        if int(length) > flower.most_bytes(request.url.path, sending=True):
            raise _refuse(seat, Reason.OVERSIZED, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        body = await request.body()
        if call == "activate-node":
            self._link.arrive(seat)
        elif call == "pull-messages":
            await self._hold(seat, request)
        elif call == "push-messages" and not _is_own_reply(body, seat):
            raise _refuse(seat, Reason.MALFORMED, HTTPStatus.BAD_REQUEST)
        return body

    def _authenticate(self, request: Request) -> Seat:
        """From the headers alone. The SuperLink checks again, against the body."""
        try:
            key = base64.b64decode(request.headers.get(FLEET_HTTP_PUBLIC_KEY_HEADER, ""))
        except ValueError:
            key = b""
        if (seat := self._link.seats.get(key)) is None:
            raise HTTPException(HTTPStatus.FORBIDDEN)
        request.state.protobuf_request = ActivateNodeRequest(public_key=key)
        try:
            authenticate_node(request)
        finally:
            del request.state.protobuf_request
        return seat

    async def _hold(self, seat: Seat, request: Request) -> None:
        """Keep a poll open until there is something to bring."""
        if (open_request := seat.request) and open_request.metadata.delivered_at:
            seat.moved_on = True
        arrivals, until = seat.arrivals, time.monotonic() + _HOLD_SECONDS
        # A node from before the server restarted must learn at once that it has to sign in again.
        while arrivals and not (seat.has_mail or self.closing) and time.monotonic() < until:
            if seat not in self._link.seats.values():
                raise HTTPException(HTTPStatus.FORBIDDEN)
            await asyncio.sleep(0.02)
        # A poll that a dead node left must not take a request meant for its successor.
        if not arrivals or seat.arrivals != arrivals or await request.is_disconnected():
            raise HTTPException(HTTPStatus.UNAUTHORIZED)


def _is_own_reply(body: bytes, seat: Seat) -> bool:
    try:
        pushed = PushMessagesRequest.FromString(body)
    except DecodeError:
        return False
    if not len(pushed.messages_list) == len(pushed.message_object_trees) == 1:
        return False
    header, tree = pushed.messages_list[0].metadata, pushed.message_object_trees[0]
    addressed = bool(header.reply_to_message_id) and header.src_node_id == seat.node
    return addressed and header.message_id == tree.object_id and flower.is_one_record(tree)


def _refuse(seat: Seat, reason: Reason, status: HTTPStatus) -> HTTPException:
    _log.warning("Refused a message from bank %r: %s.", seat.bank, reason.text)
    seat.fault = reason
    return HTTPException(status)
