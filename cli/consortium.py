"""`fedenc server`: setting a consortium up, and running its server."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedenc.cli import conventions as c
from fedenc.cli.conventions import SERVER_DIR, ServerDir, option, plain_errors, say, tell
from fedenc.cli.display import log_to_terminal
from fedenc.common.errors import InputError

if TYPE_CHECKING:
    from fedenc.server.deploy.folder import OwnCertificate

_HOSTS = "The server's host names or addresses. Banks connect to the first."
Certificate = Annotated[Path | None, option("FILE", "Your own certificate and its chain, as PEM.")]
Key = Annotated[Path | None, option("FILE", "Its private key.")]
Authority = Annotated[Path | None, typer.Option("--ca", metavar="FILE", help="The root CA that banks are to trust.")]


def init(
    host: Annotated[list[str], option("A,B", _HOSTS)],
    columns: Annotated[str, option("A,B", "The columns to encode.")],
    port: Annotated[int, option("N", "The one port that banks must reach.")] = 9443,
    parents: c.Parents = None,
    cross: c.Crosses = None,
    public: Annotated[str | None, option("A,B", "Columns whose released names the server may see.")] = None,
    certificate: Certificate = None,
    key: Key = None,
    ca: Authority = None,
    folder: ServerDir = SERVER_DIR,
) -> None:
    """Make the consortium's folder: a draft plan, a CA, and the server's certificate."""
    from fedenc.server.deploy.folder import Consortium

    with plain_errors():
        settings = c.given(columns=c.column_names(columns), public=public and c.split("--public", public, str, "naics"))
        settings = c.with_families(settings, parents, cross)
        consortium = Consortium.create(
            folder, {"hosts": _hosts(host), "port": port}, settings, _own(certificate, key, ca)
        )
        say(f"Made {folder}, for a server at {consortium.config().address}.")
    say(f"Edit {consortium.draft_path}, enrol the banks' cards, and then run `fedenc server plan`.")


def enrol(
    cards: Annotated[list[Path], typer.Argument(help="The banks' public cards, from `fedenc client init`.")],
    replace: Annotated[bool, typer.Option("--replace", help="Take an enrolled bank's new keys.")] = False,
    folder: ServerDir = SERVER_DIR,
) -> None:
    """Put banks on the roster, and let their nodes connect."""
    from fedenc.server.deploy.folder import Consortium

    with plain_errors():
        for card in Consortium(folder).enrol(cards, replace):
            say(f"Enrolled {card.name!r}, with fingerprint {card.fingerprint}.")
    say("When the roster is complete, run `fedenc server plan`.")


def remove(
    bank: Annotated[str, typer.Argument(help="The bank's name.")],
    folder: ServerDir = SERVER_DIR,
) -> None:
    """Take a bank off the roster, and shut its node out at once."""
    from fedenc.server.deploy.folder import Consortium

    with plain_errors():
        Consortium(folder).remove(bank)
    say(f"Removed {bank!r}. Run `fedenc server plan` to issue a version without it.")


def plan(folder: ServerDir = SERVER_DIR) -> None:
    """Issue the draft and the roster as the plan's next version, for every bank to approve."""
    from fedenc.common.protocol.plan import fingerprint
    from fedenc.common.protocol.versions import changes, plan_path
    from fedenc.server.deploy.folder import Consortium
    from fedenc.server.deploy.planning import issue

    with plain_errors():
        consortium = Consortium(folder)
        issued = issue(consortium)
        *earlier, latest = consortium.plans()
    for line in changes(earlier[-1] if earlier else None, latest) if issued else ["Nothing has changed."]:
        say(line)
    say(f"Version {latest.version} starts in {latest.starts:%Y-%m}. Its fingerprint is {fingerprint(latest.digest)}.")
    say(f"Send {plan_path(folder, latest.version)} to every bank, for `fedenc client approve`.")


def certify(
    host: Annotated[list[str] | None, option("A,B", f"{_HOSTS}  [default: as before]")] = None,
    port: Annotated[int | None, option("N", "[default: as before]")] = None,
    new_ca: Annotated[bool, typer.Option("--new-ca", help="Replace the consortium's CA too.")] = False,
    certificate: Certificate = None,
    key: Key = None,
    ca: Authority = None,
    folder: ServerDir = SERVER_DIR,
) -> None:
    """Renew the server's key and certificate, or move it to another address."""
    from fedenc.server.deploy.certificates import expiry
    from fedenc.server.deploy.folder import Consortium

    with plain_errors():
        consortium = Consortium(folder)
        before = consortium.server()
        consortium.certify(c.given(hosts=host and _hosts(host), port=port), _own(certificate, key, ca), new_ca)
        say(f"The new certificate is valid until {expiry(consortium.certificate_path):%Y-%m-%d}.")
        if consortium.server() == before:
            say("A running server takes it up by itself. The banks need do nothing.")
        else:
            say("The address or the CA changed. Run `fedenc server plan`, have the banks approve, then restart.")


def start(folder: ServerDir = SERVER_DIR) -> None:
    """Run the server, until it is stopped."""
    from fedenc.server.deploy.folder import Consortium
    from fedenc.server.deploy.service import start_server

    log_to_terminal()
    with plain_errors(), suppress(KeyboardInterrupt), c.interruptible():
        start_server(Consortium(folder))
    tell("Stopped.")


def _hosts(texts: list[str]) -> tuple[str, ...]:
    return c.split("--host", ",".join(texts), str, "consortium.example,192.0.2.7")


def _own(certificate: Path | None, key: Path | None, ca: Path | None) -> "OwnCertificate | None":
    from fedenc.server.deploy.folder import OwnCertificate

    if certificate and key and ca:
        return OwnCertificate(certificate, key, ca)
    if certificate or key or ca:
        raise InputError("--certificate, --key and --ca go together. Give all three, or none.")
    return None
