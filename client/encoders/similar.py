"""The first step of a cold start: the categories that are most like one that nobody has loans in."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from fedenc.common.errors import InputError
from fedenc.common.tables.categories import category_name

Likeness = Literal["names"] | Mapping[Any, Mapping[Any, float]]
"""By spelling, or for each category its neighbours' distances."""

NEAREST, FARTHEST = 5, 0.5
_CLOSEST = 0.01


@dataclass(frozen=True, eq=False)
class Neighbours:
    likeness: Likeness
    known: pa.Array
    width: int = 0

    def of(self, names: list[str]) -> list[dict[str, float]]:
        """For each name, its neighbours and their distances."""
        if self.likeness != "names":
            return [self._table.get(name, {}) for name in names]
        if not (names and self._search):
            return [{} for _ in names]
        vectoriser, search, known = self._search
        distances, at = search.kneighbors(vectoriser.transform(names), min(NEAREST, len(known)))
        return [
            {known[i]: max(distance, _CLOSEST) for i, distance in zip(*row, strict=True) if distance < FARTHEST}
            for row in zip(at.tolist(), distances.round(9).tolist(), strict=True)
        ]

    @cached_property
    def _table(self) -> dict[str, dict[str, float]]:
        return {
            category_name(name, self.width): {category_name(n, self.width): float(d) for n, d in near.items()}
            for name, near in ({} if self.likeness == "names" else self.likeness).items()
        }

    @cached_property
    def _search(self) -> tuple[Any, Any, list[str]] | None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.neighbors import NearestNeighbors

        if not (known := sorted(filter(None, self.known.to_pylist()))):
            return None
        vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3), lowercase=False)
        return vectoriser, NearestNeighbors(metric="cosine").fit(vectoriser.fit_transform(known)), known


def check_likeness(similar: Any, columns: list[str]) -> None:
    def sound(table: Any) -> bool:
        return isinstance(table, Mapping) and all(
            isinstance(near, Mapping) and all(isinstance(d, Real) and 0 < float(d) < np.inf for d in near.values())
            for near in table.values()
        )

    if similar is not None and not (
        isinstance(similar, Mapping)
        and all(column in columns and (sound(given) or str(given) == "names") for column, given in similar.items())
    ):
        raise InputError(
            f"similar is {similar!r:.80}. For some of the encoded columns, give 'names', or a dict from each category "
            "to its neighbours' distances, which are above 0: {'city': {'davis': {'woodland': 17}}}."
        )
