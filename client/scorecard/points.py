"""The scorecard: bins, a logistic regression on their WOE, and points."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.encoders.transformer import at_least, target_for
from fedenc.client.scorecard.bins import BinnedWOEEncoder, Bins
from fedenc.common.arrays import Floats
from fedenc.common.errors import InputError
from fedenc.common.tables.frames import Frame, stacked
from fedenc.common.tables.targets import read_amounts


class Scorecard(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Points for each bin of each column, whose sum is a loan's score. More points are safer.

    Parameters
    ----------
    encoder : TargetEncoder, optional
        For the categorical columns, whose encodings are clustered into bins. It can be a joint one.
    numeric : list of str, optional
        The columns that are amounts. Each is cut at quantiles, and has a bin for missing values.
    bins, numeric_bins : int, default=3, 5
    min_iv : float, default=0.02
        A column whose bins have less is left out, and so is one whose coefficient has the wrong sign.
    points, odds, doubling : float, default=600, 50, 20
        A score of `points` means `odds` good loans to one bad, and `doubling` more points doubles those odds.
    """

    def __init__(
        self,
        encoder: TargetEncoder | None = None,
        *,
        numeric: Sequence[str] | None = None,
        bins: int = 3,
        numeric_bins: int = 5,
        min_iv: float = 0.02,
        points: float = 600,
        odds: float = 50,
        doubling: float = 20,
    ) -> None:
        self.encoder = encoder
        self.numeric = numeric
        self.bins = bins
        self.numeric_bins = numeric_bins
        self.min_iv = min_iv
        self.points = points
        self.odds = odds
        self.doubling = doubling

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        for name, least in {"numeric_bins": 2, "min_iv": 0, "points": 0, "odds": 1e-9, "doubling": 1e-9}.items():
            if not at_least(getattr(self, name), least) or self.numeric_bins > 50:
                raise InputError(f"{name} is {getattr(self, name)!r}. It must be from {least}, and bins at most 50.")
        frame = Frame.of(X)
        label, self._categorical = target_for(frame, y, "binary"), [n for n in frame.names if n not in self._numeric]
        self.binned_ = BinnedWOEEncoder(self.encoder, bins=self.bins).set_output(transform="default")
        woe = list(np.asarray(self.binned_.fit_transform(self._categories(frame), label.values, groups)).T)
        self.bins_ = dict(self.binned_.bins_)
        for name, amounts in zip(self._numeric, read_amounts(frame, self._numeric), strict=True):
            self.bins_[name] = bins = Bins.of(_quantile_edges(amounts, int(self.numeric_bins)), amounts, label)
            woe.append(bins.woe[bins.place(amounts)])
        self.iv_ = pd.Series({name: bins.table()["iv"].sum() for name, bins in self.bins_.items()}, name="iv")
        self.coefficients_, self.intercept_ = _regress(
            pd.DataFrame(dict(zip(self.bins_, woe, strict=True)))[self.iv_.index[self.iv_ >= self.min_iv]], label.values
        )
        self.n_features_in_ = len(frame.names)
        self.classes_ = np.array([0, 1])
        return self

    def table(self) -> pd.DataFrame:
        """Each bin's range, loans, WOE and points. `binned_.members()` lists the categories in each bin."""
        check_is_fitted(self)
        tables = {name: self.bins_[name].table() for name in self.coefficients_.index}
        table = stacked({name: t if name in self._numeric else t[:-1] for name, t in tables.items()})
        return table.assign(points=self._points(table["woe"], self.coefficients_[table["column"]].to_numpy()))

    def points_by_column(self, X: Any) -> pd.DataFrame:
        """What each column adds to each loan's score: the lowest are the reasons for a decline."""
        points: pd.DataFrame = self._points(self._woe(X), self.coefficients_)
        return points.set_axis(X.index) if isinstance(X, pd.DataFrame) else points

    def total_points(self, X: Any) -> Floats:
        return self.points_by_column(X).to_numpy().sum(axis=1)  # type: ignore[no-any-return]

    def decision_function(self, X: Any) -> Floats:
        return np.asarray(self._woe(X) @ self.coefficients_ + self.intercept_)

    def predict_proba(self, X: Any) -> Floats:
        bad = expit(self.decision_function(X))
        return np.column_stack([1 - bad, bad])

    def predict(self, X: Any) -> Any:
        return (self.decision_function(X) > 0).astype(np.int64)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, as for any scikit-learn classifier. The credit score is `total_points`."""
        return float(super().score(X, target_for(Frame.of(X), y, "binary").values, sample_weight))

    @property
    def _numeric(self) -> list[str]:
        return [self.numeric] if isinstance(self.numeric, str) else [] if self.numeric is None else list(self.numeric)

    def _categories(self, frame: Frame) -> Frame:
        if not self._categorical:
            raise InputError("every column is numeric. Give at least one of categories.")
        return frame.only(self._categorical)

    def _woe(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        frame = Frame.of(X)
        woe = list(np.asarray(self.binned_.transform(self._categories(frame))).T)
        for name, amounts in zip(self._numeric, read_amounts(frame, self._numeric), strict=True):
            woe.append(self.bins_[name].woe[self.bins_[name].place(amounts)])
        return pd.DataFrame(dict(zip(self.bins_, woe, strict=True)))[self.coefficients_.index]

    def _points(self, woe: Any, coefficients: Any) -> Any:
        per_unit = self.doubling / np.log(2)
        neutral = self.points - per_unit * (np.log(self.odds) + self.intercept_)
        return neutral / len(self.coefficients_) - per_unit * coefficients * woe


def _quantile_edges(amounts: Floats, bins: int) -> Floats:
    given = amounts[~np.isnan(amounts)]
    if len(distinct := np.unique(given)) <= bins:
        return distinct[1:]
    edges: Floats = np.unique(np.quantile(given, np.arange(1, bins) / bins, method="higher"))
    return np.unique(np.maximum(edges, distinct[1]))


def _regress(woe: pd.DataFrame, labels: Floats) -> tuple["pd.Series[float]", float]:
    """Without the columns that would give a riskier bin more points."""
    while woe.shape[1] and np.ptp(labels):
        model = LogisticRegression(max_iter=1000).fit(woe.to_numpy(), labels)
        coefficients = pd.Series(model.coef_[0], woe.columns, name="coefficient")
        if coefficients.min() > 0:
            return coefficients, float(model.intercept_[0])
        woe = woe.drop(columns=coefficients.idxmin())
    raise InputError("no column tells bad loans from good ones. Add columns or loans, or lower min_iv.")
