"""Writing releases to Redis. A release is whole there before one key switches readers to it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from fedenc.client.deploy.folder import BankFolder
from fedenc.client.releases.in_service import InService, Published
from fedenc.client.serving.lookup import Lookup
from fedenc.client.serving.redis_layout import Header, Keys, connect, laid_out
from fedenc.common.addresses import is_loopback
from fedenc.common.errors import InputError, StorageError
from fedenc.common.storage.files import file_stem

RETIRED_SECONDS = 48 * 3600
_ROLLBACKS, _FIELDS_AT_ONCE = 2, 5000


class Publisher:
    def __init__(self, bank: BankFolder, url: str) -> None:
        self._bank, config, self._redis = bank, bank.config(), connect(url, timeout=10)
        address = urlsplit(url)
        if address.scheme == "redis" and not (is_loopback(address.hostname or "localhost") or config.redis_plaintext):
            raise InputError(
                f"The tables would cross the network to {address.hostname} unencrypted. Use a rediss:// URL, or set "
                "redis_plaintext = true in the config."
            )
        self._pinned = [bank.releases.choose(name) for name in config.redis_keep]
        self.keys = Keys(config.redis_prefix or f"fedenc:{file_stem(bank.keyring()[0].name)}")

    @classmethod
    def of(cls, bank: BankFolder) -> "Publisher | None":
        url = os.environ.get("FEDENC_REDIS_URL") or bank.config().redis_url
        return cls(bank, url) if url else None

    def wanted(self, state: InService) -> list[str]:
        names = (state.live, state.candidate, *state.earlier[:_ROLLBACKS], *self._pinned)
        return [name for name in dict.fromkeys(names) if name]

    def stage(self, releases: Sequence[str]) -> None:
        """Readers see no change."""
        with self._connected() as redis:
            for release in releases:
                if not self._is_whole(redis, release):
                    self._write(redis, release)

    def switch(self, state: InService) -> None:
        """What is wanted never expires, so a missed refresh is no outage. The rest has 48 hours."""
        self.stage(wanted := self.wanted(state))
        with self._connected() as redis, redis.pipeline(transaction=True) as together:
            for release in {*wanted, *(name.decode() for name in redis.smembers(self.keys.releases))}:
                for key in self._keys_of(redis, release):
                    together.persist(key) if release in wanted else together.expire(key, RETIRED_SECONDS)
            together.delete(self.keys.releases)
            together.sadd(self.keys.releases, *wanted)
            together.set(
                self.keys.service,
                Published(**dict(state), withdrawn=tuple(self._bank.releases.withdrawn())).model_dump_json(),
            )
            together.execute()

    def _header(self, redis: Any, release: str) -> Header | None:
        text = redis.get(self.keys.header(release))
        return Header.model_validate_json(text) if text else None

    def _keys_of(self, redis: Any, release: str) -> list[str]:
        header = self._header(redis, release)
        return [self.keys.header(release), *self.keys.columns(release, header)] if header else []

    def _is_whole(self, redis: Any, release: str) -> bool:
        header = self._header(redis, release)
        sizes = [redis.hlen(key) for key in self.keys.columns(release, header)] if header else None
        return header is not None and sizes == [column.fields for column in header.columns]

    def _write(self, redis: Any, release: str) -> None:
        header, hashes = laid_out(Lookup.of(release, self._bank.releases[release].encoder().columns_))
        for key, fields in zip(self.keys.columns(release, header), hashes, strict=True):
            # Under another name until it is whole, and in parts, so that Redis goes on answering.
            redis.delete(staged := f"{key}:staged")
            items = iter(fields.items())
            while part := dict(islice(items, _FIELDS_AT_ONCE)):
                redis.pipeline().hset(staged, mapping=part).expire(staged, 3600).execute()
            redis.pipeline().rename(staged, key).persist(key).execute()
        redis.pipeline().set(self.keys.header(release), header.model_dump_json()).sadd(
            self.keys.releases, release
        ).execute()

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        from redis import RedisError

        try:
            yield self._redis
        except RedisError as error:
            raise StorageError(
                f"Redis cannot be written: {str(error)[:200].rstrip('.')}. Check it, and redis_url."
            ) from None
