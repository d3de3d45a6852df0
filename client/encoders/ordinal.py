"""Ranks in an order that the user states."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.transformer import Rules, Transformer
from fedenc.common.arrays import gather
from fedenc.common.errors import InputError, listed
from fedenc.common.tables.categories import MISSING, TEXT, category_name, find
from fedenc.common.tables.decimals import number_in
from fedenc.common.tables.frames import Frame


class OrdinalEncoder(Transformer):
    """Replace each category by its place in an order, from 0.

    Parameters
    ----------
    order : dict, optional
        For each column, its categories from first to last. Only a column of numbers can go without: text is
        never put in alphabetical order. A fitted value that the order lacks is an error.
    unknown : float, default=NaN
        For a new category, and for a missing value unless the order has None.
    widths : dict, optional

    Examples
    --------
    >>> OrdinalEncoder(order={"x0": ["low", "mid", "high"]}).fit_transform([["High"], ["low"], [None]]).ravel()
    array([ 2.,  0., nan])
    """

    supervised = False

    def __init__(
        self,
        *,
        order: Mapping[str, Sequence[Any]] | None = None,
        unknown: float = np.nan,
        widths: Mapping[str, int] | None = None,
    ) -> None:
        self.order = order
        self.unknown = unknown
        self.widths = widths

    def fit(self, X: Any, y: Any = None) -> Self:
        frame = Frame.of(X)
        self._check(frame, y)
        self.categories_ = dict(zip(frame.names, self._tallied(frame, self._ordered), strict=True))
        self._remember(frame.names, frame.names, frame)
        return self

    def transform(self, X: Any) -> Any:
        return self._looked_up(X, lambda name, names: self._ranks(self.categories_[name], names))

    def _seen(self, column: str, names: pa.Array) -> Any:
        return find(names, self.categories_[column]) >= 0

    def _ranks(self, order: pa.Array, names: pa.Array) -> Any:
        return gather(np.arange(len(order), dtype=np.float64), find(names, order), self.unknown)

    def _ordered(self, column: str, names: pa.Array, rows: Any) -> pa.Array:
        if (stated := (self.order or {}).get(column)) is None:
            present = [name for name in names.to_pylist() if name != MISSING]
            if text := [name for name in present if np.isnan(number_in(name))]:
                raise InputError(f"it holds text, such as {text[0]!r}. Give its order, as order={{{column!r}: [...]}}.")
            return pa.array(sorted(present, key=lambda name: (number_in(name), name)), TEXT)
        order = pa.array([category_name(value, self._width(column)) for value in stated], TEXT)
        if len(order.unique()) < len(order):
            raise InputError("its order lists a category twice. Case and outer spaces do not tell two apart.")
        if stray := [name for name in names.filter(find(names, order) < 0).to_pylist() if name != MISSING]:
            raise InputError(f"its order lacks {listed(stray, 5)}. Add every category to it.")
        return order

    def _naming_columns(self) -> Mapping[str, Any]:
        return {**super()._naming_columns(), "order": self.order}

    def _rules(self) -> Rules:
        order = self.order or {}
        lists = isinstance(order, Mapping) and all(isinstance(o, list | tuple | np.ndarray) for o in order.values())
        return {
            "order": (lists, "a dict from column names to lists"),
            "unknown": (isinstance(self.unknown, Real), "a number"),
        }
