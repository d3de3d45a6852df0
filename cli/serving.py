"""`fedenc client`: serving the release that is in service."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from fedenc.cli import conventions as c
from fedenc.cli.conventions import BANK_DIR, BankDir, option, plain_errors, say
from fedenc.cli.display import log_to_terminal
from fedenc.common.errors import InputError


def serve(
    host: Annotated[str, option("ADDRESS", "Any but loopback needs the three TLS files.")] = "127.0.0.1",
    port: Annotated[int, option("N", "0 takes a free one.", min=0, max=65535)] = 50051,
    certificate: Annotated[Path | None, option("FILE", "The service's, with its chain, as PEM.")] = None,
    key: Annotated[Path | None, option("FILE", "Its private key.")] = None,
    client_ca: Annotated[Path | None, option("FILE", "Only clients with a certificate from this CA get in.")] = None,
    folder: BankDir = BANK_DIR,
) -> None:
    """Run the gRPC scoring service. It follows promotions and rollbacks without a restart."""
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.serving.listening import Tls, serving

    log_to_terminal()
    with plain_errors():
        tls = Tls(certificate, key, client_ca) if certificate and key and client_ca else None
        if not tls and (certificate or key or client_ca):
            raise InputError("TLS needs all of --certificate, --key and --client-ca.")
        with suppress(KeyboardInterrupt), c.interruptible(), serving(BankFolder(folder).path, host, port, tls):
            threading.Event().wait()


def publish(folder: BankDir = BANK_DIR) -> None:
    """Bring Redis up to date, as after a flush. `promote` and `rollback` do this by themselves."""
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.monitoring.promotion import publish_if_set

    with plain_errors():
        bank = BankFolder(folder)
        if not (publisher := publish_if_set(bank)):
            raise InputError(f"No Redis is named. Set redis_url in {bank.config_path}, or FEDENC_REDIS_URL.")
        say(f"Redis has {', '.join(publisher.wanted(bank.in_service()))}, under the prefix {publisher.keys.prefix}")
