"""The plan: who takes part, what is encoded, and under which thresholds and noise."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from fedenc.common.errors import InputError, about, listed
from fedenc.common.protocol.keystream import digest
from fedenc.common.tables.reading import read_toml

MOST_BANKS = 255
"""Votes are summed in one byte."""

Name = Annotated[str, Field(min_length=1, max_length=200)]
PublicKey = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]

_MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}


class Member(BaseModel):
    """A bank on the roster, with its public keys in hexadecimal."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Name
    signing_key: PublicKey
    sealing_key: PublicKey


class Settings(BaseModel):
    """All of a plan but its roster."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    columns: tuple[Name, ...] = Field(min_length=1, max_length=2000)
    public: tuple[Name, ...] = ()
    widths: dict[Name, Annotated[int, Field(ge=1, le=64)]] = {}
    row_means: str = "one loan"
    default_means: str = "the loan defaulted"
    min_banks: int = Field(3, ge=2, le=MOST_BANKS)
    min_rows: int = Field(10, ge=10, le=500)
    epsilon: float = Field(2.0, ge=0.01, le=20)
    calendar: Literal["monthly", "quarterly", "yearly"] = "monthly"
    starts: date = date(2000, 1, 1)

    @model_validator(mode="after")
    def _columns_are_declared_once(self) -> Self:
        _once(self.columns, "column")
        for setting, named in (("public", self.public), ("widths", self.widths)):
            if stray := [column for column in named if column not in self.columns]:
                raise ValueError(f"{setting} names {listed(stray)}, which is not among the columns")
        return self

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """Validate settings, with one message for all that is wrong."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise InputError(" ".join(cls._explain(problem) for problem in error.errors())) from None

    def period_of(self, day: date) -> date:
        """The first day of the period that holds `day`."""
        months = _MONTHS[self.calendar]
        return date(day.year, (day.month - 1) // months * months + 1, 1)

    @classmethod
    def _explain(cls, problem: Any) -> str:
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            known = list((Member if len(problem["loc"]) > 1 else cls).model_fields)
            close = get_close_matches(str(problem["loc"][-1]), known, 1, 0.7)
            advice = f"Did you mean {close[0]!r}?" if close else f"Remove it; the keys are {listed(known, 30)}."
            return f"The plan has an unknown key {key!r}. {advice}"
        if problem["type"] == "missing":
            return f"The plan has no {key!r}. Add it."
        if problem["type"] == "value_error":
            return f"In the plan, {problem['ctx']['error']}."
        rule = problem["msg"].replace("Tuple", "It").replace("tuple", "list")
        return f"The plan's {key!r} is {problem['input']!r:.80}. {rule}."


class Plan(Settings):
    """What every bank approves, keeps a copy of, and enforces for itself."""

    banks: tuple[Member, ...] = Field(max_length=MOST_BANKS)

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
        """Changes with any setting or member, but not with the file's layout or comments."""
        return digest("plan", json.dumps(self.model_dump(mode="json"), sort_keys=True))


def read_settings(path: Path) -> dict[str, Any]:
    """The settings that a TOML plan states, once all of it is found valid. It may lack a roster."""
    with about(str(path)):
        keys = read_toml(path)
        return (Plan if "banks" in keys else Settings).of(keys).model_dump(exclude_unset=True, exclude={"banks"})


def _once(names: Iterable[str], what: str) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"the {what} {listed(repeated)} is listed more than once: list it once")
