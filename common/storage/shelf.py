"""Folders of archives that are written once."""

from collections.abc import Iterator, MutableMapping
from pathlib import Path
from typing import TypeVar

from fedenc.common.errors import InputError, StorageError, listed
from fedenc.common.storage.archive import pack, unpack
from fedenc.common.storage.files import write_files

T = TypeVar("T")


def read_archive(path: Path, kind: type[T]) -> T:
    try:
        return unpack(path.read_bytes(), kind)
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror}. Check the path and its owner.") from None
    except StorageError as error:
        raise type(error)(f"{path}: {error}") from None


class Shelf(MutableMapping[str, T]):
    """Values by name, in the names' order."""

    def __init__(self, folder: Path, kind: type[T]) -> None:
        self.folder, self._kind = folder, kind

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.fedenc"

    def __getitem__(self, name: str) -> T:
        if name not in self:
            raise KeyError(name)
        return read_archive(self.path(name), self._kind)

    def __setitem__(self, name: str, value: T) -> None:
        write_files({self.path(name): pack(value)}, final=True)

    def __delitem__(self, name: str) -> None:
        self.path(name).unlink()

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(path.stem for path in self.folder.glob("*.fedenc")))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class ReleaseShelf(Shelf[T]):
    """Releases, whose names start with their period. A withdrawn one stays, with the reason beside it."""

    def withdraw(self, name: str, reason: str) -> None:
        write_files({self.path(name).with_suffix(".withdrawn"): reason})

    def withdrawn(self) -> dict[str, str]:
        return {path.stem: path.read_text("utf-8") for path in sorted(self.folder.glob("*.withdrawn"))}

    def standing(self, period: str = "") -> list[str]:
        withdrawn = self.withdrawn()
        return [name for name in self if name.startswith(period) and name not in withdrawn]

    def choose(self, wanted: str | None = None) -> str:
        """The release with this name, or this period's only one, or else the latest that is not withdrawn."""
        if wanted is None:
            if standing := self.standing():
                return standing[-1]
            state = "Every release is withdrawn" if len(self) else "There is no release"
            raise InputError(f"{state} in {self.folder}. The operator makes one with `fedenc server run`.")
        found = [name for name in self if wanted in (name, name.partition("_")[0])]
        if len(found) != 1:
            known = f"Name one of {listed(found or reversed(list(self)))}." if len(self) else "There is none yet."
            raise InputError(f"{wanted!r} names {'several releases' if found else 'no release'}. {known}")
        return found[0]
