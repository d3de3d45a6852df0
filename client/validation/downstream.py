"""The models that encodings are judged by: logistic regression and gradient boosting, with the numeric columns."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import ThreadpoolController

from fedenc.client.encoders.target_encoder import Scale, TargetEncoder
from fedenc.common.arrays import Flags, Floats, Ints
from fedenc.common.errors import InputError
from fedenc.common.tables.frames import Frame

_POOLS = ThreadpoolController()
FEWEST_OF_A_CLASS = 5
SETTINGS: dict[str, dict[str, Any]] = {
    "logistic regression": {"C": 1.0, "max_iter": 500},
    "gradient boosting": {"max_iter": 100, "learning_rate": 0.05, "max_depth": 3, "min_samples_leaf": 40},
}


@dataclass(frozen=True)
class Sample:
    table: Frame
    amounts: Floats
    """A row for each numeric column."""
    labels: Floats
    """NaN where the outcome is open."""

    @classmethod
    def of(cls, table: Frame, amounts: list[Floats], labels: Floats) -> "Sample":
        return cls(table, np.array(amounts).reshape(len(amounts), table.rows), labels)

    def take(self, rows: Ints) -> "Sample":
        return Sample(self.table.take(rows), self.amounts[:, rows], self.labels[rows])

    @property
    def has_both_classes(self) -> bool:
        return min((self.labels == 1).sum(), (self.labels == 0).sum()) >= FEWEST_OF_A_CLASS  # type: ignore[no-any-return]

    def require_both_classes(self, which: str) -> None:
        if not self.has_both_classes:
            raise InputError(
                f"{which} are {int((self.labels == 1).sum()):,} bad and {int((self.labels == 0).sum()):,} good, and "
                f"it takes {FEWEST_OF_A_CLASS} of each. Give more loans whose outcome is known, or use another release."
            )

    def counts(self) -> dict[str, int]:
        return {"rows": len(self.labels), "defaults": int(np.nansum(self.labels))}


@dataclass(frozen=True)
class Downstream:
    encoder: TargetEncoder
    models: dict[str, Any]
    varying: Flags

    @classmethod
    def fit(
        cls,
        encoder: TargetEncoder,
        training: Sample,
        scale: Scale = "log_odds",
        only: Collection[str] = SETTINGS,
        weights: Floats | None = None,
    ) -> "Downstream":
        """On cross-fitted encodings, so that no row's own label is in its features."""
        encoder = clone(encoder).set_params(output=scale)
        encoded = encoder.fit_encode(training.table, training.labels, weights=weights)
        varying = np.array([len(np.unique(row[~np.isnan(row)])) > 0 for row in training.amounts], bool)
        features = np.vstack([encoded, training.amounts[varying]]).T
        # Amounts have long tails, which `arcsinh` draws in. A riskier encoding never lowers a tree's prediction.
        linear = (FunctionTransformer(np.arcsinh), SimpleImputer(add_indicator=True), StandardScaler())
        rising = [1] * len(encoded) + [0] * int(varying.sum())
        logistic, boosting = SETTINGS.values()
        models = (
            make_pipeline(*linear, LogisticRegression(**logistic)),
            HistGradientBoostingClassifier(**boosting, monotonic_cst=rising, early_stopping=False, random_state=0),
        )
        with _one_thread():
            fitted = {n: m.fit(features, training.labels) for n, m in zip(SETTINGS, models, strict=True) if n in only}
        return cls(encoder, fitted, varying)

    def predict(self, sample: Sample, encoder: TargetEncoder | None = None) -> dict[str, Floats]:
        """Each model's default probabilities, from its own encoder or from another on the same scale."""
        features = np.vstack([(encoder or self.encoder).encode(sample.table), sample.amounts[self.varying]]).T
        with _one_thread():
            return {name: model.predict_proba(features)[:, 1] for name, model in self.models.items()}


def _one_thread() -> Any:
    # OpenMP's threads spin while they wait, which on a busy machine makes small fits a hundred times slower.
    return _POOLS.limit(limits=1)
