"""A consortium's folder: its draft, roster, issued plans, certificates, releases and journal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedenc.common.errors import InputError, about, listed
from fedenc.common.protocol.card import Card
from fedenc.common.protocol.plan import Plan, Server, Settings
from fedenc.common.protocol.release import Release
from fedenc.common.protocol.versions import read_plans
from fedenc.common.storage.files import is_locked, require_vacant, write_files
from fedenc.common.storage.shelf import ReleaseShelf
from fedenc.common.tables.opening import read_bytes, read_toml
from fedenc.server.deploy import certificates
from fedenc.server.deploy.config import Enrolled, ServerConfig, draft_text
from fedenc.server.deploy.journal import Journal


@dataclass(frozen=True)
class OwnCertificate:
    """PEM files that the operator brings."""

    certificate: Path
    """With any intermediate ones after it."""
    key: Path
    ca: Path


class Consortium:
    def __init__(self, path: Path) -> None:
        self.path, self.draft_path, self.roster_path = path, path / "plan.toml", path / "roster.toml"
        self.certificate_path, self.lock_path = path / "tls" / "server.pem", path / "server.lock"
        if not (path / "server.toml").exists():
            raise InputError(f"{path} is not a consortium's folder. Name one with --dir, or run `fedenc server init`.")
        self.releases = ReleaseShelf(path / "releases", Release)
        self.journal = Journal(path / "journal.sqlite")

    @staticmethod
    def create(
        path: Path, config: Mapping[str, Any], settings: Mapping[str, Any], own: OwnCertificate | None = None
    ) -> "Consortium":
        server, draft = ServerConfig.of(config), Settings.of(settings)
        require_vacant(path)
        files = {path / "plan.toml": draft_text(draft), path / "roster.toml": Enrolled().to_toml()}
        write_files({**files, **_tls_files(path, server, own, None)})
        return Consortium(path)

    def config(self) -> ServerConfig:
        return ServerConfig.read(self.path / "server.toml")

    def server(self) -> Server:
        """As a plan issued now would state it."""
        with about(str(ca := self.path / "tls" / "ca.pem")):
            return Server(address=self.config().address, ca=certificates.certificates_in(read_bytes(ca)))

    def plans(self) -> list[Plan]:
        return read_plans(self.path)

    def is_running(self) -> bool:
        return is_locked(self.lock_path)

    def cards(self) -> dict[str, Card]:
        return {card.name: card for card in Enrolled.read(self.roster_path).banks}

    def enrol(self, files: Sequence[Path], replace: bool = False) -> list[Card]:
        """All of the cards, or none."""
        cards, given = self.cards(), [_read_card(path) for path in files]
        for path, card in zip(files, given, strict=True):
            if cards.get(card.name, card) != card and not replace:
                raise InputError(
                    f"{path}: {card.name!r} is enrolled with other keys. If the bank has renewed them, and has "
                    f"confirmed the fingerprint {card.fingerprint}, add --replace."
                )
            for other in (other for name, other in cards.items() if name != card.name):
                if other.name.casefold() == card.name.casefold() or other.keys_shown & card.keys_shown:
                    raise InputError(f"{path}: its name or keys are those of {other.name!r}. Each bank makes its own.")
            cards[card.name] = card
        self._save(cards)
        return given

    def remove(self, name: str) -> None:
        cards = self.cards()
        if cards.pop(name, None) is None:
            raise InputError(f"No bank {name!r} is enrolled. Name one of: {listed(cards) or 'none yet'}.")
        self._save(cards)

    def certify(self, changes: Mapping[str, Any], own: OwnCertificate | None, new_ca: bool) -> None:
        """Replace the server's key and certificate, and perhaps its hosts, its port or its CA."""
        server, kept = ServerConfig.of({**dict(self.config()), **changes}), self.path / "tls" / "authority.pem"
        authority = None if own or new_ca or not kept.exists() else read_bytes(kept)
        if not (own or new_ca) and (not authority or certificates.certificates_in(authority) != self.server().ca):
            raise InputError(
                f"{kept} is not there with the key of the CA in use. If you keep it offline, put it back. If the "
                "certificate is the operator's own, give --certificate, --key and --ca."
            )
        previous = {path.with_suffix(".previous"): read_bytes(path) for path in kept.parent.glob("*.pem")}
        write_files({**previous, **_tls_files(self.path, server, own, authority)})

    def _save(self, cards: Mapping[str, Card]) -> None:
        write_files({self.roster_path: Enrolled.of({"banks": [cards[name] for name in sorted(cards)]}).to_toml()})


def _read_card(path: Path) -> Card:
    with about(str(path)):
        keys = read_toml(path)
        if "signing" in keys:
            raise InputError("these are a bank's private keys. Delete them, and have it run `fedenc client renew`.")
        if not keys.keys() & {"signing_key", "sealing_key", "node_key"}:
            raise InputError("this is not a card. Ask the bank for the NAME.card.toml in its folder.")
        return Card.of(keys)


def _tls_files(
    folder: Path, server: ServerConfig, own: OwnCertificate | None, authority: bytes | None
) -> dict[Path, str | bytes]:
    files: dict[Path, str | bytes] = {}
    if own:
        with about(str(own.ca)):
            ca = certificates.certificates_in(read_bytes(own.ca))
        context = certificates.server_context(own.certificate, own.key)
        for host in server.hosts:
            certificates.require_trusted(context, ca, host)
        pem = b"\n".join([read_bytes(own.certificate), read_bytes(own.key)])
    else:
        authority = files[folder / "tls" / "authority.pem"] = authority or certificates.new_authority()
        ca, pem = (
            certificates.certificates_in(authority),
            certificates.server_certificate(authority, list(server.hosts)),
        )
    return {
        **files,
        folder / "tls" / "ca.pem": ca,
        folder / "tls" / "server.pem": pem,
        folder / "server.toml": server.to_toml(),
    }
