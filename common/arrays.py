"""Names for array types, and the few array operations that every package needs."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Tokens = NDArray[np.uint64]

T = TypeVar("T")
R = TypeVar("R")

# Below this many rows, starting threads costs more than they save.
_THREADED_ROWS = 50_000


def map_columns(function: Callable[[T], R], columns: Iterable[T], rows: int) -> list[R]:
    """Apply `function` to each column, on threads if they are long: Arrow and NumPy release the GIL."""
    if rows < _THREADED_ROWS:
        return [function(column) for column in columns]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        return list(pool.map(function, columns))


def positions(wanted: Tokens, ascending: Tokens) -> Ints:
    """Where each wanted token stands in `ascending`, or -1."""
    if not len(ascending):
        return np.full(len(wanted), -1)
    at = np.minimum(np.searchsorted(ascending, wanted), len(ascending) - 1)
    return np.where(ascending[at] == wanted, at, -1)


def gather(values: NDArray[Any], at: Ints, absent: float = 0) -> NDArray[Any]:
    """The rows of `values` at each position, and `absent` where the position is -1."""
    if not len(values):
        return np.full((len(at), *values.shape[1:]), absent, values.dtype)
    found: NDArray[Any] = values[at]
    found[at < 0] = absent
    return found


def ratio(numerator: Floats, denominator: Floats, undefined: float = 0.0) -> Floats:
    """Divide, giving `undefined` where the denominator is not positive."""
    out = np.full(np.broadcast_shapes(np.shape(numerator), np.shape(denominator)), undefined)
    np.divide(numerator, denominator, out=out, where=denominator > 0)
    return out
