"""How a release is laid out in Redis. Keys hold no column or category name, so no name can collide with one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa
from pydantic import BaseModel

from fedenc.client.encoders.blend import Smoothing
from fedenc.client.encoders.column import FittedColumn, Origin
from fedenc.client.encoders.family import parents_values
from fedenc.client.encoders.fitting import Recipe
from fedenc.client.serving.lookup import ColumnLookup, Lookup
from fedenc.common.errors import InputError
from fedenc.common.statistics.tally import Tally
from fedenc.common.storage.archive import pack, unpack
from fedenc.common.tables.lineage import Lineage

if TYPE_CHECKING:
    from redis import Redis

LAYOUT = 1
_FIGURES = b"figures"


class ColumnHeader(BaseModel):
    name: str
    lineage: Lineage
    fallback: float
    token_key: str
    fields: int


class Header(BaseModel):
    layout: int
    base_rate: float
    columns: list[ColumnHeader]


@dataclass(frozen=True)
class Keys:
    prefix: str

    @property
    def service(self) -> str:
        return f"{self.prefix}:service"

    @property
    def releases(self) -> str:
        return f"{self.prefix}:releases"

    def header(self, release: str) -> str:
        return f"{self.prefix}:release:{release}"

    def columns(self, release: str, header: Header) -> list[str]:
        return [f"{self.header(release)}:{i}" for i in range(len(header.columns))]


@dataclass(frozen=True)
class _Figures:
    """All that a column with parents needs to encode a category that the bank lacks."""

    names: pa.Array
    own: Tally
    smoothing: Smoothing
    recipe: Recipe


def laid_out(lookup: Lookup) -> tuple[Header, list[dict[bytes, bytes | float]]]:
    hashes = [dict(_fields(column)) for column in lookup.columns.values()]
    columns = [
        ColumnHeader(name=name, lineage=c.lineage, fallback=c.fallback, token_key=c.key.hex(), fields=len(fields))
        for (name, c), fields in zip(lookup.columns.items(), hashes, strict=True)
    ]
    return Header(layout=LAYOUT, base_rate=lookup.base, columns=columns), hashes


def read_back(release: str, header: Header, hashes: Sequence[Mapping[bytes, bytes]]) -> Lookup:
    columns = {}
    for column, fields in zip(header.columns, hashes, strict=True):
        by_name = {key[2:].decode(): float(value) for key, value in fields.items() if key[:2] == b"n:"}
        by_token = {bytes.fromhex(key[2:].decode()): float(value) for key, value in fields.items() if key[:2] == b"t:"}
        whole = None
        if column.lineage.steps:
            kept = unpack(fields[_FIGURES], _Figures)
            whole = FittedColumn.of(kept.names, kept.own, kept.smoothing, kept.recipe, kept.own, Origin())
        key = bytes.fromhex(column.token_key)
        columns[column.name] = ColumnLookup(column.lineage, by_name, by_token, key, column.fallback, whole)
    return Lookup(release, header.base_rate, columns)


def connect(url: str, timeout: float) -> "Redis":
    try:
        from redis import Redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry
    except ImportError:
        raise InputError("Redis needs an extra. In fedenc's clone, run: pip install '.[redis]'") from None
    try:
        client = Redis.from_url(
            url, socket_timeout=timeout, socket_connect_timeout=timeout, retry=Retry(NoBackoff(), 1)
        )
        # A URL that is shared with other programs may ask for text, but the tables are read as bytes.
        options = client.connection_pool.connection_kwargs
        options["decode_responses"] = False
        client.connection_pool.connection_class(**options)
    except (ValueError, TypeError):
        raise InputError(
            "The Redis URL, or an option in it, is not valid. Give one such as redis://127.0.0.1:6379/0."
        ) from None
    return client


def _fields(column: ColumnLookup) -> Iterator[tuple[bytes, bytes | float]]:
    yield b"other", column.fallback
    yield from ((b"n:" + name.encode(), value) for name, value in column.by_name.items())
    yield from ((b"t:" + token.hex().encode(), value) for token, value in column.by_token.items())
    if whole := column.with_parents:
        yield _FIGURES, pack(_Figures(whole.names, whole.own, whole.smoothing, whole.recipe))
        for height, (names, values) in enumerate(parents_values(whole.family, whole.smoothing, whole.names), 1):
            yield from ((f"p{height}:{n}".encode(), v) for n, v in zip(names.to_pylist(), values.tolist(), strict=True))
