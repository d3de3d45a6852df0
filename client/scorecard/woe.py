"""Weight of evidence, local or joint, and its table."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from fedenc.client.encoders.column import FittedColumn
from fedenc.client.encoders.evidence import Evidence
from fedenc.client.encoders.similar import Likeness
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.common.arrays import Floats
from fedenc.common.errors import InputError
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.statistics.woe import information, one_left_out
from fedenc.common.tables.frames import stacked


class WOEEncoder(TargetEncoder):
    """Replace each category by ln(share of bads / share of goods), after smoothing. Higher is riskier.

    It is a `TargetEncoder` of log odds for a binary label, and takes the same settings. `smooth=0` gives the textbook
    figure, and a category of one class is then given half a loan of the other. With `evidence` the WOE is joint.

    Examples
    --------
    >>> X, y = [["a"]] * 4 + [["b"]] * 6, [1, 1, 1, 0, 1, 0, 0, 0, 0, 0]
    >>> WOEEncoder(smooth=0).fit(X, y).transform([["a"]]).round(4), np.log((3 / 4) / (1 / 6)).round(4)
    (array([[1.5041]]), np.float64(1.5041))
    """

    def __init__(
        self,
        *,
        smooth: Literal["auto"] | float = "auto",
        min_count: float = 0,
        cv: Any = 5,
        widths: Mapping[str, int] | None = None,
        missing_codes: Mapping[str, Sequence[Any]] | None = None,
        parents: Mapping[str, Any] | None = None,
        crosses: Mapping[str, Sequence[str]] | None = None,
        columns: Sequence[str] | None = None,
        similar: Mapping[str, Likeness] | None = None,
        evidence: Evidence | None = None,
        random_state: int | np.random.RandomState | None = 0,
        missing: Literal["category", "neutral"] | Sequence[str] = "category",
    ) -> None:
        self.smooth = smooth
        self.min_count = min_count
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

    output, target_type, refresh, stale_decay = "log_odds", "binary", "monthly", 1.0
    time_column = label_delay_days = outcome_column = window_days = initial_rate = date_format = None

    def __sklearn_tags__(self) -> Any:
        return for_binary_labels(super().__sklearn_tags__())

    def table(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> pd.DataFrame:
        return woe_table(self)


def woe_table(encoder: TargetEncoder) -> pd.DataFrame:
    """For any fitted encoder of a binary label, a stored release's too: each category's WOE and its part of the IV."""
    tables = {}
    for name, column in _binary_columns(encoder).items():
        table = {
            "category": column.names.to_pandas(),
            "rows": column.recorded.count,
            "bads": column.recorded.total,
            "goods": column.recorded.count - column.recorded.total,
            "woe": log_odds_ratio(column.lookup(column.names), column.smoothing.base),
            "iv": _information(column),
            "source": column.source_of(column.names),
        }
        tables[name] = pd.DataFrame(table).query("rows > 0").sort_values(["woe", "category"], ascending=[False, True])
    return stacked(tables)


def information_value(encoder: TargetEncoder) -> "pd.Series[float]":
    """Each column's IV, out of fold: every loan counts with the WOE that its category has without it.

    So a column of noise has about 0, however many categories it has.
    """
    columns = _binary_columns(encoder).items()
    return pd.Series({name: max(float(_information(column).sum()), 0.0) for name, column in columns}, name="iv")


def for_binary_labels(tags: Any) -> Any:
    from sklearn.utils import ClassifierTags

    tags.classifier_tags = ClassifierTags(multi_class=False)
    return tags


def _information(column: FittedColumn) -> Floats:
    seen = (log_odds_ratio(column.encode(own), column.smoothing.base) for own in one_left_out(column.own))
    return information(column.own, *seen)


def _binary_columns(encoder: TargetEncoder) -> Mapping[str, FittedColumn]:
    if getattr(encoder, "target_type_", None) != "binary":
        raise InputError("WOE needs a TargetEncoder that is fitted to a binary label. Fit one first.")
    if not encoder.columns_ or any(
        c.smoothing.strength == 0 and not c.smoothing.finite for c in encoder.columns_.values()
    ):
        raise InputError("smooth=0 gives rates of 0 and 1, whose WOE is infinite. Use WOEEncoder(smooth=0).")
    return encoder.columns_
