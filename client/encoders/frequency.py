"""How common each category is."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.transformer import Transformer
from fedenc.common.arrays import Flags, Floats, gather
from fedenc.common.tables.categories import find
from fedenc.common.tables.frames import Frame


class FrequencyEncoder(Transformer):
    """Replace each category by `log1p` of its rows. Missing is a category; a new one has a tenth of the fewest rows.

    Examples
    --------
    >>> FrequencyEncoder().fit([["a"], ["a"], ["b"]]).transform([["A"], ["new"]]).ravel().round(3)
    array([1.099, 0.095])
    """

    supervised = False

    def __init__(self, *, widths: Mapping[str, int] | None = None) -> None:
        self.widths = widths

    def fit(self, X: Any, y: Any = None) -> Self:
        frame = Frame.of(X)
        self._check(frame, y)
        self.counts_ = dict(zip(frame.names, self._tallied(frame, lambda _, *counted: counted), strict=True))
        self._remember(frame.names, frame.names, frame)
        return self

    def transform(self, X: Any) -> Any:
        return self._looked_up(X, self._values)

    def _seen(self, column: str, names: pa.Array) -> Flags:
        return find(names, self.counts_[column][0]) >= 0

    def _values(self, column: str, names: pa.Array) -> Floats:
        known, rows = self.counts_[column]
        values: Floats = np.log1p(gather(rows, find(names, known), rows.min() / 10))
        return values
