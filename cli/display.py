"""Records and logs, for the terminal."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

from fedenc.cli.conventions import printable, say


def print_records(records: Sequence[Mapping[Any, Any]], keys: Sequence[str], none: str = "") -> None:
    """Aligned columns, one line for each record, so that they can be searched."""
    from rich.cells import cell_len

    if not records:
        return say(none)
    lines = [[key.replace("_", " ") for key in keys], *([_cell(record[key]) for key in keys] for record in records)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)).rstrip())
    return None


def print_uplift(records: Sequence[Mapping[str, Any]], side: str, first: Sequence[str] = ()) -> None:
    rows = [
        {
            **row,
            **{key: f"{row[key]:.4f}" for key in ("baseline", side)},
            "difference": f"{row['difference']:+.4f}",
            "95% interval": f"{row['lower']:+.4f} to {row['upper']:+.4f}",
        }
        for row in records
    ]
    print_records(
        rows, [*first, "model", "measure", "against", "baseline", side, "difference", "95% interval", "verdict"]
    )


def log_to_terminal() -> None:
    """A service's log goes to standard error, with times in UTC."""
    handler, logger = logging.StreamHandler(), logging.getLogger("fedenc")
    handler.setFormatter(_Printable("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)


class _Printable(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "-" if value != value else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, list):
        value = ", ".join(value)
    return "-" if value is None or value == "" else printable(str(value))
