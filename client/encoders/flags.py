"""Encoders that give a 0/1 column for each common value."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.client.encoders.transformer import Rules, Transformer, at_least, whole_from
from fedenc.common.arrays import Flags, Floats, Ints
from fedenc.common.tables.categories import MISSING, Factorised, category_name, factorise, find
from fedenc.common.tables.frames import Frame

MOST_FLAGS = 1000


class OneHotEncoder(Transformer):
    """A flag for each of the commonest categories that together cover a share of the rows, and one for the rest.

    The flags are `NAME=category`, the commonest first, and then `NAME_other`, which a new category gets too. Missing is
    a category, whose flag is `NAME=`. They are bytes, so a million rows of 50 flags take 50 MB.

    Parameters
    ----------
    covering : float, default=0.95
    max_categories : int, default=50
        The most flags for one column, besides `other`.
    widths : dict, optional

    Examples
    --------
    >>> encoder = OneHotEncoder(covering=0.7).fit([["rent"], ["rent"], ["own"], ["squat"]])
    >>> encoder.get_feature_names_out().tolist()
    ['x0=rent', 'x0=own', 'x0_other']
    """

    supervised = False

    def __init__(
        self, *, covering: float = 0.95, max_categories: int = 50, widths: Mapping[str, int] | None = None
    ) -> None:
        self.covering = covering
        self.max_categories = max_categories
        self.widths = widths

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        frame = Frame.of(X)
        self._check(frame, y)
        self.categories_ = dict(zip(frame.names, self._tallied(frame, self._commonest), strict=True))
        self._remember(frame.names, frame.names, frame)
        return self

    def transform(self, X: Any) -> Any:
        frame, at = self._select(X)
        starts = np.cumsum([0, *(len(kept) + 1 for kept in self.categories_.values())])
        out = np.empty((starts[-1], frame.rows), np.uint8)

        def flag(i: int, rows: Factorised) -> None:
            self._flag(self._encoded[i], rows, out[starts[i] : starts[i + 1]])

        self._each(frame, at, flag)
        return self._result(frame, at, out)

    def _flag(self, column: str, rows: Factorised, out: Ints) -> None:
        places = (find(rows.names, self.categories_[column]) % len(out)).astype(np.int16).take(rows.codes)
        np.equal(places, np.arange(len(out), dtype=np.int16)[:, None], out=out.view(bool))

    def _seen(self, column: str, names: pa.Array) -> Flags:
        return find(names, self.categories_[column]) >= 0

    def _commonest(self, column: str, names: pa.Array, rows: Floats) -> pa.Array:
        order = pc.sort_indices(
            pa.table({"rows": -rows, "name": names}), [("rows", "ascending"), ("name", "ascending")]
        )
        needed = np.searchsorted(rows[order].cumsum(), self.covering * rows.sum() * (1 - 1e-12)) + 1
        return names.take(order[: min(needed, self.max_categories)])

    def _outputs(self) -> list[tuple[str, str]]:
        return [
            (column, suffix)
            for column, kept in self.categories_.items()
            for suffix in (*(f"={name}" for name in kept.to_pylist()), "_other")
        ]

    def _rules(self) -> Rules:
        return {
            "covering": (at_least(self.covering, 1e-9) and self.covering <= 1, "a share above 0, up to 1"),
            "max_categories": whole_from(self.max_categories, 1, MOST_FLAGS),
        }


class MultiValueEncoder(OneHotEncoder):
    """For cells that list several values, such as "car, home": a flag for each value. A blank sets none.

    Parameters
    ----------
    separator : str, default=","
        Its full-width form counts too.
    covering : float, default=1
    max_categories : int, default=50
    widths : dict, optional
        As for `OneHotEncoder`. `NAME_other` is set if a cell lists any value that has no flag.

    Examples
    --------
    >>> MultiValueEncoder().fit([["car, home"], ["Home"]]).transform([["home,boat"], [None]])
    array([[1, 0, 1],
           [0, 0, 0]], dtype=uint8)
    """

    def __init__(
        self,
        *,
        separator: str = ",",
        covering: float = 1.0,
        max_categories: int = 50,
        widths: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(covering=covering, max_categories=max_categories, widths=widths)
        self.separator = separator

    def _listed(self, column: str, cells: pa.Array) -> tuple[Ints, Factorised]:
        """Every value that is not blank, after the position of its cell."""
        lists = pc.split_pattern(cells, category_name(f"a{self.separator}a")[1:-1])
        values = factorise(lists.flatten(), self._width(column))
        given = np.asarray(pc.not_equal(values.names, MISSING))[values.codes]
        return pc.list_parent_indices(lists).to_numpy()[given], Factorised(values.names, values.codes[given])

    def _flag(self, column: str, rows: Factorised, out: Ints) -> None:
        cells, values = self._listed(column, rows.names)
        by_cell = np.zeros((len(out), len(rows.names)), np.uint8)
        by_cell[find(values.names, self.categories_[column])[values.codes], cells] = 1
        by_cell.take(rows.codes.astype(np.intp), axis=1, out=out, mode="clip")

    def _seen(self, column: str, names: pa.Array) -> Flags:
        cells, values = self._listed(column, names)
        return ~np.isin(np.arange(len(names)), cells[~super()._seen(column, values.names)[values.codes]])

    def _commonest(self, column: str, names: pa.Array, rows: Floats) -> pa.Array:
        cells, values = self._listed(column, names)
        times = np.bincount(values.codes, rows[cells], len(values.names))
        return super()._commonest(column, values.names.filter(times > 0), times[times > 0].astype(np.float64))

    def _rules(self) -> Rules:
        return {
            **super()._rules(),
            "separator": (isinstance(self.separator, str) and bool(self.separator), "some text"),
        }
