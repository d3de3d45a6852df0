"""The SuperNode's Fleet client, kept to its one server and to messages of a bounded size.

Flower's own follows redirects, reads a response of any size, and downloads the operator's app.
"""

import hashlib
import io
import logging
import ssl
import zipfile
from contextlib import suppress
from functools import cache
from typing import Any

from fedenc.common.protocol import flower  # isort: skip

import httpx
from flwr.proto.fab_pb2 import Fab, GetFabRequest, GetFabResponse
from flwr.proto.fleet_pb2 import (
    DeactivateNodeRequest,
    DeactivateNodeResponse,
    PullMessagesRequest,
    PullMessagesResponse,
)
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest, SendNodeHeartbeatResponse
from flwr.proto.message_pb2 import PullObjectRequest, PullObjectResponse
from flwr.proto.run_pb2 import GetRunRequest, GetRunResponse, Run
from flwr.supernode.fleet_http_client import FleetHttpClient

_log = logging.getLogger("fedenc.node")

OVERSIZED = b"oversized"
"""Stands in for a part of a message that was not downloaded."""

_EMPTY_APP = """
[project]
name = "none"
version = "1.0.0"
[tool.flwr.app]
publisher = "none"
components = { serverapp = "none:app", clientapp = "none:app" }
"""


class Disconnected(BaseException):
    """Flower's loop logs and drops any `Exception`, so this is not one."""


class NotEnrolled(Disconnected):
    pass


class Untrusted(Disconnected):
    pass


class _TooLong(Exception):
    pass


class GuardedClient(FleetHttpClient):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._client.follow_redirects = False
        self._client.event_hooks["response"].append(_require_bounded)
        self._reached: bool | None = None

    def GetRun(self, request: GetRunRequest) -> GetRunResponse:
        """Nothing that the operator chooses for a run matters here, so it is not asked for."""
        return GetRunResponse(run=Run(run_id=request.run_id, fab_hash=_empty_app().hash_str))

    def GetFab(self, request: GetFabRequest) -> GetFabResponse:
        return GetFabResponse(fab=_empty_app())

    def PullMessages(self, request: PullMessagesRequest) -> PullMessagesResponse:
        response = super().PullMessages(request)
        for tree in response.message_object_trees:
            if not flower.is_one_record(tree):
                # Without its parts it is refused as malformed.
                del tree.children[:]
        return response

    def PullObject(self, request: PullObjectRequest) -> PullObjectResponse:
        try:
            return super().PullObject(request)
        except _TooLong:
            return PullObjectResponse(object_found=True, object_available=True, object_content=OVERSIZED)

    def SendNodeHeartbeat(self, request: SendNodeHeartbeatRequest) -> SendNodeHeartbeatResponse:
        """On another thread. Whatever is wrong, the next poll meets it too, and deals with it."""
        try:
            super().SendNodeHeartbeat(request)
        except (Disconnected, _TooLong, httpx.HTTPError, ValueError) as error:
            raise httpx.TransportError(str(error)) from None
        return SendNodeHeartbeatResponse(success=True)

    def DeactivateNode(self, request: DeactivateNodeRequest) -> DeactivateNodeResponse:
        if self._reached:
            with suppress(Disconnected, _TooLong, ValueError):
                super().DeactivateNode(request)
        return DeactivateNodeResponse()

    def _unary_unary(self, *, path: str, **call: Any) -> Any:
        try:
            response = super()._unary_unary(path=path, **call)
        except httpx.TransportError as error:
            if refused := _certificate_error(error):
                raise Untrusted(refused.verify_message) from None
            if self._reached is not False:
                _log.warning("Cannot reach %s, and will keep trying: %s", self._base_url, error or type(error).__name__)
            self._reached = False
            raise
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            raise (NotEnrolled if status == httpx.codes.FORBIDDEN else Disconnected)(_explain(status)) from None
        except (_TooLong, ValueError):
            if path.endswith("/pull-object"):
                raise
            raise Disconnected("the server's response is malformed or too long") from None
        if not self._reached and not path.endswith("/deactivate-node"):
            _log.info("Connected to %s. Waiting for a run.", self._base_url)
        self._reached = True
        return response


def _require_bounded(response: httpx.Response) -> None:
    """Called before the body is read."""
    headers, most = response.headers, flower.most_bytes(response.request.url.path)
    unbounded = "transfer-encoding" in headers or "content-encoding" in headers or "content-length" not in headers
    if not response.is_success:
        raise httpx.HTTPStatusError("refused", request=response.request, response=response)
    if unbounded or int(headers["content-length"]) > most:
        raise _TooLong


def _certificate_error(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    if error is None or isinstance(error, ssl.SSLCertVerificationError):
        return error
    return _certificate_error(error.__cause__ or error.__context__)


def _explain(status: int) -> str:
    if status == httpx.codes.UNAUTHORIZED:
        return "the server restarted, or this machine's clock is over 5 s ahead of the server's, or 5 minutes behind"
    return f"the server answered with HTTP status {status}"


@cache
def _empty_app() -> Fab:
    """The SuperNode wants an app for each run. This one has no code."""
    bundle = io.BytesIO()
    with zipfile.ZipFile(bundle, "w") as archive:
        archive.writestr("pyproject.toml", _EMPTY_APP)
    return Fab(hash_str=hashlib.sha256(bundle.getvalue()).hexdigest(), content=bundle.getvalue())
