"""A bank's folder: its keys, config, approved plans, disclosures, releases and ledger."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from fedenc.client.deploy.config import BankConfig
from fedenc.client.deploy.keys import Keys
from fedenc.client.deploy.ledger import Ledger, sent
from fedenc.client.deploy.loans import LoanReader
from fedenc.client.deploy.survey import Survey, survey
from fedenc.client.node.bank import Exchange
from fedenc.client.node.book import Book, Labelling, book_of
from fedenc.client.node.disclosure import Contribution, Disclosure
from fedenc.client.releases.disagreement import disagreements
from fedenc.client.releases.in_service import InService, read_in_service
from fedenc.client.releases.joint import JointTable
from fedenc.client.releases.received import Received
from fedenc.client.releases.stored import chosen_release, release_shelf
from fedenc.common.errors import InputError, StorageError, about
from fedenc.common.protocol.handshake import Identity
from fedenc.common.protocol.keystream import Keystream, derive_key, digest, fresh_key
from fedenc.common.protocol.messages import Reason, Refusal
from fedenc.common.protocol.plan import Plan
from fedenc.common.protocol.versions import read_plans
from fedenc.common.storage.archive import pack
from fedenc.common.storage.files import file_stem, require_vacant, write_files
from fedenc.common.storage.shelf import Shelf
from fedenc.common.tables.headers import header_key

_log = logging.getLogger("fedenc.node")


class BankFolder:
    """The `Bank` of a deployed node. It reads the folder each time, so a running node sees every change."""

    def __init__(self, path: Path) -> None:
        self.path, self.config_path = path, path / "bank.toml"
        if not self.config_path.exists():
            raise InputError(f"{path} is not a bank's folder. Name one with --dir, or make it: `fedenc client init`.")
        self.disclosures = Shelf(path / "disclosures", Disclosure)
        self.contributions = Shelf(path / "contributions", Contribution)
        self.releases = release_shelf(path)
        self.ledger = Ledger(path / "ledger.sqlite")
        self._spent: dict[str, float] = {"": 0.0}

    @staticmethod
    def create(path: Path, name: str, settings: Mapping[str, Any]) -> "BankFolder":
        config, keys = BankConfig.of(settings), Keys.generate(name)
        require_vacant(path)
        write_files({**_key_files(path, keys, 1), path / "bank.toml": config.text()})
        return BankFolder(path)

    def config(self) -> BankConfig:
        return BankConfig.read(self.config_path)

    @property
    def loans_path(self) -> Path:
        return self.path / Path(self.config().file).expanduser()

    def keyring(self) -> list[Keys]:
        """The newest first. Older keys still answer for the plans that list them."""
        paths = sorted((self.path / "keys").glob("*.toml"), reverse=True)
        if not paths:
            raise StorageError(f"{self.path / 'keys'} has no keys that you can read. Check its owner, or restore it.")
        return [Keys.read(path) for path in paths]

    @property
    def card_path(self) -> Path:
        return _card_path(self.path, self.keyring()[0])

    def renew_keys(self) -> None:
        keyring = self.keyring()
        last = max(path.stem for path in (self.path / "keys").glob("*.toml"))
        write_files(_key_files(self.path, Keys.generate(keyring[0].name), int(last) + 1))

    def redraw(self) -> None:
        """Have the next period that is answered reuse none of the earlier figures."""
        write_files({self.path / "edition": fresh_key().hex()})

    def in_service(self) -> InService:
        return read_in_service(self.path)

    def chosen(self, release: str | None) -> str:
        return chosen_release(self.path, release)

    def spent(self) -> float:
        if (last := max(self.disclosures, default="")) not in self._spent:
            self._spent[last] = self.disclosures[last].spent
        return self._spent[last]

    def read(self, plan: Plan, period: date) -> tuple[Survey, Book]:
        config, labelling = self.config(), self.labelling()
        with about(str(self.config_path)):
            own_names = config.own_names(plan.inputs)
        found = survey(LoanReader(config, plan, own_names), self.loans_path, period)
        return found, replace(
            book_of(found.tallies, plan, config.goods_kept, plan.dated),
            labelling=labelling,
            own_names={name: found.headers[own] for name, own in own_names.items()},
            date_column=found.headers.get(config.loan_date or ""),
            date_format=config.date_format,
        )

    def labelling(self) -> Labelling:
        config, redrawn = self.config(), self.path / "edition"
        defaults, goods, _ = (tuple(sorted(names)) for names in config.outcomes)
        return Labelling(header_key(config.label), defaults, goods, redrawn.read_text() if redrawn.exists() else "")

    def plans(self) -> list[Plan]:
        return read_plans(self.path)

    def identity(self, plan: Plan) -> Identity:
        for keys in self.keyring():
            if keys.identity.member in plan.banks:
                return keys.identity
        raise Refusal(Reason.SIGNATURE, f"the keys that plan {plan.version} lists are gone. Restore the keys folder.")

    def book(self, plan: Plan, period: date) -> Book:
        found, book = self.read(plan, period)
        for finding in found.findings.lines():
            _log.info("%s", finding)
        return book

    def randomness(self, book: Book, plan: Plan, period: date) -> Keystream:
        """The same loans get the same noise, so a dry run shows what will be sent. Other loans get unrelated noise."""
        secret, last = bytes.fromhex(self.keyring()[0].noise), max(self.disclosures, default="")
        return Keystream(
            derive_key(secret, "noise", plan.digest, str(period), last, digest(pack(replace(book, vintages=None))))
        )

    def epsilon_cap(self) -> float:
        cap = self.config().epsilon_cap
        return math.inf if cap is None else cap

    def holds(self, release: str) -> bool:
        return release in self.releases

    def keep(self, received: Received) -> None:
        name, period = received.release.name, f"{received.release.period:%Y-%m}"
        if standing := self.releases.standing(period):
            raise Refusal(Reason.ORDER, f"release {standing[0]} stands for {period}, and is never replaced.")
        self.releases[name] = JointTable.of(received)
        _log.info("Stored release %s.", name)
        for warning in disagreements(received):
            _log.warning("Warning: %s", warning)

    def withdraw(self, release: str, reason: str) -> None:
        self.releases.withdraw(release, reason)
        _log.warning("The operator withdrew release %s: %r", release, reason)

    def record(self, exchange: Exchange) -> None:
        self.ledger.add(exchange, self.spent())
        if not isinstance(exchange.answer, Reason):
            _log.info("Answered the %s request with %s.", exchange.round, sent(exchange.answer))


def _key_files(folder: Path, keys: Keys, number: int) -> dict[Path, str]:
    return {folder / "keys" / f"{number:03}.toml": keys.to_toml(), _card_path(folder, keys): keys.card.to_toml()}


def _card_path(folder: Path, keys: Keys) -> Path:
    return folder / f"{file_stem(keys.name)}.card.toml"
