"""Loading a release that a bank has stored."""

import math
import os
import warnings
from collections.abc import Mapping
from pathlib import Path

from fedenc.client.encoders.column import FittedColumn
from fedenc.client.encoders.evidence import DatedEvidence
from fedenc.client.encoders.similar import Likeness
from fedenc.client.encoders.target_encoder import Scale, TargetEncoder
from fedenc.client.encoders.timeline import StoredTimeline
from fedenc.client.node.disclosure import Disclosure
from fedenc.client.releases.in_service import read_in_service
from fedenc.client.releases.joint import JointTable, evidence_of, under_own_names
from fedenc.common.errors import InputError, WithdrawnRelease
from fedenc.common.protocol.versions import redefined
from fedenc.common.statistics.periods import day_of
from fedenc.common.storage.shelf import ReleaseShelf, read_archive


def release_shelf(folder: Path) -> ReleaseShelf[JointTable]:
    return ReleaseShelf(folder / "releases", JointTable)


def chosen_release(folder: Path, release: str | None) -> str:
    """The one that is named, or else the one in service or, if there is none, the latest."""
    return release_shelf(folder).choose(release or read_in_service(folder).live)


def load_encoder(
    source: str | os.PathLike[str],
    release: str | None = None,
    *,
    output: Scale = "rate",
    similar: Mapping[str, Likeness] | None = None,
) -> TargetEncoder:
    """A stored release as a fitted encoder, under the column names that the bank used at the time.

    `source` is a bank's folder, or one file copied from its `releases`. In a folder, `release` is a name or a
    period such as "2027-03"; without it, the one in service, or else the latest. A withdrawn one loads with a warning.
    `output` and `similar` are as for `TargetEncoder`.
    """
    path = Path(source)
    if path.is_dir():
        path = release_shelf(path).path(chosen_release(path, release))
    elif release is not None:
        raise InputError(f"{path} is not a bank's folder. Give the folder, or a release's file and no `release`.")
    shelf, name = ReleaseShelf(path.parent, JointTable), path.stem
    if notice := withdrawal(shelf, name):
        warnings.warn(notice, WithdrawnRelease, stacklevel=2)
    return read_archive(path, JointTable).encoder(output=output, similar=similar)


def withdrawal(shelf: ReleaseShelf[JointTable], name: str) -> str | None:
    reason = shelf.withdrawn().get(name)
    return None if reason is None else f"The operator withdrew release {name}: {reason!r}. Move to another one."


def load_history(
    folder: str | os.PathLike[str],
    release: str | None = None,
    date_format: str | None = None,
    *,
    output: Scale = "rate",
) -> TargetEncoder:
    """A dated encoder, which gives each row the values of the latest release that precedes it.

    It takes the releases that are not withdrawn, up to `release`. A row that none precedes gets NaN, and so does
    one whose release defines the column otherwise than the last does. It has no label delay, because the bank's
    own dates can make labels known later than the plan's: set one, or an outcome column, to fit it again.
    """
    shelf = release_shelf(Path(folder))
    name = shelf.choose(release)
    last = shelf[name].received.disclosure
    if not last.plan.dated:
        raise InputError(f"Release {name} does not go by dates. Its plan needs label_delay_days or bad_within_months.")
    by_day = {}
    for joint in (shelf[earlier] for earlier in [*(n for n in shelf.standing() if n[:7] < name[:7]), name]):
        by_day[day_of(joint.received.release.period)] = under_own_names(_comparable(joint, last), last.book)
    evidence = DatedEvidence({day: evidence_of(columns) for day, columns in by_day.items()})
    encoder = TargetEncoder(
        evidence=evidence,
        columns=evidence.latest.only_encoded,
        output=output,
        time_column=last.book.date_column,
        window_days=last.plan.window_days,
        refresh=last.plan.calendar,
        initial_rate=math.nan,
        date_format=date_format or last.book.date_format,
    )
    return encoder.with_timeline(StoredTimeline(by_day))


def _comparable(joint: JointTable, last: Disclosure) -> dict[str, FittedColumn]:
    """The release's columns that mean what they do in the `last`."""
    disclosure = joint.received.disclosure
    stale = redefined(disclosure.plan, last.plan.model_copy(update={"epsilon": disclosure.plan.epsilon}))
    # With no loans of its own yet, the bank had no base rate to put the others' effects on.
    if stale is None or not (disclosure.book.rows or disclosure.period == last.period):
        return {}
    columns = joint.columns()
    return {name: columns[name] for name in last.plan.columns if name not in stale}
