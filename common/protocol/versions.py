"""A plan's versions: which is in force for a period, and what one changes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from fedenc.common.errors import listed
from fedenc.common.protocol.keystream import digest
from fedenc.common.protocol.levels import level_name
from fedenc.common.protocol.plan import OF_INPUTS, Plan, Settings, fingerprint

_OF_EVERY_FIGURE = ("row_means", "default_means", "epsilon", "label_delay_days", "bad_within_months", "window_days")
_PER_COLUMN = ("public", "neutral_missing", *OF_INPUTS, "parents", "crosses")


def plan_path(folder: Path, version: int) -> Path:
    return folder / "plans" / f"plan-{version}.toml"


def read_plans(folder: Path) -> list[Plan]:
    """The versions that a bank or the server keeps, the oldest first."""
    return sorted((Plan.read(path) for path in (folder / "plans").glob("plan-*.toml")), key=lambda plan: plan.version)


def in_force(plans: Sequence[Plan], day: date) -> Plan | None:
    """The latest version that has started by `day`, unless that one has ended."""
    plan = next((plan for plan in reversed(plans) if plan.period_of(plan.starts) <= day), None)
    return None if plan and plan.ends and plan.ends < plan.period_of(day) else plan


def redefined(old: Settings, new: Settings) -> list[str] | None:
    """The columns and levels whose earlier figures no longer hold under `new`, or None if no figure does."""
    if any(getattr(old, key) != getattr(new, key) for key in _OF_EVERY_FIGURE):
        return None
    before = dict(_meanings(old))
    return [name for name, meaning in _meanings(new) if before.get(name) != meaning]


def _meanings(plan: Settings) -> Iterator[tuple[str, object]]:
    for column, lineage in plan.lineages.items():
        defined = [plan.definitions.get(name) for name in (column, *lineage.inputs)]
        for height in range(len(lineage.steps) + 1):
            so_far = replace(lineage, steps=lineage.steps[:height])
            yield level_name(column, height), (so_far, defined, column in plan.neutral_missing)


def changes(old: Plan | None, new: Plan) -> list[str]:
    """A line for each difference, or for each fact of a first version."""
    before, after = dict(_facts(old)) if old else {}, dict(_facts(new))
    lines = []
    for subject in {**after, **before}:
        was, now = before.get(subject), after.get(subject)
        if was is None:
            lines.append(f"{'+' if old else ' '} {subject}: {now}")
        elif now is None:
            lines.append(f"- {subject}: {was}")
        elif was != now:
            lines.append(f"~ {subject}: {now}  (was {was})")
    return lines


def _facts(plan: Plan) -> Iterator[tuple[str, str]]:
    for column in dict.fromkeys([*plan.columns, *plan.inputs]):
        traits = ["PUBLIC: the server sees its released names" if column in plan.public else "names hidden"]
        traits = traits if column in plan.columns else ["read as a part of another"]
        traits += [f"the cross of {listed(plan.crosses[column])}"] if column in plan.crosses else []
        traits += [f"parents {' then '.join(map(_parent, plan.parents[column]))}"] if plan.parents.get(column) else []
        traits += [f"width {plan.widths[column]}"] if column in plan.widths else []
        traits += [f"pattern {plan.patterns[column]!r}"] if column in plan.patterns else []
        traits += [f"missing codes {listed(plan.missing_codes[column], 100)}"] if column in plan.missing_codes else []
        traits += ["missing is neutral"] if column in plan.neutral_missing else []
        traits += [repr(plan.definitions[column])] if column in plan.definitions else []
        yield f"column {column!r}", ", ".join(traits)
    for key in Settings.model_fields:
        if key not in ("columns", *_PER_COLUMN) and (value := getattr(plan, key)) is not None:
            yield key, listed([value]) if isinstance(value, str) else str(value)
    for bank in plan.banks:
        yield f"bank {bank.name!r}", f"keys {bank.fingerprint}"
    if plan.server:
        yield "server", plan.server.address
        yield "server's CA", fingerprint(digest("ca", plan.server.ca))


def _parent(rule: Any) -> str:
    if not isinstance(rule, dict):
        return f"column {rule!r}" if isinstance(rule, str) else f"prefix {rule}"
    if "pattern" in rule:
        return f"pattern {rule['pattern']!r}"
    return f"a table of {len(rule['table']):,} ({digest('table', repr(sorted(rule['table'].items())))[:4].hex()})"
