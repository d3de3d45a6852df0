"""Progress bars, which show on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from fedenc.common.progress import watcher


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int], None]]:
    """Gives the call that advances the bar by one of so many steps."""
    with _bar() as bar:
        task = bar.add_task(doing, total=None)
        yield lambda steps: bar.update(task, total=steps, advance=1)


@contextmanager
def reading_bar() -> Iterator[None]:
    """For each file of more than one chunk that is read inside."""
    shown: list[Any] = []

    def watch(subject: str | None, done: float | None) -> None:
        if subject is None:
            shown.clear()
            return showing.close()
        if not shown:
            shown.extend([bar := showing.enter_context(_bar()), bar.add_task("Reading", total=None)])
        shown[0].update(shown[1], total=done and 1, completed=done or 0)
        return None

    with ExitStack() as showing:
        token = watcher.set(watch if sys.stderr.isatty() else None)
        try:
            yield
        finally:
            watcher.reset(token)


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)
