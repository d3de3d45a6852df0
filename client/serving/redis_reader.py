"""Scoring from Redis."""

import logging
import threading
import time
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from fedenc.client.releases.in_service import NotInService, Published
from fedenc.client.serving.loaded import Loaded
from fedenc.client.serving.lookup import Encoded, Lookup
from fedenc.client.serving.redis_layout import LAYOUT, Header, Keys, connect, read_back
from fedenc.common.errors import StorageError

_log = logging.getLogger("fedenc.serving")
_PUBLISH = "Run `fedenc client publish` at the bank."


class RedisReader:
    """Encodes applicants from the tables that a bank has published. One reader can be shared between threads.

    It keeps each table in memory, and asks Redis on every call which is in service. If Redis cannot say, it goes on
    with the last good table, logs that once, and marks each result `stale`. With no good table it raises
    `NotInService`. `prefix` is the one that `fedenc client publish` prints, such as "fedenc:north".
    """

    def __init__(self, url: str, prefix: str, *, timeout: float = 0.25, retry_seconds: float = 0.5) -> None:
        self._redis: Any = connect(url, timeout)
        self._keys, self._retry_seconds = Keys(prefix), retry_seconds
        self._tables, self._switching = Loaded(self._load), threading.Lock()
        self._text, self._routing = b"", Published()
        self._problem, self._retry_at = "", 0.0

    def encode(
        self, values: Mapping[str, object], release: str | None = None, routing_key: str | int | None = None
    ) -> Encoded:
        """`values` has every column that the release reads. `release` pins one."""
        if time.monotonic() >= self._retry_at:
            self._follow()
        routing, problem = self._routing, "" if release else self._problem
        if problem and not routing.live:
            raise NotInService(problem)
        release = release or routing.release_for(routing_key)
        return self._tables[release].encode(values, bool(problem), release in routing.withdrawn)

    def _follow(self) -> None:
        try:
            if (text := self._ask("get", self._keys.service)) != self._text:
                self._switch(text)
            self._problem = ""
        except NotInService as error:
            if self._routing.live and not self._problem:
                _log.warning("Going on with release %s. %s", self._routing.live, error)
            # Or every applicant would wait for a timeout.
            self._problem, self._retry_at = str(error), time.monotonic() + self._retry_seconds

    def _switch(self, text: bytes | None) -> None:
        if text is None:
            raise NotInService(f"Redis has no key {self._keys.service!r}. Check the prefix. {_PUBLISH}")
        # While one thread loads the new table, the others go on with the old.
        if not self._switching.acquire(blocking=not self._routing.live):
            return
        try:
            # Another thread may have switched since `text` was read.
            routing = Published.model_validate_json(text := self._ask("get", self._keys.service) or b"")
            if routing.changed < self._routing.changed:
                raise NotInService(f"Redis has gone back to an earlier state. {_PUBLISH}")
            self._tables.kept = (routing.live, routing.candidate, self._routing.live, self._routing.candidate)
            for name in filter(None, (routing.live, routing.candidate)):
                self._tables[name]
            self._routing, self._text = routing, text
        except ValidationError:
            raise NotInService(f"Redis's key {self._keys.service!r} is not fedenc's. {_PUBLISH}") from None
        finally:
            self._switching.release()

    def _load(self, release: str) -> Lookup:
        try:
            header = Header.model_validate_json(self._ask("get", self._keys.header(release)) or b"")
            hashes = [self._whole(key) for key in self._keys.columns(release, header)]
            if header.layout == LAYOUT and [len(fields) for fields in hashes] == [c.fields for c in header.columns]:
                return read_back(release, header, hashes)
        except NotInService:
            raise
        except (ValueError, KeyError, StorageError):
            pass
        raise NotInService(
            f"Redis does not have all of release {release!r}. A pin is a full name that is in redis_keep. {_PUBLISH}"
        )

    def _whole(self, key: str) -> dict[bytes, bytes]:
        cursor, fields = None, dict[bytes, bytes]()
        while cursor != 0:
            cursor, part = self._ask("hscan", key, cursor or 0, None, 10_000)
            fields |= part
        return fields

    def _ask(self, command: str, *arguments: object) -> Any:
        try:
            return getattr(self._redis, command)(*arguments)
        except self._errors as error:
            raise NotInService(f"Redis cannot be read: {str(error).rstrip('.')}. Check that it is running.") from None

    @property
    def _errors(self) -> type[Exception]:
        from redis import RedisError

        return RedisError
