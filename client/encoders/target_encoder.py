"""The scikit-learn transformer for local and joint target encoding."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from fedenc.client.encoders.arithmetic import explain_rows
from fedenc.client.encoders.column import FittedColumn, Origin
from fedenc.client.encoders.dated import INITIAL_RATE, Encoder
from fedenc.client.encoders.evidence import DatedEvidence, Evidence
from fedenc.client.encoders.explanation import Explanation
from fedenc.client.encoders.fitting import Recipe
from fedenc.client.encoders.folds import Folds, assign_folds, folds_rule, generator
from fedenc.client.encoders.history import Clock, History, Rows
from fedenc.client.encoders.multiclass import one_against_rest
from fedenc.client.encoders.recipes import recipes_for
from fedenc.client.encoders.similar import Likeness, check_likeness
from fedenc.client.encoders.table import binary_limits, column_table, continuous_limits
from fedenc.client.encoders.timeline import (
    FittedTimeline,
    Output,
    StoredTimeline,
    Tables,
    Timeline,
    cells_in_force,
    encode_rows,
    in_force,
)
from fedenc.client.encoders.transformer import Rules, at_least, target_for
from fedenc.common.arrays import Floats, map_columns
from fedenc.common.errors import InputError
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.statistics.periods import MONTHS, NEVER, next_start
from fedenc.common.statistics.tally import tally
from fedenc.common.tables.frames import Frame, stacked
from fedenc.common.tables.lineage import Lineage, inputs_of
from fedenc.common.tables.targets import TargetType

_FEW_ROWS = 100

Scale = Literal["rate", "log_odds"]


class TargetEncoder(Encoder):
    """Replace each category by its smoothed default rate, or by its smoothed mean of a continuous target.

    Missing values are one category, encoded like any other. A category that neither this bank nor
    `evidence` has seen takes after `similar` ones, or else its `parents`, or else gets the column's prior,
    `fallback_`. `coverage` counts such rows, and `sources` says what each value came from. A data frame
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
    target_type : {"auto", "binary", "continuous", "multiclass"}, default="auto"
        "auto" means binary if the target holds only 0 and 1, true and false, or yes and no. With
        `time_column` it always means binary. "multiclass" gives a column `NAME_CLASS` for each class.
    cv : int or splitter, default=5
        The number of random folds in `fit_transform`, or a splitter that holds out each row once.
    widths : dict, optional
        Column names to code widths, to restore leading zeros that a spreadsheet dropped.
    missing_codes : dict, optional
        Column names to the values that stand for a missing one, such as `{"naics": [0, 999999]}`.
    parents : dict, optional
        For a column, what its categories are smoothed toward, the nearest first: prefix lengths such as
        `[4, 3, 2]`, another column's name, `{"pattern": regex}` or `{"table": {child: parent}}`.
    crosses : dict, optional
        New columns, each the combinations of some of X's, and smoothed toward the first of them.
    columns : list of str, optional
        Those to encode. Without it, all of X's and the crosses.
    similar : dict, optional
        For a column, "names" to find an unseen category's neighbours by spelling, or their distances as
        `{category: {neighbour: distance}}`.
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
    stale_decay : float, default=1
        For a category with no loans, the share of its distance from the base rate that is left after each day
        since the table's last label.

    Attributes
    ----------
    base_rate_ : float
        The mean target. If a binary target has one class only, half a row of each is added.
    fallback_ : dict
        Per column, the encoding of an unseen category: the fitted rate of a typical category, or the base
        rate if `smooth` is a number and there is no evidence.
    columns_ : dict
        Per column, its categories, tallies and smoothing.
    target_type_ : {"binary", "continuous", "multiclass"}
    by_class_ : dict
        For a multiclass target, each class's binary encoder, which has the attributes above, `table` and `explain`.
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

    by_class_: dict[str, "TargetEncoder"]

    def __init__(
        self,
        *,
        smooth: Literal["auto"] | float = "auto",
        min_count: float = 0,
        output: Scale = "rate",
        target_type: TargetType = "auto",
        cv: Any = 5,
        widths: Mapping[str, int] | None = None,
        missing_codes: Mapping[str, Sequence[Any]] | None = None,
        parents: Mapping[str, Any] | None = None,
        crosses: Mapping[str, Sequence[str]] | None = None,
        columns: Sequence[str] | None = None,
        similar: Mapping[str, Likeness] | None = None,
        evidence: Evidence | DatedEvidence | None = None,
        random_state: int | np.random.RandomState | None = 0,
        missing: Literal["category", "neutral"] | Sequence[str] = "category",
        time_column: str | int | None = None,
        label_delay_days: int | None = None,
        outcome_column: str | int | None = None,
        window_days: int | None = None,
        refresh: Literal["daily", "monthly", "quarterly", "yearly"] = "monthly",
        stale_decay: float = 1.0,
        initial_rate: float | None = None,
        date_format: str | None = None,
    ) -> None:
        self.smooth = smooth
        self.min_count = min_count
        self.output = output
        self.target_type = target_type
        self.cv = cv
        self.widths = widths
        self.missing_codes = missing_codes
        self.parents = parents
        self.crosses = crosses
        self.columns = columns
        self.similar = similar
        self.evidence = evidence
        self.random_state = random_state
        self.missing = missing
        self.time_column = time_column
        self.label_delay_days = label_delay_days
        self.outcome_column = outcome_column
        self.window_days = window_days
        self.refresh = refresh
        self.stale_decay = stale_decay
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
            more, _, _ = History.read(
                frame.derived(self._joined), y, timeline.history.binary, self.clock_, timeline.history.widths
            )
            self._keep_timeline(timeline.extended(more))
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """Fit, and encode each row from the other folds' rows, so that its own label stays out.

        Rows with the same value in `groups`, such as a borrower's loans, share a fold.
        """
        frame, out = self._fit(Frame.of(X), y, sample_weight, groups, cross_fit=True)
        return self._result(frame, frame.locate(self._encoded), out)

    def transform(self, X: Any) -> Any:
        """Encode new rows."""
        frame, at = self._select(X)
        return self._result(frame, at, self._encode(frame, at))

    @property
    def inputs(self) -> list[str]:
        """The columns that `transform` reads."""
        lineages = (self._classes[0] if self._classes else self).lineages
        return [*inputs_of(lineages), *([self.clock_.time_column] if self.time_column is not None else [])]

    def fit_encode(self, frame: Frame, y: Any, groups: Any = None, weights: Any = None) -> Floats:
        """`fit_transform` as a row of numbers for each column, for transformers that build on this one."""
        return self._fit(frame, y, weights, groups, cross_fit=True)[1]

    def encode(self, frame: Frame) -> Floats:
        """`transform`, likewise."""
        return self._encode(*self._select(frame))

    def sources(self, X: Any) -> Any:
        """In the shape of `X`, what each value comes from, such as `own`, `joint`, `parent 2` or `prior`."""
        if self._classes:
            return self._classes[0].sources(X)
        (frame, at), rows = self._select(X), self.read_rows(X)
        found = np.full(rows.codes.shape, "initial", object)
        for i, positions, column, names, back in cells_in_force(self._timeline, rows, self._encoded):
            found[i, positions] = column.source_of(names)[back]
        return frame.like(found, at)

    def explain(self, X: Any) -> list[dict[str, Explanation]]:
        """For each row, how each value that `transform` gives it came about."""
        return self.explain_rows(self.read_rows(X), self._encoded)

    def explain_rows(self, rows: Rows, columns: Sequence[str]) -> list[dict[str, Explanation]]:
        wanted = {name: i for i, name in enumerate(self._encoded) if name in columns}
        return explain_rows(rows, wanted, in_force(self._timeline, rows.days), self._output, bool(self.timeline_))

    def encode_rows(self, rows: Rows) -> Floats:
        return encode_rows(self._timeline, rows, self._encoded, self._output)

    def first_day_after(self, known: int) -> int:
        return next_start(known, self.refresh)

    def table(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> pd.DataFrame:
        """Each fitted category's value, bootstrap interval, rows and defaults.

        A binary target needs no arguments. A continuous one is resampled, and a fitted encoder keeps no
        rows, so pass the ones that it was fitted on.
        """
        self._require_one_target()
        if self.target_type_ == "binary":
            limits = [binary_limits(column) for column in self.columns_.values()]
        elif self.timeline_:
            raise InputError("a dated continuous target has no table of intervals. Use explain, or fit without dates.")
        elif X is None or y is None:
            raise InputError("a continuous target's intervals come from resampling its rows. Call table(X, y).")
        else:
            frame, at = self._select(X)
            target = target_for(frame, y, "continuous", sample_weight)
            jobs = zip(self.columns_.values(), at, generator(self.random_state).spawn(len(at)), strict=True)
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
        if self._classes:
            return self._classes[0].coverage(X)
        frame, at = self._select(X)
        counts = {}
        for position, (name, column) in zip(at, self.columns_.items(), strict=True):
            rows = frame.factorise(position, column.width, keep=isinstance(X, Frame))
            times = np.bincount(rows.codes, minlength=len(rows.names))
            own, others = column.sources(rows.names)
            counts[name] = [frame.rows, times[own].sum(), times[others].sum(), times[~own & ~others].sum()]
        return pd.DataFrame.from_dict(counts, orient="index", columns=["rows", "own", "others", "unseen"])

    def with_columns(self, columns: Tables) -> Self:
        """Take columns that are fitted already, such as a stored release's."""
        check_likeness(self.similar, list(columns))
        similar = self.similar or {}
        self._keep({n: replace(c, recipe=replace(c.recipe, similar=similar.get(n))) for n, c in columns.items()}, None)
        self._remember(inputs_of(self.lineages), list(columns), None, self.lineages)
        return self

    def with_timeline(self, timeline: StoredTimeline) -> Self:
        """Take the tables that were in force at different times. The latest names the columns."""
        self._keep(timeline.tables(max(timeline.by_day)), timeline)
        self.clock_ = Clock(str(self.time_column), date_format=self.date_format)
        self._remember([*inputs_of(self.lineages), self.clock_.time_column], list(self.columns_), None, self.lineages)
        return self

    def _encode(self, frame: Frame, at: list[int]) -> Floats:
        if self._classes:
            map_columns(lambda i: frame.factorise(at[i], self._width(self._encoded[i])), range(len(at)), frame.rows)
            return _interleaved([one._encode(frame, at) for one in self._classes])
        columns = list(self.columns_.values())
        if self.timeline_:
            rows = self.read_rows(frame)
            if isinstance(self.timeline_, FittedTimeline):
                self._warn_if_stale(self.timeline_.history, self.timeline_.as_of(rows.days))
            return self.encode_rows(rows)
        if frame.rows <= _FEW_ROWS and not self._joined:
            return self._scaled(
                np.array([c.lookup_few(cells) for c, cells in zip(columns, frame.cells(at), strict=True)])
            )
        out = np.empty((len(at), frame.rows))
        self._each(
            frame,
            at,
            lambda i, rows: self._scaled(columns[i].lookup(rows.names)).take(rows.codes, None, out[i], "clip"),
        )
        return out

    def _fit(self, frame: Frame, y: Any, weights: Any, groups: Any, cross_fit: bool) -> tuple[Frame, Floats]:
        """The frame with its joined columns and, if they are to be encoded, its values."""
        given = frame.derived({})
        self._check(given, y)
        if self.time_column is not None:
            return self._fit_dated(given, y, weights, cross_fit)
        recipes = recipes_for(self, given, given.names)
        lineages = {name: recipe.lineage for name, recipe in recipes.items()}
        frame = given.derived(lineages)
        fit = self._fit_classes if self.target_type == "multiclass" else self._fit_columns
        out = fit(frame, recipes, y, weights, groups, cross_fit)
        self._remember(given.names, list(recipes), given, lineages)
        return frame, out

    def _fit_classes(
        self, frame: Frame, recipes: dict[str, Recipe], y: Any, weights: Any, groups: Any, cross_fit: bool
    ) -> Floats:
        labels, widths = one_against_rest(frame, y), [recipe.lineage.width for recipe in recipes.values()]
        map_columns(
            lambda job: frame.factorise(*job), zip(frame.locate(list(recipes)), widths, strict=True), frame.rows
        )
        classes = np.array(list(labels.values())).argmax(axis=0)
        folds = assign_folds(self.cv, classes, groups, generator(self.random_state)) if cross_fit else None
        shared = {"target_type": "binary", "cv": 2 if folds is None else Folds(folds)}
        by_class = {name: clone(self).set_params(**shared) for name in labels}
        fitted = [by_class[name]._fit(frame, rows, weights, None, cross_fit)[1] for name, rows in labels.items()]
        self.by_class_ = {n: e.set_params(cv=self.cv) for n, e in by_class.items()}
        self.classes_, self.target_type_ = np.array(list(labels), object), "multiclass"
        return _interleaved(fitted)

    def _fit_columns(
        self, frame: Frame, recipes: dict[str, Recipe], y: Any, weights: Any, groups: Any, cross_fit: bool
    ) -> Floats:
        target = target_for(frame, y, "binary" if self.evidence else self.target_type, weights)
        self._require_scale(target.binary)
        folds = assign_folds(self.cv, target.values, groups, generator(self.random_state)) if cross_fit else None
        names, positions = list(recipes), frame.locate(list(recipes))
        out = np.empty((len(names), frame.rows if cross_fit else 0))
        origin = Origin(release=self.evidence.release if isinstance(self.evidence, Evidence) else None)

        def fit(i: int) -> FittedColumn:
            recipe = recipes[names[i]]
            rows = frame.factorise(positions[i], recipe.lineage.width, keep=False)
            own = tally(rows.codes, len(rows.names), target)
            column = FittedColumn.fit(rows.names, own, target.base, recipe, None if target.binary else target)
            if folds is not None:
                rates, at = column.cross_fit(rows.codes, target, folds, level=self.smooth == "auto")
                self._scaled(rates, target.base).take(at, out=out[i], mode="clip")
            return replace(column, origin=origin)

        self._keep(dict(zip(names, map_columns(fit, range(len(names)), frame.rows), strict=True)), None)
        return out

    def _fit_dated(self, given: Frame, y: Any, weights: Any, encode: bool) -> tuple[Frame, Floats]:
        if weights is not None:
            raise InputError("sample_weight cannot be used with time_column. Leave one out.")
        self.clock_, undated = self._read_clock(given)
        recipes = recipes_for(self, given, undated)
        lineages = {name: recipe.lineage for name, recipe in recipes.items()}
        frame, widths = given.derived(lineages), {name: lineage.width for name, lineage in lineages.items()}
        # If the labels chose the type, a later one could change every earlier row.
        history, rows, order = History.read(frame, y, self.target_type != "continuous", self.clock_, widths)
        if not len(history.known):
            raise InputError("y has no label at all. Give loans whose outcome is known.")
        self._require_scale(history.binary)
        evidence = self.evidence if isinstance(self.evidence, DatedEvidence) else None
        self._keep_timeline(FittedTimeline(history, self.window_days, self.refresh, recipes, evidence))
        self._remember(given.names, list(recipes), given, lineages)
        out = np.empty((len(recipes), frame.rows if encode else 0))
        if encode:
            out[:, order] = self.encode_rows(rows)
        return frame, out

    def _keep_timeline(self, timeline: FittedTimeline) -> None:
        last_release = max(timeline.evidence.by_day) if timeline.evidence and not timeline.window else -NEVER
        self._keep(timeline.tables(max(self.first_day_after(int(timeline.history.known[-1])), last_release)), timeline)

    def _keep(self, columns: Tables, timeline: Timeline | None) -> None:
        smoothing = next(iter(columns.values())).smoothing
        self.columns_, self.timeline_, self.base_rate_ = dict(columns), timeline, smoothing.base
        self.fallback_ = {name: float(self._scaled(np.array(c.smoothing.fallback))) for name, c in columns.items()}
        self.target_type_ = "binary" if smoothing.binary else "continuous"

    def _width(self, column: str) -> int:
        return (self._classes[0] if self._classes else self).columns_[column].width

    def _naming_columns(self) -> Mapping[str, Any]:
        return {**super()._naming_columns(), "missing_codes": self.missing_codes}

    def _outputs(self) -> list[tuple[str, str]]:
        suffixes = [f"_{name}" for name in self.classes_] if self._classes else [""]
        return [(name, suffix) for name in self._encoded for suffix in suffixes]

    @property
    def _classes(self) -> list["TargetEncoder"]:
        return list(self.by_class_.values()) if getattr(self, "target_type_", None) == "multiclass" else []

    @property
    def lineages(self) -> dict[str, Lineage]:
        return {name: column.recipe.lineage for name, column in self.columns_.items()}

    @property
    def _timeline(self) -> Timeline:
        self._require_one_target()
        return self.timeline_ or StoredTimeline({0: self.columns_})

    @property
    def _output(self) -> Output:
        default = INITIAL_RATE if self.target_type_ == "binary" else np.nan
        rate, log_odds = default if self.initial_rate is None else self.initial_rate, self.output == "log_odds"
        # The initial rate is the base rate, so its log odds ratio is 0.
        return Output(log_odds, 0 * rate if log_odds else rate, self.stale_decay)

    def _rules(self) -> Rules:
        dated = self.time_column is not None
        return {
            **super()._rules(),
            "smooth": (self.smooth == "auto" or at_least(self.smooth, 0), "'auto' or a number from 0"),
            "min_count": (at_least(self.min_count, 0), "a number from 0"),
            "output": (self.output in ("rate", "log_odds"), "'rate' or 'log_odds'"),
            "target_type": (
                self.target_type in ("auto", "binary", "continuous")
                or (self.target_type == "multiclass" and not dated),
                "'auto', 'binary', 'continuous' or, without a time_column, 'multiclass'",
            ),
            "cv": folds_rule(self.cv),
            "columns": (
                self.columns is None or (isinstance(self.columns, list | tuple) and len(self.columns) > 0),
                "None, or a list of names",
            ),
            "stale_decay": (at_least(self.stale_decay, 0) and self.stale_decay <= 1, "from 0 to 1"),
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
        if self.evidence and self.target_type in ("continuous", "multiclass"):
            raise InputError(f"evidence is about a binary label. Leave it out for a {self.target_type} target.")

    def _require_one_target(self) -> None:
        self._require_fitted()
        if self._classes:
            raise InputError(f"each class has its own encoder. Ask one, such as by_class_[{self.classes_[0]!r}].")

    def _require_scale(self, binary: bool) -> None:
        if self.output == "log_odds" and not binary:
            raise InputError("output='log_odds' needs a binary target. Use output='rate'.")

    def _scaled(self, rates: Floats, base: float | None = None) -> Floats:
        return log_odds_ratio(rates, base or self.base_rate_) if self.output == "log_odds" else rates


def _interleaved(by_class: list[Floats]) -> Floats:
    """Each column's classes side by side."""
    return np.stack(by_class, axis=1).reshape(len(by_class) * len(by_class[0]), -1)
