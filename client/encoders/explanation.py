"""The provenance of one encoded value."""

import json
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    meaning: str
    formula: str | None = None
    """In Python's notation, over the figures before it, with `min`, `max`, `exp` and `log`. None for an input."""


@dataclass(frozen=True)
class Explanation:
    """`str()` gives it as text. The last figure is the arithmetic's result, which equals `value`."""

    column: str
    category: str
    """The value's name. It is empty for a missing value."""
    value: float
    """As served."""
    source: str
    """`own`, `joint` or `others`, or a fallback: `similar`, `parent 1` and so on, `prior`, `neutral` or `initial`."""
    figures: tuple[Figure, ...]
    day: date | None = None
    """The row's date."""
    known_from: date | None = None
    known_before: date | None = None
    """The window: the labels that became known from one day, and before the other."""
    release: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        plain: dict[str, Any] = json.loads(json.dumps(asdict(self), default=str), parse_constant=lambda name: None)
        return plain

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False)

    def __str__(self) -> str:
        shown = repr(self.category) if self.category else "missing"
        parent = f"from its {self.source}, since it has no loans to go by"
        lines = [f"{self.column} = {shown} is encoded as {self.value:.6g}, {_SOURCES.get(self.source) or parent}."]
        if self.known_before:
            since = f"from {self.known_from}, and " if self.known_from else ""
            row = f"The row is dated {self.day}. " if self.day else ""
            lines.append(f"{row}The labels are those known {since}before {self.known_before}.")
        if self.release:
            lines.append(f"It draws on release {self.release}.")
        for figure in self.figures:
            formula = f": {figure.formula}" if figure.formula else ""
            lines.append(f"  {figure.name:>9} = {figure.value:<12.6g} {figure.meaning}{formula}")
        return "\n".join(lines)


_SOURCES = {
    "own": "from the bank's own loans",
    "joint": "from the bank's own loans and the other banks' evidence",
    "others": "from the other banks' evidence alone",
    "similar": "from similar categories, since it has no loans to go by",
    "prior": "the fallback for a category with no loans to go by",
    "neutral": "the base rate, since missing values are set to neutral",
    "initial": "the initial rate, since the bank knew no label yet",
}


def initial_figures(rate: float) -> tuple[Figure, ...]:
    return (Figure("initial", rate, "the initial rate"), Figure("value", rate, "the encoding", "initial"))
