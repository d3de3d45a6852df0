"""Choosing the triple constraint's window, beta and gamma on the validation's windows."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fedenc.client.encoders.credit_encoder import CreditTargetEncoder
from fedenc.client.validation.over_time import Limits, Trial, judge, score_windows, trial_of, window_starts
from fedenc.common.errors import InputError

WINDOW_DAYS, BETAS, GAMMAS = (90, 180, 360), (0.92, 0.95, 0.98), (0.1, 0.15, 0.2, 0.25)


def tune_over_time(
    encoder: CreditTargetEncoder,
    X: Any,
    y: Any,
    window_days: Sequence[int | None] = WINDOW_DAYS,
    beta: Sequence[float] = BETAS,
    gamma: Sequence[float] = GAMMAS,
    **limits: Any,
) -> pd.DataFrame:
    """Every combination with its `log_loss`, `auc`, `largest_gap` and whether it `passed`, the lowest loss first.

    The best is chosen on these windows, so its figures flatter it a little.
    """
    grid = [np.array(values, object).ravel().tolist() for values in (window_days, beta, gamma)]
    if not isinstance(encoder, CreditTargetEncoder) or not all(grid):
        raise InputError("Give a CreditTargetEncoder, and at least one value each of window_days, beta and gamma.")
    return tune([trial_of(encoder, X, y)], Limits(**limits), *grid)


def tune(
    trials: Sequence[Trial],
    limits: Limits,
    window_days: Sequence[int | None] = WINDOW_DAYS,
    betas: Sequence[float] = BETAS,
    gammas: Sequence[float] = GAMMAS,
) -> pd.DataFrame:
    starts, results = window_starts(trials, limits.windows), []
    trials = [trial.since(starts[0]) for trial in trials]
    for values in product(window_days, betas, gammas):
        settings = dict(zip(("window_days", "beta", "gamma"), values, strict=True))
        # These three act when rows are encoded, so the history need not be read again.
        varied = [replace(trial, encoder=copy.copy(trial.encoder).set_params(**settings)) for trial in trials]
        varied[0].encoder.check_settings()
        windows = score_windows(varied, starts)
        verdicts = judge(windows, limits)
        results.append(
            {
                **settings,
                "log_loss": np.average(windows["log_loss"], weights=windows["rows"]),
                "auc": windows["auc"].mean(),
                "largest_gap": verdicts["largest_gap"].max(),
                "passed": bool(verdicts["passed"].all()),
            }
        )
    # As objects, so that None and whole numbers can be given back to the encoder.
    windows_tried = pd.Series([result["window_days"] for result in results], dtype=object)
    return (
        pd.DataFrame(results)
        .assign(window_days=windows_tried)
        .sort_values("log_loss", kind="stable", ignore_index=True)
    )
