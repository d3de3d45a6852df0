"""Declines under one model and one cutoff, when the next release has another base rate and nothing else is new."""

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fedenc.simulations import Scenario, federate, generate_banks

COLUMNS = ["occupation", "industry", "city"]


def release(base_rate):
    """The seed gives both years the same categories with the same effects."""
    banks = generate_banks(Scenario(rows=(50_000,), base_rates=(base_rate,)), seed=0)
    joint = federate(banks, target="default", columns=COLUMNS, seed=0).encoders["bank 1"]
    return joint, banks["bank 1"][COLUMNS], banks["bank 1"]["default"], banks["bank 2"]


if __name__ == "__main__":
    joint, X, y, applicants = release(0.06)
    for base_rate in (0.05, 0.07, 0.08):
        newer, new_X, new_y, _ = release(base_rate)
        for scale in ("rate", "log_odds"):
            old, new = (clone(one).set_params(output=scale) for one in (joint, newer))
            model = make_pipeline(StandardScaler(), LogisticRegression()).fit(old.fit_transform(X, y), y)
            before, after = (model.decision_function(one.transform(applicants)) for one in (old, new.fit(new_X, new_y)))
            print(
                f"from 6% to {base_rate:.0%}, as {scale}: 20% becomes {(after > np.quantile(before, 0.8)).mean():.1%}"
            )
