"""The release: what the server publishes to every bank at the end of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fedenc.common.arrays import Floats, Ints, Tokens
from fedenc.common.protocol.keystream import digest
from fedenc.common.protocol.messages import Reason, Refusal
from fedenc.common.statistics.agreement import Status
from fedenc.common.storage.archive import Damaged, OtherFormat, pack, unpack

MOST_RELEASED = 5_000_000
"""Categories in all columns: with more, a release would not fit in one message."""

FIGURES = {
    "token": np.uint64,
    **dict.fromkeys(("weight", "weighted"), np.int64),
    **dict.fromkeys(("status", "voters", "overlap"), np.uint8),
    **dict.fromkeys(("overlap_lower", "overlap_upper", "effect", "effect_lower", "effect_upper"), np.float32),
    "encoding": np.float32,
}
"""The type of each of a column's arrays."""


@dataclass(frozen=True, eq=False)
class ReleasedColumn:
    """One column's released categories, in ascending order of token."""

    token: Tokens
    name: pa.Array | None
    """None unless the plan makes the column public."""
    weight: Ints
    """The sum of the banks' weights, in sixteenths."""
    weighted: Ints
    """The sum of the banks' weighted effects, in sixteenths."""
    status: Ints
    voters: Ints
    overlap: Ints
    """The most voters whose intervals share a point."""
    overlap_lower: Floats
    """The intersection, as log odds ratios; NaN if there is none."""
    overlap_upper: Floats
    effect: Floats
    """The joint effect and its interval; NaN where the weight is zero."""
    effect_lower: Floats
    effect_upper: Floats
    encoding: Floats
    """For people to read: the effect smoothed once, on the consortium's base rate."""

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame({figure: getattr(self, figure) for figure in FIGURES})
        table.insert(1, "name", None if self.name is None else self.name.to_pandas())
        return table.assign(status=Status.words(self.status))

    def is_sound(self) -> bool:
        shape = (self.token.size,)
        return (
            all((getattr(self, name).dtype, getattr(self, name).shape) == (FIGURES[name], shape) for name in FIGURES)
            and (self.name is None or (len(self.name),) == shape)
            and bool((self.status < len(Status)).all())
        )


@dataclass(frozen=True, eq=False)
class Release:
    plan: bytes
    """The plan's digest."""
    period: date
    as_of: date
    """The period's first day if the plan is dated, and otherwise the day it was made. No label in it is later."""
    session: bytes
    """Of the run that made it."""
    base_rate: float
    columns: dict[str, ReleasedColumn]

    @cached_property
    def checksum(self) -> bytes:
        """Of its content alone, so it is the same at the server and at every bank, in any format."""
        parts: list[bytes | str] = [self.plan, f"{self.period} {self.as_of} {self.base_rate!r}", self.session]
        for name, column in self.columns.items():
            names = () if column.name is None else column.name.to_pylist()
            parts += [name, digest(*names), *(getattr(column, figure).tobytes() for figure in FIGURES)]
        return digest("release", *parts)

    @property
    def name(self) -> str:
        """Such as `2027-03_5f1c09ab`."""
        return f"{self.period:%Y-%m}_{self.checksum[:4].hex()}"

    def summary(self, plan_version: int | None, withdrawn: Mapping[str, str]) -> dict[str, Any]:
        return {
            "release": self.name,
            "as_of": self.as_of.isoformat(),
            "plan": plan_version,
            "categories": sum(len(column.token) for column in self.columns.values()),
            "withdrawn": withdrawn.get(self.name),
            "plan_digest": self.plan.hex(),
            "checksum": self.checksum.hex(),
        }

    def to_bytes(self) -> bytes:
        return pack(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Release":
        """A release as the server sent it. Raises `Refusal`."""
        try:
            release = unpack(data, cls)
        except OtherFormat:
            raise Refusal(Reason.VERSION) from None
        except Damaged:
            raise Refusal(Reason.MALFORMED) from None
        if not (0 < release.base_rate < 1 and all(column.is_sound() for column in release.columns.values())):
            raise Refusal(Reason.MALFORMED)
        return release
