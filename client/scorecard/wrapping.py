"""What the transformers that work on a `TargetEncoder`'s values do alike."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.encoders.transformer import Rules, Transformer, target_for
from fedenc.client.scorecard.woe import for_binary_labels
from fedenc.common.arrays import Floats
from fedenc.common.statistics.tally import Target
from fedenc.common.tables.frames import Frame


class OnEncodings(Transformer):
    """A subclass learns from out-of-fold log odds ratios, in `fit` too."""

    encoder: TargetEncoder | None

    def __sklearn_tags__(self) -> Any:
        return for_binary_labels(super().__sklearn_tags__())

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        self._fit(Frame.of(X), y, groups)
        return self

    def fit_transform(self, X: Any, y: Any, groups: Any = None) -> Any:
        values = self._fit(frame := Frame.of(X), y, groups)
        return self._result(*self._select(frame), self._convert(values))

    def transform(self, X: Any) -> Any:
        frame, at = self._select(X)
        return self._result(frame, at, self._convert(self.encoder_.encode(frame)))

    def coverage(self, X: Any) -> pd.DataFrame:
        return self.encoder_.coverage(X)

    def _learn(self, values: Floats, label: Target, grouped: bool) -> None:
        raise NotImplementedError

    def _convert(self, values: Floats) -> Floats:
        raise NotImplementedError

    def _fit(self, frame: Frame, y: Any, groups: Any) -> Floats:
        self._check(frame, y)
        label = target_for(frame, y, "binary")
        self.encoder_: TargetEncoder = TargetEncoder() if self.encoder is None else clone(self.encoder)
        if "output" in self.encoder_.get_params():
            self.encoder_.set_params(output="log_odds")
        # Dated rows that no label precedes say nothing.
        values: Floats = np.nan_to_num(self.encoder_.fit_encode(frame, label.values, groups), copy=False)
        self._remember(frame.names, list(self.encoder_.columns_), frame, self.encoder_.lineages)
        self._learn(values, label, groups is not None)
        return values

    def _rules(self) -> Rules:
        binary = isinstance(self.encoder, TargetEncoder) and self.encoder.target_type in ("auto", "binary")
        return {"encoder": (self.encoder is None or binary, "None, or a TargetEncoder of a binary label, dated or not")}
