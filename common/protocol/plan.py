"""The plan: who takes part, what is encoded, and under which thresholds and noise."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from cryptography import x509
from pydantic import AfterValidator, Field, field_validator, model_validator

from fedenc.common.documents import Document
from fedenc.common.errors import InputError, about, listed
from fedenc.common.protocol.keystream import digest
from fedenc.common.tables.reading import read_toml

MOST_BANKS = 255
"""Votes are summed in one byte."""

TWO_BANKS = (
    "With min_banks = 2, two banks that alone hold a category can each work out the other's noised figures "
    "from the release. In a deployment every bank must agree to that; three or more banks are safer."
)

Name = Annotated[str, Field(min_length=1, max_length=200)]
Meaning = Annotated[str, Field(max_length=2000)]
PublicKey = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]

_MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}


def _address(text: str) -> str:
    if not (parts := re.fullmatch(r"(?:[A-Za-z0-9._-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", text)) or not (
        0 < int(parts[1]) < 2**16
    ):
        raise ValueError(f"the address is {text!r}: give a host and a port, such as consortium.example:9443")
    return text


Address = Annotated[str, AfterValidator(_address)]


class Member(Document):
    """A bank on the roster, with its public keys in hexadecimal."""

    name: Name
    signing_key: PublicKey
    sealing_key: PublicKey

    @property
    def fingerprint(self) -> str:
        return fingerprint(digest("member", self.name, self.signing_key, self.sealing_key))


class Server(Document):
    """Where banks connect, and the only certificates that they trust there."""

    address: Address
    ca: str = Field(max_length=100_000)

    @field_validator("ca")
    @classmethod
    def _is_pem(cls, text: str) -> str:
        try:
            x509.load_pem_x509_certificates(text.encode("ascii"))
        except ValueError:
            raise ValueError("the server's ca is not a PEM certificate: ask the operator for the file again") from None
        return text


class Settings(Document):
    """What a consortium decides: all of a plan but its version, roster and server."""

    noun = "plan"

    columns: tuple[Name, ...] = Field(min_length=1, max_length=2000)
    public: tuple[Name, ...] = ()
    widths: dict[Name, Annotated[int, Field(ge=1, le=64)]] = {}  # noqa: RUF012
    definitions: dict[Name, Meaning] = {}  # noqa: RUF012
    row_means: Meaning = "one loan"
    default_means: Meaning = "the loan defaulted"
    min_banks: int = Field(3, ge=2, le=MOST_BANKS)
    min_rows: int = Field(10, ge=10, le=500)
    epsilon: float = Field(2.0, ge=0.01, le=20)
    calendar: Literal["monthly", "quarterly", "yearly"] = "monthly"
    starts: date = Field(date(2000, 1, 1), ge=date(1900, 1, 1), le=date(2999, 12, 31))
    ends: date | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _once(self.columns, "column")
        for setting in ("public", "widths", "definitions"):
            if stray := [column for column in getattr(self, setting) if column not in self.columns]:
                raise ValueError(f"{setting} names {listed(stray)}, which is not among the columns")
        if self.ends and self.ends < self.period_of(self.starts):
            raise ValueError(f"ends is {self.ends}, before the first period, {self.starts:%Y-%m}: make it later")
        return self

    def period_of(self, day: date) -> date:
        """The first day of the period that holds `day`."""
        months = _MONTHS[self.calendar]
        return date(day.year, (day.month - 1) // months * months + 1, 1)

    def period_after(self, day: date) -> date:
        return self.period_of(self.period_of(day) + timedelta(days=31 * _MONTHS[self.calendar]))


class Plan(Settings):
    """What every bank approves, keeps a copy of, and enforces for itself."""

    version: int = Field(1, ge=1, le=9999)
    banks: tuple[Member, ...] = Field(max_length=MOST_BANKS)
    server: Server | None = None
    """None in a simulation."""

    @model_validator(mode="after")
    def _roster_is_sound(self) -> Self:
        _once((bank.name for bank in self.banks), "bank")
        _once((key for bank in self.banks for key in (bank.signing_key, bank.sealing_key)), "key")
        if len(self.banks) < self.min_banks:
            raise ValueError(
                f"the roster has {len(self.banks)} bank(s) but min_banks is {self.min_banks}: "
                "add banks or lower min_banks"
            )
        return self

    @property
    def digest(self) -> bytes:
        """Changes with any setting or member, but not with the file's layout or comments.

        Defaults are left out, so that a stored plan keeps its digest when fedenc gains a setting.
        """
        return digest("plan", json.dumps(self.model_dump(mode="json", exclude_defaults=True), sort_keys=True))


def fingerprint(hashed: bytes) -> str:
    """128 bits of a hash, for two people to compare."""
    return hashed[:16].hex("-", 2)


def read_settings(path: Path) -> dict[str, Any]:
    """The settings that a TOML plan states, once all of it is found valid. It may lack a roster."""
    with about(str(path)):
        keys = read_toml(path)
        plan = (Plan if "banks" in keys else Settings).of(keys)
    return plan.model_dump(exclude_unset=True, include=set(Settings.model_fields))


def read_period(text: str) -> date:
    """A day in the period that a person names, as 2027-03 or 2027-03-15."""
    try:
        return date.fromisoformat(f"{text}-01" if len(text) == 7 else text)
    except ValueError:
        raise InputError(f"the period is {text!r}. Give a year and a month, such as 2027-03.") from None


def _once(names: Iterable[str], what: str) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"the {what} {listed(repeated)} is listed more than once: list it once")
