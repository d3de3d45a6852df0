"""How far a long read has got, for whoever is showing that."""

from collections.abc import Callable
from contextvars import ContextVar

Watcher = Callable[[str | None, float | None], None]
"""Takes what is being read, or None once that is over, and the share that is done if that is known."""

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def report_progress(subject: str | None, done: float | None) -> None:
    if watch := watcher.get():
        watch(subject, done)
