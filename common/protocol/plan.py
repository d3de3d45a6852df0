"""The plan: who takes part, what is encoded, and under which thresholds and noise."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from cryptography import x509
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from fedenc.common.arrays import Ints
from fedenc.common.documents import Document, Texts
from fedenc.common.errors import InputError, about, listed
from fedenc.common.protocol.keystream import digest
from fedenc.common.protocol.levels import Level, levels_of
from fedenc.common.statistics.periods import MONTHS, Calendar, months_later
from fedenc.common.statistics.windows import known_days
from fedenc.common.tables.lineage import Lineage, inputs_of, lineages_of, require_pattern
from fedenc.common.tables.opening import read_toml

MOST_BANKS = 255
"""Votes are summed in one byte."""

OF_INPUTS = ("widths", "patterns", "missing_codes", "definitions")
"""The settings that can name a column that is only a part of another."""

TWO_BANKS = (
    "With min_banks = 2, two banks that alone hold a category can each work out the other's noised figures "
    "from the release. In a deployment every bank must agree to that; three or more banks are safer."
)

Name = Annotated[str, Field(min_length=1, max_length=200)]
Meaning = Annotated[str, Field(max_length=2000)]
PublicKey = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


def _address(text: str) -> str:
    if not (parts := re.fullmatch(r"(?:[A-Za-z0-9._-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", text)) or not (
        0 < int(parts[1]) < 2**16
    ):
        raise ValueError(f"the address is {text!r}: give a host and a port, such as consortium.example:9443")
    return text


Address = Annotated[str, AfterValidator(_address)]


def _as_written(parents: Any) -> Any:
    """As a TOML file would hold them, so that the plan has one digest."""

    def plain(rule: Any) -> Any:
        if isinstance(rule, Mapping) and isinstance(table := rule.get("table"), Mapping):
            return {**rule, "table": {str(child): "" if to is None else str(to) for child, to in table.items()}}
        return rule.item() if isinstance(rule, np.integer) else rule

    return [plain(rule) for rule in (parents if isinstance(parents, list | tuple) else [parents])]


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
    patterns: dict[Name, Meaning] = {}  # noqa: RUF012
    missing_codes: dict[Name, Texts] = {}  # noqa: RUF012
    definitions: dict[Name, Meaning] = {}  # noqa: RUF012
    neutral_missing: tuple[Name, ...] = ()
    parents: dict[Name, Annotated[tuple[Any, ...], BeforeValidator(_as_written)]] = {}  # noqa: RUF012
    crosses: dict[Name, tuple[Name, ...]] = {}  # noqa: RUF012
    row_means: Meaning = "one loan"
    default_means: Meaning = "the loan defaulted"
    min_banks: int = Field(3, ge=2, le=MOST_BANKS)
    min_rows: int = Field(10, ge=10, le=500)
    epsilon: float = Field(2.0, ge=0.01, le=20)
    label_delay_days: int | None = Field(None, ge=0, le=36_500)
    bad_within_months: int | None = Field(None, ge=1, le=600)
    window_days: int | None = Field(None, ge=1, le=36_500)
    calendar: Calendar = "monthly"
    starts: date = Field(date(2000, 1, 1), ge=date(1900, 1, 1), le=date(2999, 12, 31))
    ends: date | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _once(self.columns, "column")
        lineages = self.lineages
        levels_of(lineages)
        for pattern in self.patterns.values():
            require_pattern(pattern)
        for setting in ("public", "neutral_missing", *OF_INPUTS):
            known = {*lineages, *(self.inputs if setting in OF_INPUTS else ())}
            if stray := [column for column in getattr(self, setting) if column not in known]:
                raise ValueError(f"{setting} names {listed(stray)}, which is not among the columns")
        if both := set(self.neutral_missing) & {n for of in lineages.values() if of.joined for n in of.inputs}:
            raise ValueError(f"{both.pop()!r} is joined to another column, so its blanks cannot be neutral: keep one")
        if both := set(self.neutral_missing) & set(self.crosses):
            raise ValueError(f"{both.pop()!r} is a cross, and is never blank: take it out of neutral_missing")
        if self.window_days and not self.dated:
            raise ValueError("window_days needs label_delay_days or bad_within_months: the delay has no safe default")
        if self.ends and self.ends < self.period_of(self.starts):
            raise ValueError(f"ends is {self.ends}, before the first period, {self.starts:%Y-%m}: make it later")
        return self

    @property
    def lineages(self) -> dict[str, Lineage]:
        return lineages_of(self.columns, self.widths, self.parents, self.crosses, self.missing_codes)

    @property
    def inputs(self) -> list[str]:
        """The columns that a bank's loans must have."""
        return inputs_of(self.lineages)

    @property
    def levels(self) -> dict[str, Level]:
        return levels_of(self.lineages)

    @property
    def released(self) -> tuple[str, ...]:
        """The columns, and then their parents' levels."""
        return tuple(dict.fromkeys([*self.columns, *self.levels]))

    @property
    def dated(self) -> bool:
        """Whether a period's release holds only the labels that were known when it began."""
        return self.label_delay_days is not None or self.bad_within_months is not None

    @property
    def most_epsilon(self) -> float:
        """That a period can spend on one label: at each level, in the total and, if dated, in its vintage's."""
        return self.epsilon * (len(self.released) + 1 + self.dated)

    def known_days(self, days: Ints, outcomes: Ints | None) -> Ints:
        known = known_days(days, self.label_delay_days or 0, outcomes)
        return np.maximum(known, months_later(days, self.bad_within_months)) if self.bad_within_months else known

    def periods_until(self, day: date) -> list[date]:
        periods = [self.period_of(self.starts)]
        while periods[-1] <= min(day, self.ends or day):
            periods.append(self.period_after(periods[-1]))
        return periods[:-1]

    def period_of(self, day: date) -> date:
        """The first day of the period that holds `day`."""
        months = MONTHS[self.calendar]
        return date(day.year, (day.month - 1) // months * months + 1, 1)

    def period_after(self, day: date) -> date:
        return self.period_of(self.period_of(day) + timedelta(days=31 * MONTHS[self.calendar]))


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
