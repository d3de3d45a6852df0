"""What all of fedenc's transformers do alike: check their settings, and find their columns."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from fedenc.common.arrays import Flags, Floats, map_columns
from fedenc.common.errors import InputError, about
from fedenc.common.statistics.tally import Target
from fedenc.common.tables.categories import Factorised
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.lineage import Lineage
from fedenc.common.tables.targets import TargetType, read_target

Rules = Mapping[str, tuple[bool, str]]
"""For each setting, whether it is sound, and what it must be."""


class Transformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    supervised: ClassVar[bool] = True

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        self._require_fitted()
        given = dict(zip(self._names, super().get_feature_names_out(input_features), strict=True))
        return np.array([given.get(name, name) + suffix for name, suffix in self._outputs()], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.supervised
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def coverage(self, X: Any) -> pd.DataFrame:
        """Per column, the `rows` and those that are `unseen`, and so get the fallback."""
        frame, at = self._select(X)
        unseen = self._each(frame, at, lambda i, rows: (~self._seen(self._encoded[i], rows.names))[rows.codes].sum())
        return pd.DataFrame({"rows": frame.rows, "unseen": unseen}, self._encoded)

    def check_settings(self) -> None:
        widths = getattr(self, "widths", None) or {}
        whole = isinstance(widths, Mapping) and all(isinstance(width, Integral) for width in widths.values())
        rules = {**self._rules(), "widths": (whole, "a dict from names of X's columns to whole numbers")}
        for name, (sound, allowed) in rules.items():
            if not sound:
                raise InputError(f"{name} is {getattr(self, name)!r:.200}. It must be {allowed}.")

    def _rules(self) -> Rules:
        return {}

    def _seen(self, column: str, names: pa.Array) -> Flags:
        raise NotImplementedError

    def _outputs(self) -> list[tuple[str, str]]:
        """For each column of the result, the encoded column that it comes from, and what its name adds to that."""
        return [(name, "") for name in self._encoded]

    def _naming_columns(self) -> Mapping[str, Any]:
        """The settings that name columns."""
        return {"widths": getattr(self, "widths", None)}

    def _check(self, frame: Frame, y: Any) -> None:
        self.check_settings()
        for name, columns in self._naming_columns().items():
            if not set(columns or ()) <= set(frame.names):
                raise InputError(f"{name} is {columns!r:.200}. It must name only X's columns.")
        if not frame.names:
            raise InputError(f"X has 0 feature(s) (shape=({frame.rows}, 0)) while a minimum of 1 is required.")
        frame.locate(frame.names)
        if self.supervised and y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if not (self.supervised or frame.rows):
            raise InputError("there are no rows. Give at least one loan.")

    def _remember(
        self,
        names: Sequence[str],
        encoded: Sequence[str],
        frame: Frame | None = None,
        lineages: Mapping[str, Lineage] | None = None,
    ) -> None:
        self._names, self._encoded, self._labelled = list(names), list(encoded), frame is None or frame.labelled
        self._joined = {name: lineage for name, lineage in (lineages or {}).items() if lineage.derived}
        self.n_features_in_, self.feature_names_in_ = len(names), np.array(names, object)
        if frame and not frame.named:
            del self.feature_names_in_

    def _select(self, X: Any, wanted: Sequence[str] | None = None) -> tuple[Frame, list[int]]:
        """`X`, and the position in it of each encoded column, or of each `wanted` one."""
        self._require_fitted()
        frame, joined = Frame.of(X).derived({}), self._joined if wanted is None else {}
        wanted = self._encoded if wanted is None else wanted
        if not (frame.labelled and self._labelled):
            if len(frame.names) != self.n_features_in_:
                raise InputError(
                    f"X has {len(frame.names)} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input. Pass the columns that were fitted."
                )
            now = dict(zip(self._names, frame.names, strict=True))
            wanted = [now.get(name, name) for name in wanted]
            joined = {now.get(name, name): lineage.renamed(now) for name, lineage in joined.items()}
        frame = frame.derived(joined)
        return frame, frame.locate(wanted)

    def _result(self, frame: Frame, at: Sequence[int], columns: NDArray[Any]) -> Any:
        """`columns` has a row for each of `_outputs`."""
        outputs, position = self._outputs(), dict(zip(self._encoded, at, strict=True))
        if any(suffix for _, suffix in outputs):
            return frame.labelled_as(columns, [frame.names[position[name]] + suffix for name, suffix in outputs])
        return frame.like(columns, [position[name] for name, _ in outputs])

    def _width(self, column: str) -> int:
        return int((getattr(self, "widths", None) or {}).get(column, 0))

    def _each(self, frame: Frame, at: Sequence[int], function: Callable[[int, Factorised], Any]) -> list[Any]:
        """`function` of each encoded column's number and spellings."""

        def call(i: int) -> Any:
            return function(i, frame.spellings(at[i], self._width(self._encoded[i])))

        return map_columns(call, range(len(at)), frame.rows)

    def _tallied(self, frame: Frame, learn: Callable[[str, pa.Array, Floats], Any]) -> list[Any]:
        """What is learned from each column's name, the categories that occur in it, and their rows."""

        def call(i: int) -> Any:
            rows = frame.factorise(i, self._width(frame.names[i]), keep=False)
            times = np.bincount(rows.codes, minlength=len(rows.names)).astype(np.float64)
            with about(f"column {frame.names[i]!r}"):
                return learn(frame.names[i], rows.names.filter(times > 0), times[times > 0])

        return map_columns(call, range(len(frame.names)), frame.rows)

    def _looked_up(self, X: Any, values: Callable[[str, pa.Array], Floats]) -> Any:
        """`X`, with each column's categories replaced by their `values`."""
        frame, at = self._select(X)
        out = np.empty((len(at), frame.rows))
        self._each(
            frame, at, lambda i, rows: values(self._encoded[i], rows.names).take(rows.codes, None, out[i], "clip")
        )
        return self._result(frame, at, out)

    def _require_fitted(self) -> None:
        if not hasattr(self, "_names"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or fit_transform first.")


def target_for(frame: Frame, y: Any, kind: TargetType, weights: Any = None) -> Target:
    with about("y"):
        target = read_target(y, kind, weights)
    require_paired(frame, len(target.values))
    return target


def require_paired(frame: Frame, targets: int) -> None:
    if targets != frame.rows:
        raise InputError(f"X has {frame.rows:,} rows but y has {targets:,}. Give one target per row.")


def at_least(value: object, least: float) -> bool:
    return isinstance(value, Real) and least <= float(value) < np.inf


def whole_from(value: object, least: int, most: int) -> tuple[bool, str]:
    """A rule."""
    return isinstance(value, Integral) and least <= int(value) <= most, f"a whole number from {least} to {most:,}"
