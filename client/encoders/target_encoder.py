"""The scikit-learn transformer for local and joint target encoding."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from fedenc.client.encoders.column import FittedColumn, fit_column
from fedenc.client.encoders.evidence import Evidence
from fedenc.client.encoders.folds import MOST_FOLDS, assign_folds
from fedenc.client.encoders.table import binary_limits, column_table, continuous_limits
from fedenc.common.arrays import Floats, map_columns
from fedenc.common.errors import InputError, about
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.statistics.tally import Target, tally
from fedenc.common.tables.categories import factorise_spellings
from fedenc.common.tables.frames import Frame, stacked
from fedenc.common.tables.targets import TargetType, read_target

_FEW_ROWS = 100


class TargetEncoder(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replace each category by its smoothed default rate, or by its smoothed mean of a continuous target.

    Missing values are one category, encoded like any other. A category that neither this bank nor
    `evidence` has seen gets the column's prior, `fallback_`; `coverage` counts such rows. A data frame
    comes back as a data frame with the same index, and columns that were not fitted are left out.

    Use `fit_transform` on training rows: `fit(X, y).transform(X)` puts each row's own label into its encoding.

    Parameters
    ----------
    smooth : "auto" or float, default="auto"
        The number of pseudo-rows `m` in `(defaults + m * prior) / (rows + m)`. "auto" fits it to each
        column, and shifts the column so that the mean encoding of the fitted rows is the base rate.
    min_count : float, default=0
        A category with fewer rows is encoded as if the bank had none of it.
    output : {"rate", "log_odds"}, default="rate"
        "log_odds" gives the log odds ratio to the base rate, for a binary target.
    target_type : {"auto", "binary", "continuous"}, default="auto"
        "auto" means binary if the target holds only 0 and 1, true and false, or yes and no.
    cv : int or splitter, default=5
        The number of random folds in `fit_transform`, or a splitter that holds out each row once.
    widths : dict, optional
        Column names to code widths, to restore leading zeros that a spreadsheet dropped.
    evidence : Evidence, optional
        What the other banks know, from a release. It survives `clone` and holds none of this bank's
        labels, so a joint encoder can be refitted and cross-validated like a local one.
    random_state : int, RandomState or None, default=0
        Seeds the folds, and the resampling in `table`.

    Attributes
    ----------
    base_rate_ : float
        The mean target. If a binary target has one class only, half a row of each is added.
    fallback_ : dict
        Per column, the encoding of an unseen category: the fitted rate of a typical category, or the base
        rate if `smooth` is a number and there is no evidence.
    columns_ : dict
        Per column, its categories, tallies and smoothing.
    target_type_ : {"binary", "continuous"}
    n_features_in_, feature_names_in_
        As elsewhere in scikit-learn.

    Examples
    --------
    >>> loans = pd.DataFrame({"trade": ["cafe"] * 8 + ["dentist"] * 8})
    >>> encoder = TargetEncoder(smooth=2).fit(loans, [1] * 4 + [0] * 12)
    >>> encoder.transform(pd.DataFrame({"trade": ["Cafe", "dentist", "florist"]}))
       trade
    0   0.45
    1   0.05
    2   0.25
    """

    def __init__(
        self,
        *,
        smooth: Literal["auto"] | float = "auto",
        min_count: float = 0,
        output: Literal["rate", "log_odds"] = "rate",
        target_type: TargetType = "auto",
        cv: Any = 5,
        widths: Mapping[str, int] | None = None,
        evidence: Evidence | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.smooth = smooth
        self.min_count = min_count
        self.output = output
        self.target_type = target_type
        self.cv = cv
        self.widths = widths
        self.evidence = evidence
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to these rows alone. `X` and `y` are paired by position; a weight of 2 counts as two rows.

        `groups` matters only to `fit_transform`.
        """
        self._fit(Frame.of(X), y, sample_weight, groups=None, cross_fit=False)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """Fit, and encode each row from the other folds' rows, so that its own label stays out.

        Rows with the same value in `groups`, such as a borrower's loans, share a fold.
        """
        frame = Frame.of(X)
        return frame.like(self._fit(frame, y, sample_weight, groups, cross_fit=True), range(len(frame.names)))

    def transform(self, X: Any) -> Any:
        """Encode new rows."""
        frame, at = self._select(X)
        columns = list(self.columns_.values())
        if frame.rows <= _FEW_ROWS:
            rates = [column.lookup_few(cells) for column, cells in zip(columns, frame.cells(at), strict=True)]
            return frame.like(self._scaled(np.array(rates)), at)
        out = np.empty((len(at), frame.rows))

        def encode(i: int) -> None:
            with about(f"column {frame.names[at[i]]!r}"):
                rows = factorise_spellings(frame.column(at[i]), columns[i].width)
            self._scaled(columns[i].lookup(rows.names)).take(rows.codes, out=out[i], mode="clip")

        map_columns(encode, range(len(at)), frame.rows)
        return frame.like(out, at)

    def table(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> pd.DataFrame:
        """Each fitted category's value, bootstrap interval, rows and defaults.

        A binary target needs no arguments. A continuous one is resampled, and a fitted encoder keeps no
        rows, so pass the ones that it was fitted on.
        """
        self._require_fitted()
        if self.target_type_ == "binary":
            limits = [binary_limits(column) for column in self.columns_.values()]
        elif X is None or y is None:
            raise InputError("a continuous target's intervals come from resampling its rows. Call table(X, y).")
        else:
            frame, at = self._select(X)
            target = _target(frame, y, "continuous", sample_weight)
            jobs = zip(self.columns_.values(), at, self._rng().spawn(len(at)), strict=True)
            limits = map_columns(
                lambda job: continuous_limits(job[0], frame.column(job[1]), target, job[2]), jobs, 1000 * frame.rows
            )
        tables = {
            name: column_table(column, interval, self.output == "log_odds")
            for (name, column), interval in zip(self.columns_.items(), limits, strict=True)
        }
        return stacked({name: table[table["rows"] > 0] for name, table in tables.items()})

    def coverage(self, X: Any) -> pd.DataFrame:
        """Per column, how many rows are in categories known from `own` rows, from `others`, or `unseen`."""
        frame, at = self._select(X)
        counts = {}
        for position, (name, column) in zip(at, self.columns_.items(), strict=True):
            rows = factorise_spellings(frame.column(position), column.width)
            times = np.bincount(rows.codes, minlength=len(rows.names))
            own, others = column.sources(rows.names)
            counts[name] = [frame.rows, times[own].sum(), times[others].sum(), times[~own & ~others].sum()]
        return pd.DataFrame.from_dict(counts, orient="index", columns=["rows", "own", "others", "unseen"])

    def with_columns(self, columns: dict[str, FittedColumn]) -> Self:
        """Take columns that are fitted already, such as a stored release's."""
        smoothing = next(iter(columns.values())).smoothing
        self.columns_, self._labelled = columns, True
        self.base_rate_ = smoothing.base
        self.fallback_ = {name: float(self._scaled(np.array(c.smoothing.fallback))) for name, c in columns.items()}
        self.target_type_ = "binary" if smoothing.binary else "continuous"
        self.n_features_in_, self.feature_names_in_ = len(columns), np.array(list(columns), object)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def _fit(self, frame: Frame, y: Any, weights: Any, groups: Any, cross_fit: bool) -> Floats:
        self._check_settings(frame)
        target = _target(frame, y, "binary" if self.evidence else self.target_type, weights)
        if self.output == "log_odds" and not target.binary:
            raise InputError("output='log_odds' needs a binary target. Use output='rate'.")
        folds = assign_folds(self.cv, target.values, groups, self._rng()) if cross_fit else None
        out = np.empty((len(frame.names), frame.rows if cross_fit else 0))

        def fit(i: int) -> FittedColumn:
            name = frame.names[i]
            evidence = self.evidence.columns.get(name) if self.evidence else None
            width = evidence.width if evidence else (self.widths or {}).get(name, 0)
            rows = frame.factorise(i, width)
            column = fit_column(
                rows.names,
                tally(rows.codes, len(rows.names), target),
                target,
                strength=None if self.smooth == "auto" else float(self.smooth),
                min_count=self.min_count,
                width=width,
                evidence=evidence,
            )
            if folds is not None:
                rates, at = column.cross_fit(rows.codes, target, folds, level=self.smooth == "auto")
                self._scaled(rates, target.base).take(at, out=out[i], mode="clip")
            return column

        columns = map_columns(fit, range(len(frame.names)), frame.rows)
        self.with_columns(dict(zip(frame.names, columns, strict=True)))
        self._labelled = frame.labelled
        if not frame.named:
            del self.feature_names_in_
        return out

    def _check_settings(self, frame: Frame) -> None:
        widths = self.widths or {}
        rules = {
            "smooth": (self.smooth == "auto" or _at_least(self.smooth, 0), "'auto' or a number from 0"),
            "min_count": (_at_least(self.min_count, 0), "a number from 0"),
            "output": (self.output in ("rate", "log_odds"), "'rate' or 'log_odds'"),
            "target_type": (self.target_type in ("auto", "binary", "continuous"), "'auto', 'binary' or 'continuous'"),
            "cv": (
                _at_least(self.cv, 2) and self.cv <= MOST_FOLDS
                if isinstance(self.cv, Integral)
                else hasattr(self.cv, "split") or isinstance(self.cv, Iterable),
                f"from 2 to {MOST_FOLDS} folds, or a splitter",
            ),
            "widths": (
                isinstance(widths, Mapping)
                and all(name in frame.names and isinstance(width, Integral) for name, width in widths.items()),
                "a dict from names of X's columns to whole numbers",
            ),
            "evidence": (isinstance(self.evidence, Evidence | None), "None, or a joint encoder's `evidence`"),
        }
        for name, (sound, allowed) in rules.items():
            if not sound:
                raise InputError(f"{name} is {getattr(self, name)!r}. It must be {allowed}.")
        if self.output == "log_odds" and self.smooth == 0:
            raise InputError("smooth=0 gives rates of 0 and 1, whose log odds are infinite. Use smooth above 0.")
        if not frame.names:
            raise InputError(f"X has 0 feature(s) (shape=({frame.rows}, 0)) while a minimum of 1 is required.")
        frame.locate(frame.names)
        if self.evidence:
            if self.target_type == "continuous":
                raise InputError("evidence is about a binary label. Leave it out for a continuous target.")
            self.evidence.check_fits(frame.names, widths)

    def _select(self, X: Any) -> tuple[Frame, list[int]]:
        """`X`, and the position in it of each fitted column."""
        self._require_fitted()
        frame = Frame.of(X)
        if frame.labelled and self._labelled:
            return frame, frame.locate(list(self.columns_))
        if len(frame.names) != self.n_features_in_:
            raise InputError(
                f"X has {len(frame.names)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the columns that were fitted."
            )
        return frame, list(range(self.n_features_in_))

    def _require_fitted(self) -> None:
        if not hasattr(self, "columns_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or fit_transform first.")

    def _scaled(self, rates: Floats, base: float | None = None) -> Floats:
        return log_odds_ratio(rates, base or self.base_rate_) if self.output == "log_odds" else rates

    def _rng(self) -> np.random.Generator:
        state = self.random_state
        return np.random.default_rng(state.randint(2**31) if isinstance(state, np.random.RandomState) else state)


def _target(frame: Frame, y: Any, kind: TargetType, weights: Any) -> Target:
    if y is None:
        raise InputError("TargetEncoder requires y to be passed, but the target y is None.")
    with about("y"):
        target = read_target(y, kind, weights)
    if len(target.values) != frame.rows:
        raise InputError(f"X has {frame.rows:,} rows but y has {len(target.values):,}. Give one target per row.")
    return target


def _at_least(value: object, least: float) -> bool:
    return isinstance(value, Real) and least <= float(value) < np.inf
