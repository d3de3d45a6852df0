"""From a `TargetEncoder`'s settings and its evidence to a recipe for each column."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from fedenc.client.encoders.evidence import DatedEvidence
from fedenc.client.encoders.fitting import Recipe
from fedenc.client.encoders.similar import check_likeness
from fedenc.common.errors import InputError
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.lineage import inputs_of, lineages_of

if TYPE_CHECKING:
    from fedenc.client.encoders.target_encoder import TargetEncoder


def recipes_for(settings: "TargetEncoder", frame: Frame, names: list[str]) -> dict[str, Recipe]:
    """`names` are the frame's columns that are not dates."""
    evidence = settings.evidence.latest if isinstance(settings.evidence, DatedEvidence) else settings.evidence
    known, crosses = evidence.columns if evidence else {}, settings.crosses or {}
    if taken := [name for name in crosses if name in frame.names]:
        raise InputError(f"crosses has {taken[0]!r}, which is a column of X already. Give the cross another name.")
    planned = [name for name, column in known.items() if set(column.lineage.inputs) <= set(names)]
    encoded = list(dict.fromkeys([*names, *crosses, *planned] if settings.columns is None else settings.columns))
    lineages = lineages_of(encoded, settings.widths, settings.parents, crosses, settings.missing_codes)
    lineages = evidence.fitted_to(encoded, lineages) if evidence else lineages
    if dates := [name for name in inputs_of(lineages) if name in frame.names and name not in names]:
        raise InputError(f"column {dates[0]!r} holds the dates, so it cannot be encoded too.")
    check_likeness(settings.similar, encoded)
    recipes, strength = {}, None if settings.smooth == "auto" else float(settings.smooth)
    for name, lineage in lineages.items():
        theirs, similar = known.get(name), (settings.similar or {}).get(name)
        if (neutral := settings.is_neutral(name) or bool(theirs and theirs.neutral)) and lineage.joined:
            raise InputError(f"{name!r} is joined to another column, so its blanks cannot be neutral. Keep one.")
        if lineage.joined and isinstance(similar, Mapping):
            raise InputError(
                f"{name!r} is joined to another column, so a table of neighbours cannot name its categories."
            )
        finite = settings.output == "log_odds" and strength == 0
        recipes[name] = Recipe(strength, settings.min_count, lineage, neutral, theirs, similar, finite)
    return recipes
