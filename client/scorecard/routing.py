"""Choosing each column's encoding by its information value."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.encoders.transformer import Rules, at_least
from fedenc.client.scorecard.woe import information_value
from fedenc.client.scorecard.wrapping import OnEncodings
from fedenc.common.arrays import Floats
from fedenc.common.statistics.metrics import row_by_row
from fedenc.common.statistics.tally import Target
from fedenc.common.statistics.woe import information

DROP_BELOW, TARGET_ABOVE = 0.1, 0.3


class RoutedEncoder(OnEncodings):
    """Drop the columns with a low out-of-fold IV, give the middle ones their WOE, and the rest their default rate.

    Parameters
    ----------
    encoder : TargetEncoder, optional
        It is cloned and fitted. Give a joint one, or one with parents.
    drop_below : float, default=0.1
    target_above : float, default=0.3

    Attributes
    ----------
    routes_ : DataFrame
        Each column's `iv`, and its `route`: "drop", "woe" or "target".
    """

    def __init__(
        self,
        encoder: TargetEncoder | None = None,
        *,
        drop_below: float = DROP_BELOW,
        target_above: float = TARGET_ABOVE,
    ) -> None:
        self.encoder = encoder
        self.drop_below = drop_below
        self.target_above = target_above

    def _learn(self, values: Floats, label: Target, grouped: bool) -> None:
        iv = information_value(self.encoder_)
        if grouped or self.encoder_.timeline_:
            # Leaving one loan out would leave in its borrower's others, or later ones.
            iv = pd.Series([information(row_by_row(label.values), woe, woe).sum() for woe in values], iv.index).clip(0)
        routes = [route_for(value, self.drop_below, self.target_above) for value in iv]
        self.routes_ = pd.DataFrame({"iv": iv, "route": routes})

    def _convert(self, values: Floats) -> Floats:
        routes = self.routes_["route"].to_numpy()
        kept: Floats = values[routes != "drop"]
        for i in np.flatnonzero(routes[routes != "drop"] == "target"):
            expit(kept[i] + logit(self.encoder_.base_rate_), out=kept[i])
        return kept

    def _outputs(self) -> list[tuple[str, str]]:
        return [(name, "") for name in self.routes_.index[self.routes_["route"] != "drop"]]

    def _rules(self) -> Rules:
        return {
            **super()._rules(),
            "drop_below": (sound := at_least(self.drop_below, 0), "a number from 0"),
            "target_above": (at_least(self.target_above, self.drop_below if sound else 0), "at least drop_below"),
        }


def route_for(iv: float, drop_below: float = DROP_BELOW, target_above: float = TARGET_ABOVE) -> str:
    return "drop" if iv < drop_below else "woe" if iv <= target_above else "target"
