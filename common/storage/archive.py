"""The one format of releases and of a bank's stored figures: a safetensors file with a checksum.

`format` is the format version, `content` is the value as JSON, and `checksum` is a SHA-256 of all the rest.
In the JSON, `{"": [kind, n]}` stands for the array named `n`. The keys are the dataclasses' field names, so
renaming a field changes the format; adding one with a default does not.
"""

import json
from dataclasses import fields, is_dataclass
from datetime import date
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from safetensors import SafetensorError

from fedenc.common.errors import StorageError
from fedenc.common.protocol.keystream import digest

FORMAT_VERSION = 1

T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]


class Damaged(StorageError):
    """Bytes that are not what was packed."""


class OtherFormat(StorageError):
    """Bytes packed by a later fedenc."""


def pack(value: object) -> bytes:
    """A dataclass of numbers, text, bytes, dates, dicts, NumPy arrays, Arrow text and others like it."""
    arrays: Arrays = {}

    def refer(kind: str, array: NDArray[Any]) -> dict[str, Any]:
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(array)
        return {"": [kind, name]}

    def plain(item: Any) -> Any:
        if is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in fields(item)}
        if isinstance(item, BaseModel):
            return item.model_dump(mode="json")
        if isinstance(item, date):
            return item.isoformat()
        if isinstance(item, bytes):
            return refer("bytes", np.frombuffer(item, np.uint8))
        if isinstance(item, pa.Array):
            _, ends, characters = pa.concat_arrays([item.cast(pa.large_string())]).buffers()
            offsets = np.frombuffer(ends, np.int64, len(item) + 1)
            reference = refer("text", np.frombuffer(characters or b"", np.uint8, offsets[-1]))
            arrays[f"{reference[''][1]}.offsets"] = offsets
            return reference
        return refer("array", item) if isinstance(item, np.ndarray) else item.item()

    content = json.dumps(value, default=plain).encode()
    arrays |= {"format": np.array([FORMAT_VERSION], np.int64), "content": np.frombuffer(content, np.uint8)}
    return safetensors.numpy.save({**arrays, "checksum": np.frombuffer(_checksum(arrays), np.uint8)})


def unpack(data: bytes, kind: type[T]) -> T:
    def resolve(item: dict[str, Any]) -> Any:
        if "" not in item:
            return item
        form, name = item[""]
        if form != "text":
            return arrays[name].tobytes() if form == "bytes" else arrays[name]
        offsets = arrays[f"{name}.offsets"]
        text = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(arrays[name]))
        text.validate(full=True)
        return text

    try:
        arrays = safetensors.numpy.load(data)
        if arrays.pop("checksum").tobytes() != _checksum(arrays):
            raise ValueError("checksum")
        if (found := arrays["format"].item()) != FORMAT_VERSION:
            raise OtherFormat(f"it has format {found}, and this fedenc reads {FORMAT_VERSION}. Upgrade fedenc.")
        content = json.loads(arrays["content"].tobytes(), object_hook=resolve)
        value: T = _reader(kind).validate_python([content])[0]  # type: ignore[arg-type]
    except ValidationError:
        raise Damaged("it is another kind of file. The server's copy of a release lacks a bank's own part.") from None
    except (SafetensorError, pa.ArrowException, KeyError, TypeError, ValueError, RecursionError):
        raise Damaged("it is damaged, or is not fedenc's. Restore it from a backup.") from None
    return value


@cache
def _reader(kind: type) -> TypeAdapter[Any]:
    # Pydantic takes no settings for a bare dataclass, but passes a list's on to it.
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))  # type: ignore[valid-type]


def _checksum(arrays: Arrays) -> bytes:
    parts = ((f"{name} {array.dtype.str} {array.shape}", array.tobytes()) for name, array in sorted(arrays.items()))
    return digest(*(digest(*part) for part in parts))
