"""The server's process: one TLS port for the banks, and the coordinator."""

import logging
import os
import socket
import ssl
import threading
from collections.abc import Callable
from typing import NoReturn

import uvicorn

from fedenc.common.errors import InputError
from fedenc.common.protocol import flower
from fedenc.common.storage.files import locked
from fedenc.server.deploy import certificates
from fedenc.server.deploy.coordinator import Coordinator
from fedenc.server.deploy.folder import Consortium
from fedenc.server.deploy.gate import Gate
from fedenc.server.deploy.runs import close_abandoned
from fedenc.server.deploy.superlink import SuperLink

_log = logging.getLogger("fedenc.server")


def start_server(consortium: Consortium) -> NoReturn:
    """Serve until interrupted."""
    flower.keep_to(consortium.path)
    config, tls = consortium.config(), certificates.server_context(consortium.certificate_path)
    certificates.require_trusted(tls, consortium.server().ca, config.hosts[0])
    consortium.cards()
    if not consortium.is_running():
        close_abandoned(consortium)
    running = f"The server of {consortium.path} is running already."
    with locked(consortium.lock_path, running), _listen(*config.socket_address) as listener:
        link = SuperLink()
        coordinator, gate = Coordinator(consortium, link), Gate(link)
        coordinator.keep_up()
        web = uvicorn.Server(
            uvicorn.Config(
                gate,
                ssl_context_factory=lambda *defaults: tls,
                interface="asgi3",
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                log_config=None,
                log_level="error",
                timeout_graceful_shutdown=1,
            )
        )
        thread = threading.Thread(target=web.run, args=([listener],), daemon=True)
        thread.start()
        _log.info("Listening on %s, port %d. Banks connect to %s.", *config.socket_address, config.address)
        try:
            coordinator.work(_renewer(consortium, tls))
        finally:
            gate.closing = web.should_exit = True
            thread.join(2)


def _renewer(consortium: Consortium, tls: ssl.SSLContext) -> Callable[[], None]:
    """Takes up a renewed certificate, if the banks that trust the one in use would trust it too."""
    path, ca, host = consortium.certificate_path, consortium.server().ca, consortium.config().hosts[0]
    seen = path.stat().st_mtime_ns

    def renew() -> None:
        nonlocal seen
        if path.exists() and seen != (seen := path.stat().st_mtime_ns):
            try:
                certificates.require_trusted(certificates.server_context(path), ca, host)
            except InputError:
                return _log.warning("The new certificate has another CA or host, so it waits for a restart.")
            tls.load_cert_chain(path)
            _log.info("The renewed certificate is in use.")
        return None

    return renew


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Free it, or set listen or listen_port in server.toml."
        ) from None
