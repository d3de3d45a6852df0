"""Scaling encodings for tree models."""

from typing import Any

import numpy as np
from scipy.special import boxcox1p, inv_boxcox1p
from sklearn.preprocessing import MinMaxScaler

from fedenc.client.encoders.transformer import at_least
from fedenc.common.errors import InputError


class TreeScaler(MinMaxScaler):  # type: ignore[misc]
    """scikit-learn's min-max scaling to [0, 10], and then Box-Cox of one more than that, which is always positive.

    A value beyond the fitted range is put at its end, and NaN stays NaN.

    Examples
    --------
    >>> TreeScaler().fit([[0.02], [0.12]]).transform([[0.0], [0.07], [0.5]]).ravel().round(3)
    array([0.   , 2.373, 3.51 ])
    """

    feature_range, copy, clip = (0, 10), True, True

    def __init__(self, *, power: float = 0.3) -> None:
        self.power = power

    def fit(self, X: Any, y: Any = None) -> Any:
        if not at_least(self.power, -10):
            raise InputError(f"power is {self.power!r}. It must be a number, such as 0.3.")
        return super().fit(X, y)

    def transform(self, X: Any) -> Any:
        scaled = np.asarray(super().transform(X))
        return boxcox1p(scaled, self.power).astype(scaled.dtype, copy=False)

    def inverse_transform(self, X: Any) -> Any:
        return super().inverse_transform(inv_boxcox1p(np.asarray(X), self.power))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags
