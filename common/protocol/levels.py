"""The released columns that are broader than another: parents' levels, and columns that a cross is made from."""

from collections.abc import Mapping
from dataclasses import dataclass

from fedenc.common.tables.lineage import Lineage, Step


@dataclass(frozen=True)
class Level:
    finer: str
    """The released column whose categories this one's are made of."""
    step: Step


def level_name(column: str, height: int) -> str:
    return f"{column}^{height}" if height else column


def levels_of(lineages: Mapping[str, Lineage]) -> dict[str, Level]:
    """Each comes after its `finer`. Raises `ValueError` where one column's categories would be split in two ways."""
    levels, joins = dict[str, Level](), dict[str, str]()
    for column, lineage in sorted(lineages.items(), key=lambda item: not item[1].joined):
        for height, step in enumerate(lineage.steps):
            if (name := level_name(column, height + 1)) in lineages:
                raise ValueError(f"{name!r} is the name of a level of {column!r}: rename that column")
            levels[name] = Level(level_name(column, height), step)
        for part, name in enumerate(lineage.inputs if lineage.joined else ()):
            if joins.setdefault(name, column) != column:
                raise ValueError(
                    f"{joins[name]!r} and {column!r} are both made from {name!r}, and one's release could be "
                    "subtracted from the other's: keep one"
                )
            if name in lineages and name != column:
                # The broadest level that still has this part as it was read.
                height = next((i for i, s in enumerate(lineage.steps) if s.parts == part + 1), len(lineage.steps))
                levels[name] = Level(level_name(column, height), Step(part + 1, keep=(part,)))
    return levels
