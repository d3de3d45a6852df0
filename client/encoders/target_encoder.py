"""The scikit-learn transformer for local and joint target encoding."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

from fedenc.client.encoders.arithmetic import explain_rows
from fedenc.client.encoders.base import INITIAL_RATE, Encoder, Rules, at_least
from fedenc.client.encoders.column import FittedColumn, Origin, Recipe, fit_smoothing
from fedenc.client.encoders.evidence import DatedEvidence, Evidence
from fedenc.client.encoders.explanation import Explanation
from fedenc.client.encoders.folds import MOST_FOLDS, assign_folds
from fedenc.client.encoders.history import Clock, History, Rows
from fedenc.client.encoders.table import binary_limits, column_table, continuous_limits
from fedenc.client.encoders.timeline import FittedTimeline, StoredTimeline, Tables, Timeline, encode_rows, in_force
from fedenc.common.arrays import Floats, map_columns
from fedenc.common.errors import InputError, about
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.statistics.periods import MONTHS, NEVER, next_start
from fedenc.common.statistics.tally import Target, tally
from fedenc.common.tables.categories import factorise_spellings
from fedenc.common.tables.frames import Frame, stacked
from fedenc.common.tables.targets import TargetType, read_target

_FEW_ROWS = 100


class TargetEncoder(Encoder):
    """Replace each category by its smoothed default rate, or by its smoothed mean of a continuous target.

    Missing values are one category, encoded like any other. A category that neither this bank nor
    `evidence` has seen gets the column's prior, `fallback_`; `coverage` counts such rows. A data frame
    comes back as a data frame with the same index, and columns that were not fitted are left out.

    Use `fit_transform` on training rows: `fit(X, y).transform(X)` puts each row's own label into its encoding.

    With `time_column`, each row is encoded from the labels that were known when its period began, by
    `fit_transform` and `transform` alike, and categories are measured against their loans' own vintages.
    The attributes, `table` and `coverage` then describe the first table that has all the labels.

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
        "auto" means binary if the target holds only 0 and 1, true and false, or yes and no. With
        `time_column` it always means binary.
    cv : int or splitter, default=5
        The number of random folds in `fit_transform`, or a splitter that holds out each row once.
    widths : dict, optional
        Column names to code widths, to restore leading zeros that a spreadsheet dropped.
    evidence : Evidence, optional
        What the other banks know, from a release. It survives `clone` and holds none of this bank's
        labels, so a joint encoder can be refitted and cross-validated like a local one.
    random_state : int, RandomState or None, default=0
        Seeds the folds, and the resampling in `table`.
    missing, time_column, label_delay_days, outcome_column, initial_rate, date_format
        As for `CreditTargetEncoder`. For a continuous target, `initial_rate` is NaN unless it is given.
    window_days : int, optional
        Makes the window a rolling one. Without it, the window expands.
    refresh : {"daily", "monthly", "quarterly", "yearly"}, default="monthly"
        The periods, each of which has one table.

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
        evidence: Evidence | DatedEvidence | None = None,
        random_state: int | np.random.RandomState | None = 0,
        missing: Literal["category", "neutral"] | Sequence[str] = "category",
        time_column: str | int | None = None,
        label_delay_days: int | None = None,
        outcome_column: str | int | None = None,
        window_days: int | None = None,
        refresh: Literal["daily", "monthly", "quarterly", "yearly"] = "monthly",
        initial_rate: float | None = None,
        date_format: str | None = None,
    ) -> None:
        self.smooth = smooth
        self.min_count = min_count
        self.output = output
        self.target_type = target_type
        self.cv = cv
        self.widths = widths
        self.evidence = evidence
        self.random_state = random_state
        self.missing = missing
        self.time_column = time_column
        self.label_delay_days = label_delay_days
        self.outcome_column = outcome_column
        self.window_days = window_days
        self.refresh = refresh
        self.initial_rate = initial_rate
        self.date_format = date_format

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to these rows alone. `X` and `y` are paired by position; a weight of 2 counts as two rows.

        `groups` matters only to `fit_transform`.
        """
        self._fit(Frame.of(X), y, sample_weight, groups=None, cross_fit=False)
        return self

    @available_if(lambda self: self.time_column is not None)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Add dated rows to the history. Give each loan's label once."""
        if (timeline := getattr(self, "timeline_", None)) is None:
            return self.fit(X, y)
        if not isinstance(timeline, FittedTimeline):
            raise InputError("Stored releases take no more rows. Load the history again when there is a new release.")
        if (frame := Frame.of(X)).rows:
            more, _, _ = History.read(frame, y, timeline.history.binary, self.clock_, timeline.history.widths)
            self._keep_timeline(timeline.extended(more))
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """Fit, and encode each row from the other folds' rows, so that its own label stays out.

        Rows with the same value in `groups`, such as a borrower's loans, share a fold.
        """
        frame = Frame.of(X)
        return frame.like(self._fit(frame, y, sample_weight, groups, cross_fit=True), self._encoded_at)

    def transform(self, X: Any) -> Any:
        """Encode new rows."""
        frame, at = self._select(X)
        columns = list(self.columns_.values())
        if self.timeline_:
            rows = self.read_rows(frame)
            if isinstance(self.timeline_, FittedTimeline):
                self._warn_if_stale(self.timeline_.history, self.timeline_.as_of(rows.days))
            return frame.like(self.encode_rows(rows), at)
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

    def explain(self, X: Any) -> list[dict[str, Explanation]]:
        """For each row, how each value that `transform` gives it came about."""
        return self.explain_rows(self.read_rows(X), list(self.columns_))

    def explain_rows(self, rows: Rows, columns: Sequence[str]) -> list[dict[str, Explanation]]:
        tables = in_force(self.timeline_ or StoredTimeline({0: self.columns_}), rows.days)
        wanted = {name: i for i, name in enumerate(self.columns_) if name in columns}
        return explain_rows(rows, wanted, tables, self.output == "log_odds", self._initial, bool(self.timeline_))

    def encode_rows(self, rows: Rows) -> Floats:
        timeline = self.timeline_ or StoredTimeline({0: self.columns_})
        return encode_rows(timeline, rows, list(self.columns_), self.output == "log_odds", self._initial)

    def first_day_after(self, known: int) -> int:
        return next_start(known, self.refresh)

    def table(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> pd.DataFrame:
        """Each fitted category's value, bootstrap interval, rows and defaults.

        A binary target needs no arguments. A continuous one is resampled, and a fitted encoder keeps no
        rows, so pass the ones that it was fitted on.
        """
        self._require_fitted()
        if self.target_type_ == "binary":
            limits = [binary_limits(column) for column in self.columns_.values()]
        elif self.timeline_:
            raise InputError("a dated continuous target has no table of intervals. Use explain, or fit without dates.")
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

    def with_columns(self, columns: Tables) -> Self:
        """Take columns that are fitted already, such as a stored release's."""
        self._keep(columns, None)
        self._remember(list(columns), list(columns))
        return self

    def with_timeline(self, timeline: StoredTimeline) -> Self:
        """Take the tables that were in force at different times. The latest names the columns."""
        self._keep(timeline.tables(max(timeline.by_day)), timeline)
        self.clock_ = Clock(str(self.time_column), date_format=self.date_format)
        self._remember([*self.columns_, self.clock_.time_column], list(self.columns_))
        return self

    def _fit(self, frame: Frame, y: Any, weights: Any, groups: Any, cross_fit: bool) -> Floats:
        self._check(frame, y)
        if self.time_column is not None:
            return self._fit_dated(frame, y, weights, cross_fit)
        kind: TargetType = "binary" if self.evidence else self.target_type
        target, recipes = _target(frame, y, kind, weights), self._recipes(frame.names)
        self._require_scale(target.binary)
        folds = assign_folds(self.cv, target.values, groups, self._rng()) if cross_fit else None
        out = np.empty((len(frame.names), frame.rows if cross_fit else 0))
        origin = Origin(release=self.evidence.release if isinstance(self.evidence, Evidence) else None)

        def fit(i: int) -> FittedColumn:
            recipe = recipes[frame.names[i]]
            rows = frame.factorise(i, recipe.width, keep=False)
            own = tally(rows.codes, len(rows.names), target)
            smoothing = fit_smoothing(rows.names, own, target.base, recipe, None if target.binary else target)
            column = FittedColumn.of(rows.names, own, smoothing, recipe, own, origin)
            if folds is not None:
                rates, at = column.cross_fit(rows.codes, target, folds, level=self.smooth == "auto")
                self._scaled(rates, target.base).take(at, out=out[i], mode="clip")
            return column

        self._keep(dict(zip(frame.names, map_columns(fit, range(len(frame.names)), frame.rows), strict=True)), None)
        self._remember(frame.names, frame.names, frame)
        return out

    def _fit_dated(self, frame: Frame, y: Any, weights: Any, encode: bool) -> Floats:
        if weights is not None:
            raise InputError("sample_weight cannot be used with time_column. Leave one out.")
        self.clock_, encoded = self._read_clock(frame)
        recipes = self._recipes(encoded)
        # If the labels chose the type, a later one could change every earlier row.
        binary, widths = self.target_type != "continuous", {name: recipes[name].width for name in encoded}
        history, rows, order = History.read(frame, y, binary, self.clock_, widths)
        if not len(history.known):
            raise InputError("y has no label at all. Give loans whose outcome is known.")
        self._require_scale(history.binary)
        evidence = self.evidence if isinstance(self.evidence, DatedEvidence) else None
        self._keep_timeline(FittedTimeline(history, self.window_days, self.refresh, recipes, evidence))
        self._remember(frame.names, encoded, frame)
        out = np.empty((len(encoded), frame.rows if encode else 0))
        if encode:
            out[:, order] = self.encode_rows(rows)
        return out

    def _keep_timeline(self, timeline: FittedTimeline) -> None:
        last_release = max(timeline.evidence.by_day) if timeline.evidence and not timeline.window else -NEVER
        self._keep(timeline.tables(max(self.first_day_after(int(timeline.history.known[-1])), last_release)), timeline)

    def _keep(self, columns: Tables, timeline: Timeline | None) -> None:
        smoothing = next(iter(columns.values())).smoothing
        self.columns_, self.timeline_, self.base_rate_ = dict(columns), timeline, smoothing.base
        self.fallback_ = {name: float(self._scaled(np.array(c.smoothing.fallback))) for name, c in columns.items()}
        self.target_type_ = "binary" if smoothing.binary else "continuous"

    def _widths(self) -> list[int]:
        return [column.width for column in self.columns_.values()]

    @property
    def _initial(self) -> float:
        """On the output's scale, where the initial rate is the base rate."""
        default = INITIAL_RATE if self.target_type_ == "binary" else np.nan
        rate = default if self.initial_rate is None else self.initial_rate
        return 0 * rate if self.output == "log_odds" else rate

    def _recipes(self, names: list[str]) -> dict[str, Recipe]:
        evidence = self.evidence.latest if isinstance(self.evidence, DatedEvidence) else self.evidence
        widths, strength = self.widths or {}, None if self.smooth == "auto" else float(self.smooth)
        if evidence:
            evidence.check_fits(names, widths)
        recipes = {}
        for name in names:
            known = evidence.columns.get(name) if evidence else None
            width, neutral = (known.width, known.neutral) if known else (widths.get(name, 0), False)
            recipes[name] = Recipe(strength, self.min_count, width, neutral or self._is_neutral(name), known)
        return recipes

    def _rules(self) -> Rules:
        dated = self.time_column is not None
        return {
            "smooth": (self.smooth == "auto" or at_least(self.smooth, 0), "'auto' or a number from 0"),
            "min_count": (at_least(self.min_count, 0), "a number from 0"),
            "output": (self.output in ("rate", "log_odds"), "'rate' or 'log_odds'"),
            "target_type": (self.target_type in ("auto", "binary", "continuous"), "'auto', 'binary' or 'continuous'"),
            "cv": (
                at_least(self.cv, 2) and self.cv <= MOST_FOLDS
                if isinstance(self.cv, Integral)
                else hasattr(self.cv, "split") or isinstance(self.cv, Iterable),
                f"from 2 to {MOST_FOLDS} folds, or a splitter",
            ),
            "refresh": (self.refresh in ("daily", *MONTHS), "'daily', 'monthly', 'quarterly' or 'yearly'"),
            "evidence": (
                self.evidence is None or isinstance(self.evidence, DatedEvidence if dated else Evidence),
                f"None, or the `evidence` of a joint encoder {'with' if dated else 'without'} a time_column",
            ),
            **{
                name: (getattr(self, name) is None, "None without a time_column")
                for name in ("label_delay_days", "outcome_column", "window_days")
                if not dated
            },
        }

    def _check(self, frame: Frame, y: Any) -> None:
        super()._check(frame, y)
        if self.output == "log_odds" and self.smooth == 0:
            raise InputError("smooth=0 gives rates of 0 and 1, whose log odds are infinite. Use smooth above 0.")
        if self.evidence and self.target_type == "continuous":
            raise InputError("evidence is about a binary label. Leave it out for a continuous target.")

    def _require_scale(self, binary: bool) -> None:
        if self.output == "log_odds" and not binary:
            raise InputError("output='log_odds' needs a binary target. Use output='rate'.")

    def _scaled(self, rates: Floats, base: float | None = None) -> Floats:
        return log_odds_ratio(rates, base or self.base_rate_) if self.output == "log_odds" else rates

    def _rng(self) -> np.random.Generator:
        state = self.random_state
        return np.random.default_rng(state.randint(2**31) if isinstance(state, np.random.RandomState) else state)


def _target(frame: Frame, y: Any, kind: TargetType, weights: Any) -> Target:
    with about("y"):
        target = read_target(y, kind, weights)
    if len(target.values) != frame.rows:
        raise InputError(f"X has {frame.rows:,} rows but y has {len(target.values):,}. Give one target per row.")
    return target
