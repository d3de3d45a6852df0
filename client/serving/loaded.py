"""The releases that a scoring process has in memory."""

import threading
from collections.abc import Callable, Collection
from typing import Generic, TypeVar

T = TypeVar("T")

MOST_LOADED = 16


class Loaded(Generic[T]):
    """Each is loaded once, while requests for the others go on. Past `MOST_LOADED` the oldest that is not kept goes."""

    def __init__(self, load: Callable[[str], T]) -> None:
        self._load, self._lock = load, threading.Lock()
        self._held: dict[str, T] = {}
        self.kept: Collection[str | None] = ()

    def __getitem__(self, release: str) -> T:
        if (table := self._held.get(release)) is not None:
            return table
        with self._lock:
            if (table := self._held.get(release)) is None:
                table = self._load(release)
                spare = [name for name in self._held if name not in self.kept][: 1 - MOST_LOADED]
                self._held = {**{name: held for name, held in self._held.items() if name not in spare}, release: table}
            return table
