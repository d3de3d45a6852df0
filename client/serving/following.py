"""A scoring service's view of the bank's folder, which it follows without a restart."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.releases.in_service import InService, NotInService, read_in_service
from fedenc.client.releases.stored import release_shelf
from fedenc.client.serving.loaded import Loaded
from fedenc.client.serving.lookup import Lookup
from fedenc.common.errors import FedencError

_log = logging.getLogger("fedenc.serving")
_POLL_SECONDS = 0.05


@dataclass(frozen=True, eq=False)
class Served:
    encoder: TargetEncoder
    lookup: Lookup


class Follower:
    def __init__(self, folder: Path) -> None:
        self._folder, self._shelf, self._problem = folder, release_shelf(folder), ""
        self._tables = Loaded(self._load)
        self._changed, self._stopped = threading.Condition(), threading.Event()
        self.state, self.withdrawn = InService(), frozenset[str]()
        self._refresh()

    def table(self, release: str, routing_key: str) -> Served:
        """A request calls this once, so it never mixes two tables."""
        return self._tables[release or self.state.release_for(routing_key)]

    def follow(self, after_each: Callable[[], None]) -> None:
        """Until `stop`. What cannot be read leaves the last good tables in service."""
        while not self._stopped.wait(_POLL_SECONDS):
            try:
                self._refresh()
                self._problem = ""
                after_each()
            except (FedencError, OSError) as error:
                if self._problem != (problem := str(error)):
                    _log.error("Release %s stays in service: %s", self.state.live, problem)
                self._problem = problem

    def stop(self) -> None:
        self._stopped.set()

    def wait_for_change(self, seen: tuple[InService, frozenset[str]], seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: (self.state, self.withdrawn) != seen, seconds)

    def _refresh(self) -> None:
        state, withdrawn = read_in_service(self._folder), frozenset(self._shelf.withdrawn())
        if self.state.live and not state.live:
            raise NotInService("the record of what is in service is gone. Promote a release again.")
        if (state, withdrawn) != (self.state, self.withdrawn):
            self._tables.kept = (state.live, state.candidate, self.state.live, self.state.candidate)
            for name in filter(None, (state.live, state.candidate)):
                self._tables[name]
            with self._changed:
                self.state, self.withdrawn = state, withdrawn
                self._changed.notify_all()
            _log.info("%s", state)

    def _load(self, release: str) -> Served:
        if release not in self._shelf:
            raise NotInService(f"The bank holds no release {release[:40]!r}. Pin one that `fedenc client list` shows.")
        encoder = self._shelf[release].encoder()
        return Served(encoder, Lookup.of(release, encoder.columns_))
