"""The release: what the server publishes to every bank at the end of a run."""

import json
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from fedenc.common.arrays import Floats, Ints, Tokens
from fedenc.common.protocol.messages import Reason, Refusal
from fedenc.common.statistics.agreement import Status

FORMAT_VERSION = 1

_SCHEMA = pa.schema(
    [
        ("token", pa.uint64()),
        ("name", pa.string()),
        *((name, pa.int64()) for name in ("weight", "weighted")),
        *((name, pa.uint8()) for name in ("status", "voters", "overlap")),
        *((name, pa.float32()) for name in ("overlap_lower", "overlap_upper")),
        *((name, pa.float32()) for name in ("effect", "effect_lower", "effect_upper", "encoding")),
    ]
)


@dataclass(frozen=True, eq=False)
class ReleasedColumn:
    """One column's released categories, in ascending order of token."""

    token: Tokens
    name: NDArray[Any]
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
        table = pd.DataFrame({field.name: getattr(self, field.name) for field in fields(self)})
        return table.assign(status=Status.words(self.status))


@dataclass(frozen=True, eq=False)
class Release:
    plan: bytes
    """The plan's digest."""
    period: date
    base_rate: float
    columns: dict[str, ReleasedColumn]

    def to_bytes(self) -> bytes:
        """An Arrow IPC stream with one batch per column."""
        header = {
            "format": FORMAT_VERSION,
            "plan": self.plan.hex(),
            "period": self.period.isoformat(),
            "base_rate": self.base_rate,
            "columns": list(self.columns),
        }
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, _SCHEMA.with_metadata({"fedenc": json.dumps(header)})) as stream:
            for column in self.columns.values():
                stream.write_batch(pa.record_batch([getattr(column, name) for name in _SCHEMA.names], _SCHEMA))
        data: bytes = sink.getvalue().to_pybytes()
        return data

    @classmethod
    def from_bytes(cls, data: bytes) -> "Release":
        try:
            stream = pa.ipc.open_stream(data)
            header = json.loads(stream.schema.metadata[b"fedenc"])
            if header["format"] != FORMAT_VERSION or not stream.schema.equals(_SCHEMA):
                raise Refusal(Reason.VERSION)
            columns = {name: _column(batch) for name, batch in zip(header["columns"], stream, strict=True)}
            period = date.fromisoformat(header["period"])
            return cls(bytes.fromhex(header["plan"]), period, float(header["base_rate"]), columns)
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
            raise Refusal(Reason.MALFORMED) from None


def _column(batch: pa.RecordBatch) -> ReleasedColumn:
    batch.validate(full=True)
    # Only names may be null; for any other field, refusing to copy refuses nulls.
    column = ReleasedColumn(**{name: batch[name].to_numpy(zero_copy_only=name != "name") for name in _SCHEMA.names})
    if (column.status >= len(Status)).any():
        raise Refusal(Reason.MALFORMED)
    return column
