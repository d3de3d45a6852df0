"""With random labels, nothing can rank them unless a row's own label is in its encoding."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from fedenc.simulations import federate

ROWS = 40_000


@pytest.fixture(scope="module", params=[40_000, 10_000], ids=["near-unique", "mostly released"])
def random_banks(request):
    rng = np.random.default_rng(0)
    banks = {
        bank: pd.DataFrame({"employer": rng.integers(request.param, size=ROWS), "default": rng.random(ROWS) < 0.1})
        for bank in "abcde"
    }
    run = federate(banks, target="default", columns=["employer"], seed=0)
    assert len(run.release.columns["employer"].token) > 500
    return banks, run


def test_training_rows_do_not_know_their_labels(random_banks):
    banks, run = random_banks
    for bank, loans in banks.items():
        assert roc_auc_score(loans["default"], run.training[bank]) == pytest.approx(0.5, abs=0.02)
        assert roc_auc_score(loans["default"], run.encoders[bank].transform(loans)) > 0.7


def test_a_joint_encoder_does_not_leak_under_cross_validation(random_banks):
    banks, run = random_banks
    for bank, loans in banks.items():
        model = make_pipeline(run.encoders[bank], LogisticRegression())
        scores = cross_val_score(model, loans[["employer"]], loans["default"], scoring="roc_auc")
        assert scores.mean() == pytest.approx(0.5, abs=0.02)
