"""Opening the files that people give, with errors that say what to do."""

import codecs
import csv
import lzma
import re
import tomllib
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import webencodings
from cryptography.hazmat.primitives import hashes

from fedenc.common.errors import InputError, about

_DAMAGE = (OSError, EOFError, csv.Error, pa.ArrowException, zipfile.BadZipFile, lzma.LZMAError, zlib.error)


def decoded(blocks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """In `encoding`, unless a byte-order mark names another."""
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding. Name one such as utf-8, gbk or cp1252.") from None
    codec = codecs.lookup(encoding)
    text: Iterator[str] = webencodings.iter_decode(blocks, webencodings.Encoding(codec.name, codec), "strict")[0]
    return text


def read_bytes(path: Path) -> bytes:
    with file_errors(""):
        return path.read_bytes()


def read_text(path: Path) -> str:
    with file_errors("Save it as UTF-8."):
        return "".join(decoded([path.read_bytes()], "utf-8")).replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # The line is shown in ASCII, so that a curly quote or a no-break space stands out.
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        advice = " In a path, write / for each backslash." if "\\" in line else ""
        raise InputError(f"this is not valid TOML: {error}. Correct {line!a:.120}.{advice}") from None


def files_in(path: Path) -> list[Path]:
    """A file, or a folder's files but for hidden ones and markers such as `_SUCCESS`."""
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if file.is_file())
    return sorted(
        file for file in found if not any(p[0] in "._" and "=" not in p for p in file.relative_to(path).parts)
    )


def file_digest(path: Path) -> str:
    hashed = hashes.Hash(hashes.SHA256())
    with about(str(path)), file_errors(""):
        for part in files_in(path):
            with part.open("rb") as file:
                while block := file.read(1 << 20):
                    hashed.update(block)
    return hashed.finalize().hex()


def name_files(paths: Sequence[Path]) -> dict[str, Path]:
    """Each bank's file under the bank's name: the file's stem or, if stems repeat, its whole path."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a file is given twice, so its bank would count twice. Give each file once.")
    by_stem = {path.stem.removesuffix(".csv"): path for path in paths}
    return by_stem if len(by_stem) == len(paths) else {str(path): path for path in paths}


@contextmanager
def file_errors(encoding_remedy: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError("there is no such file. Check the path.") from None
    except UnicodeError as error:
        raise InputError(f"it is not {getattr(error, 'encoding', 'valid')} text. {encoding_remedy}") from None
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"it cannot be read: {reason.rstrip('.')}. Check the file and its format.") from None
