"""Running the gRPC service: on loopback, or elsewhere with TLS and client certificates."""

import gc
import logging
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from fedenc.client.serving.calls import MOST_WATCHERS, handler
from fedenc.client.serving.following import Follower
from fedenc.client.serving.messages import SERVICE
from fedenc.common.addresses import is_loopback
from fedenc.common.errors import InputError

MOST_BYTES = 2**26
_GRACE_SECONDS = 2
_log = logging.getLogger("fedenc.serving")


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path
    client_ca: Path

    def credentials(self) -> grpc.ServerCredentials:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            # gRPC would only say that it cannot listen.
            context.load_cert_chain(self.certificate, self.key, password="")
            context.load_verify_locations(self.client_ca)
        except OSError as error:
            raise InputError(
                f"The TLS files cannot be used: {getattr(error, 'reason', None) or error.strerror}. Give a PEM "
                "certificate, its private key without a password, and the PEM certificate of the clients' CA."
            ) from None
        pair = (self.key.read_bytes(), self.certificate.read_bytes())
        return grpc.ssl_server_credentials([pair], self.client_ca.read_bytes(), require_client_auth=True)


@contextmanager
def serving(folder: Path, host: str, port: int, tls: Tls | None) -> Iterator[int]:
    """Gives the port. On leaving, requests in progress are finished."""
    if not (tls or is_loopback(host)):
        raise InputError(f"{host!r} is not loopback, so it needs TLS: give --certificate, --key and --client-ca.")
    # By default gRPC would share the port with another service, and each would get some of the requests.
    options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MOST_BYTES)]
    follower, checks = Follower(folder), health.HealthServicer()
    server = grpc.server(ThreadPoolExecutor(MOST_WATCHERS + 16), [handler(follower)], options=options)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        port = server.add_secure_port(address, tls.credentials()) if tls else server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(f"Nothing can listen at {address}. Check the host, and that the port is free.") from None

    reported: list[int] = []

    def report_health() -> None:
        states = health_pb2.HealthCheckResponse
        if (status := states.SERVING if follower.state.live else states.NOT_SERVING) not in reported[-1:]:
            reported.append(status)
            for name in ("", SERVICE.full_name):
                checks.set(name, status)

    report_health()
    threading.Thread(target=follower.follow, args=(report_health,), daemon=True).start()
    # A full collection would walk every imported module, and stall requests for tens of milliseconds.
    gc.freeze()
    server.start()
    _log.info("Listening on %s, port %d%s.", host, port, ", with TLS" if tls else "")
    if not follower.state.live:
        _log.warning("Nothing is in service, so only pinned requests are answered. Run `fedenc client promote`.")
    try:
        yield port
    finally:
        checks.enter_graceful_shutdown()
        follower.stop()
        server.stop(_GRACE_SECONDS).wait()
