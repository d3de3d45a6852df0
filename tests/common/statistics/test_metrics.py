import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics

from fedenc.common.statistics.metrics import auc_and_ks, log_loss
from fedenc.common.statistics.tally import Tally, Target, tally


def test_metrics_of_cells_equal_those_of_their_rows():
    rng = np.random.default_rng(0)
    rates, codes = rng.choice([0.05, 0.1, 0.3, 0.6], 30), rng.integers(30, size=2000)
    y = (rng.random(2000) < rates[codes]).astype(float)
    cells, rows = tally(codes, 30, Target.of(y, binary=True)), rates[codes]
    assert log_loss(rates, cells) == pytest.approx(metrics.log_loss(y, rows))
    expected = metrics.roc_auc_score(y, rows), ks_2samp(rows[y == 1], rows[y == 0]).statistic
    assert auc_and_ks(rates, cells) == pytest.approx(expected)


def test_ranking_is_undefined_without_defaults():
    assert np.isnan(auc_and_ks(np.array([0.1, 0.2]), Tally(np.array([5.0, 5.0]), np.zeros(2)))).all()
