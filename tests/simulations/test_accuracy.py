import accuracy
import generated
import pytest


@pytest.mark.parametrize(("name", "least"), [("sba_504", 36), ("lending_club", 8.0)])
def test_joining_beats_staying_alone_and_pooling_on_real_loans(real_data, name, least):
    scores = accuracy.scores(real_data, name, seeds=3).set_index("method")
    gain = scores["gain"].groupby("method").mean()
    assert gain["joint"] >= least
    assert gain["joint"] > gain.drop("joint").max()
    assert scores.loc["joint", "calibration"].between(0.97, 1.03).all()


@pytest.mark.parametrize("base_rate", generated.BASE_RATES)
@pytest.mark.parametrize("banks", generated.BANKS)
def test_intervals_cover_the_truth_as_often_as_the_docs_say(banks, base_rate):
    coverage = generated.coverage(banks, base_rate)
    assert 0.92 <= coverage["release"] <= 0.98
    assert coverage["joint table"] >= 0.92
    assert coverage["local table"] >= 0.95


@pytest.mark.parametrize("shape", generated.BROKEN_FEEDS.values(), ids=list(generated.BROKEN_FEEDS))
def test_a_broken_label_feed_is_warned_of_and_leaves_the_others_no_worse_than_alone(shape):
    ratio, warned = generated.broken_feed(**shape)
    assert ratio <= 1.05
    assert warned == 10


def test_with_honest_banks_joining_cuts_the_excess_log_loss_by_a_third():
    assert generated.broken_feed(share=0)[0] < 2 / 3


@pytest.mark.slow
def test_parents_and_joining_together_raise_the_auc_of_industry_codes(real_data):
    auc = accuracy.with_parents(real_data, seeds=3)["auc"]
    assert auc["[4, 3, 2]", "joint"] >= auc["flat", "alone"] + 0.046
    assert (auc["at random"] > auc["flat"] - 0.003).all()
