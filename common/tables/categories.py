"""The identity of a category, which must be the same at every bank.

A value's *name* is its text in Unicode NFKC, trimmed and case-folded. `7`, `7.0`, `"7"` and `"7.0"` have
one name, while `"007"` keeps its zeros. `None`, NaN, `pd.NA` and blank text are the missing category,
whose name is empty; the texts `NA`, `None` and `null` are ordinary names.
"""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fedenc.common.arrays import Ints
from fedenc.common.errors import InputError

MISSING = ""
TEXT = pa.large_string()
_DENSE_ROWS = 20_000

# What fixed-width exports and web pages leave around a text unseen.
_PADDING = re.compile(r"^[\s\0\u200b\ufeff]+|[\s\0\u200b\ufeff]+$")
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)\.0*")
# Text whose name is more than its ASCII lower case: other characters, outer spaces, or a zero fraction.
_IRREGULAR = r"[^ -~]|^ | $|[0-9]\.0*$"


@dataclass(frozen=True)
class Factorised:
    """A column as the names in it, and each row's position among them."""

    names: pa.Array
    codes: Ints


Column: TypeAlias = pa.Array | pa.ChunkedArray | NDArray[Any] | pd.Series | Factorised


def category_name(value: object, width: int = 0) -> str:
    """The name of one value. A code of digits shorter than `width` gets its leading zeros back.

    >>> [category_name(value) for value in (" Dry CLEANER ", 7.0, "7.0", "007", None)]
    ['dry cleaner', '7', '7', '007', '']
    """
    text = as_text(value)
    # Folding can undo normalisation, so normalise on both sides of it.
    name = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).strip()
    if not name.isprintable():
        name = _PADDING.sub("", name)
    if "." in name and (whole := _WHOLE_NUMBER.fullmatch(name)):
        name = whole[1]
    return name.zfill(width) if width and name.isascii() and name.isdigit() else name


def factorise(column: Column, width: int = 0) -> Factorised:
    """Distinct names and each row's code. A name may have no row, if it is an unused level."""
    spellings = factorise_spellings(column, width)
    merged = pc.dictionary_encode(spellings.names)
    if len(merged.dictionary) == len(spellings.names):
        return spellings
    return Factorised(merged.dictionary, merged.indices.to_numpy()[spellings.codes])


def factorise_spellings(column: Column, width: int = 0) -> Factorised:
    """Like `factorise`, but a name is repeated for each way it is spelled, which saves a pass."""
    if isinstance(column, Factorised):
        return column
    if isinstance(column, pd.Series):
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = factorise_spellings(column.cat.categories.to_series(), width)
            names = pa.concat_arrays([pa.array([MISSING], TEXT), levels.names.take(levels.codes)])
            return Factorised(names, np.add(column.cat.codes.to_numpy(), 1, dtype=np.int32))
        in_arrow = isinstance(column.array, pd.arrays.ArrowExtensionArray)
        as_objects = column.dtype.kind == "O" or isinstance(column.dtype, pd.SparseDtype)
        column = column.to_numpy(object) if as_objects and not in_arrow else pa.array(column)
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "OUS":
            return _factorise_objects(column.astype(object, copy=False), width)
        column = pa.array(column)
    return _factorise_arrow(column, width)


def find(names: pa.Array, among: pa.Array) -> Ints:
    """Where each name stands in `among`, which has none twice, or -1."""
    if len(names) > 1000 and names.equals(among):
        return np.arange(len(names))
    if len(names) == 1 and names.type == among.type:
        # Hashing all of `among` would take far longer.
        return np.array([pc.index(among, names[0]).as_py()])
    found: Ints = pc.index_in(names, value_set=among).fill_null(-1).to_numpy()
    return found


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | set | np.ndarray):
        raise InputError(f"a cell holds the list {value!r:.40}. Give one text or number per row, such as 'car, home'.")
    if value is None or value is pd.NA or value != value:
        return MISSING
    if isinstance(value, float | np.floating):
        if value.is_integer():
            return str(int(value))
        # A float32 7.2 arrives widened, as 7.199999809265137.
        text = repr(float(value))
        return str(np.float32(value)) if len(text) > 16 and float(np.float32(value)) == float(value) else text
    if isinstance(value, timedelta | np.timedelta64):
        return str(pd.Timedelta(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime):
        return (value.date() if value.time() == time() and value.tzinfo is None else value).isoformat()
    return str(value)


def _factorise_objects(objects: NDArray[Any], width: int) -> Factorised:
    # Readers and joins reuse one Python string for many rows. Grouping rows by the object's address
    # first leaves few strings to convert, and conversion holds the GIL.
    if len(objects) > 50_000 and len(set(map(id, objects[:4000]))) < 3950:
        addresses = pc.dictionary_encode(pa.array(np.frombuffer(objects.tobytes(), np.intp)))
        codes = addresses.indices.to_numpy()
        # Codes are given in order of first appearance, so a row that raises their maximum is a new object.
        highest = np.maximum.accumulate(codes)
        first = np.searchsorted(highest, np.arange(len(addresses.dictionary), dtype=codes.dtype))
        return Factorised(_names(_object_texts(objects[first]), width), codes)
    return _factorise_arrow(_object_texts(objects), width)


def _object_texts(objects: NDArray[Any]) -> pa.Array:
    try:
        return pa.array(objects, TEXT, from_pandas=True)
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return pa.array(list(map(as_text, objects)), TEXT)


def _factorise_arrow(column: pa.Array | pa.ChunkedArray, width: int) -> Factorised:
    if pa.types.is_nested(column.type):
        raise InputError(f"its values are of type {column.type}. Give one text or number per row.")
    if pa.types.is_dictionary(column.type):
        levels = TEXT if _is_text(column.type.value_type) else column.type.value_type
        column = column.cast(pa.dictionary(column.type.index_type, levels)).cast(levels)
    if pa.types.is_null(column.type) or pa.types.is_string_view(column.type):
        column = column.cast(TEXT)
    if pa.types.is_signed_integer(column.type) and len(column) > _DENSE_ROWS and not column.null_count:
        low, high = pc.min_max(column).as_py().values()
        if high - low < len(column) // 16:
            # Codes in a narrow range are their own positions, and need no hashing.
            codes = np.subtract(np.asarray(column), low, dtype=np.intp)
            return Factorised(_names(pa.array(low + np.arange(high - low + 1)), width), codes)
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        # The chunks share one dictionary, so only their indices need joining.
        if not encoded.num_chunks:
            return Factorised(pa.array([], TEXT), np.empty(0, np.int32))
        indices = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
        return Factorised(_names(encoded.chunks[-1].dictionary, width), indices.to_numpy())
    return Factorised(_names(encoded.dictionary, width), encoded.indices.to_numpy())


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def _names(values: pa.Array, width: int) -> pa.Array:
    """`category_name` of each value, without calling it where the answer is plain lower case."""
    if width or not (_is_text(values.type) or pa.types.is_integer(values.type)):
        return pa.array([category_name(value, width) for value in values.to_pylist()], TEXT)
    texts = values.cast(TEXT).fill_null(MISSING)
    irregular = pc.match_substring_regex(texts, _IRREGULAR)
    if not irregular.true_count:
        return pc.ascii_lower(texts)
    named = pa.array([category_name(text) for text in texts.filter(irregular).to_pylist()], TEXT)
    return pc.replace_with_mask(pc.ascii_lower(texts), irregular, named)
