import numpy as np
import pytest

from fedenc.client.node.outbound import terms
from fedenc.common.statistics.effects import effect_of
from fedenc.common.statistics.sampling import Sampling
from fedenc.common.statistics.tally import Tally, Target, tally

BASE, KEPT, CELLS = 0.03, 0.05, 200_000
SAMPLING = Sampling(KEPT, BASE / (BASE + (1 - BASE) * KEPT))


def sampled(rate, rows=300):
    rng = np.random.default_rng(0)
    defaults = rng.binomial(rows, rate, CELLS)
    return Tally(1.0 * defaults + rng.binomial(rows - defaults, KEPT), 1.0 * defaults)


@pytest.mark.parametrize("rate", [0.01, 0.03, 0.09])
def test_the_joint_effect_of_sampled_cells_is_the_effect_before_sampling(rate):
    draws = np.random.default_rng(1).random((CELLS, 3))
    weight, weighted = terms(SAMPLING.restore(sampled(rate)), draws, SAMPLING.base, 0).sum(axis=0)
    assert weighted / weight == pytest.approx(effect_of(np.array(rate), BASE), abs=0.01)


def test_a_sampled_cell_counts_for_as_much_as_it_can_tell():
    restored = SAMPLING.restore(sampled(BASE))
    information = restored.count.mean() * BASE * (1 - BASE)
    assert (restored.total - restored.count * BASE).var() == pytest.approx(information, rel=0.02)


def test_row_weights_give_the_restored_tally():
    labels, codes = np.array([1.0, 0, 0, 1, 0]), np.array([0, 0, 0, 1, 1])
    weighted = tally(codes, 2, Target.of(labels, True, SAMPLING.weights(labels)))
    restored = SAMPLING.restore(tally(codes, 2, Target.of(labels, True)))
    np.testing.assert_allclose([weighted.count, weighted.total], [restored.count, restored.total])
