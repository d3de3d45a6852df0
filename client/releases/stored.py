"""Loading a release that a bank has stored."""

import os
import warnings
from pathlib import Path

from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.releases.joint import JointTable
from fedenc.common.errors import InputError, WithdrawnRelease
from fedenc.common.storage.shelf import ReleaseShelf, read_archive


def release_shelf(folder: Path) -> ReleaseShelf[JointTable]:
    return ReleaseShelf(folder / "releases", JointTable)


def load_encoder(source: str | os.PathLike[str], release: str | None = None) -> TargetEncoder:
    """A stored release as a fitted encoder, under the column names that the bank used at the time.

    `source` is a bank's folder, or one file copied from its `releases`. In a folder, `release` is a name or a
    period such as "2027-03"; without it, the latest that is not withdrawn. A withdrawn one loads with a warning.
    """
    path = Path(source)
    if path.is_dir():
        shelf = release_shelf(path)
        path = shelf.path(shelf.choose(release))
    elif release is not None:
        raise InputError(f"{path} is not a bank's folder. Give the folder, or a release's file and no `release`.")
    shelf, name = ReleaseShelf(path.parent, JointTable), path.stem
    if notice := withdrawal(shelf, name):
        warnings.warn(notice, WithdrawnRelease, stacklevel=2)
    return read_archive(path, JointTable).encoder()


def withdrawal(shelf: ReleaseShelf[JointTable], name: str) -> str | None:
    reason = shelf.withdrawn().get(name)
    return None if reason is None else f"The operator withdrew release {name}: {reason!r}. Move to another one."
