"""Writing files whole or not at all, and locking a folder for one process."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from fedenc.common.errors import InputError, StorageError


def write_files(files: Mapping[Path, str | bytes], inputs: Sequence[Path] = (), *, final: bool = False) -> None:
    with staged_files(list(files), inputs, final=final) as opened:
        for path, content in files.items():
            opened[path].write(_encoded(path, content))


@contextmanager
def staged_files(
    paths: Sequence[Path], inputs: Sequence[Path] = (), *, final: bool = False
) -> Iterator[dict[Path, IO[bytes]]]:
    """Files to write beside their places, readable by the owner only. They are moved in only if all goes well.

    A `final` file is read-only, and never takes the place of another.
    """
    staged: dict[Path, Path] = {}
    opened: dict[Path, IO[bytes]] = {}
    try:
        for path in paths:
            if path.exists() and any(path.samefile(given) for given in inputs if given.exists()):
                raise InputError(f"{path} is an input, and would be overwritten. Choose another --out.")
            if any(given.is_dir() and path.resolve().is_relative_to(given.resolve()) for given in inputs):
                raise InputError(f"{path} is inside an input, and would become part of it. Choose another --out.")
            if path.is_dir():
                raise InputError(f"{path} is a folder. Name a file.")
            if final and path.exists():
                raise InputError(f"{path} exists, and is never replaced.")
            for folder in reversed([parent for parent in path.parents if not parent.exists()]):
                folder.mkdir(0o700, exist_ok=True)
            descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".fedenc-")
            staged[path], opened[path] = Path(name), os.fdopen(descriptor, "wb")
        path = next(iter(paths), Path())
        yield opened
        for path, file in opened.items():
            file.flush()
            os.fsync(file.fileno())
            file.close()
            if final:
                staged[path].chmod(0o400)
        for path, temporary in staged.items():
            temporary.replace(path)
            _sync_folder(path.parent)
    except OSError as error:
        raise StorageError.of(path, error) from None
    finally:
        for path, temporary in staged.items():
            with suppress(OSError):
                opened[path].close()
            temporary.unlink(missing_ok=True)


def file_stem(name: str) -> str:
    """A bank's name as a file name that is safe on any system."""
    return re.sub(r"\W+", "-", name.casefold()).strip("-")[:50] or "bank"


def require_vacant(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, and its keys must not be lost. Choose another --dir.")


@contextmanager
def locked(path: Path, otherwise: str, wait: float = 1) -> Iterator[None]:
    """Hold a lock that ends with the process, however it ends. A second outlasts another process's `is_locked`."""
    lock = FileLock(path, mode=0o600)
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        raise InputError(otherwise) from None
    except OSError as error:
        raise StorageError.of(path, error) from None
    try:
        yield
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0.1, mode=0o600):
            return False
    except Timeout:
        return True
    except OSError as error:
        raise StorageError.of(path, error) from None


def _encoded(path: Path, content: str | bytes) -> bytes:
    if isinstance(content, bytes):
        return content
    # Excel reads a CSV as UTF-8 only if it has a byte-order mark.
    return content.encode("utf-8-sig" if path.suffix == ".csv" and not content.isascii() else "utf-8")


def _sync_folder(folder: Path) -> None:
    """Make a move survive a power cut, on systems that can open a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
