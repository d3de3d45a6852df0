"""Interval coverage, and the cost of a broken label feed, on generated banks whose true rates are known."""

import numpy as np
import pyarrow as pa
from scipy.special import rel_entr

from fedenc.client import TargetEncoder
from fedenc.common.statistics.effects import effect_of
from fedenc.simulations import Scenario, federate, generate_banks

COLUMN = "occupation"
BANKS, BASE_RATES = (3, 8, 20), (0.005, 0.02, 0.1, 0.3)
BROKEN_FEEDS = {
    "20,000 to 2,000 rows": {},
    "100,000 to 10,000 rows": {"rows": (100_000, 10_000), "base_rates": (0.02, 0.05)},
    "8,000 to 500 rows": {"rows": (8000, 500), "base_rates": (0.05,)},
}


def federations(seeds, **shape):
    for seed in range(seeds):
        banks = generate_banks(Scenario(categories={COLUMN: 300}, **shape), seed)
        yield banks, federate(banks, target="default", columns=[COLUMN], seed=seed)


def coverage(bank_count, base_rate, seeds=5):
    """How often each kind of interval holds its true value."""
    hits = {"release": [], "joint table": [], "local table": []}
    for banks, run in federations(seeds, banks=bank_count, base_rates=(base_rate,)):
        released = run.release.columns[COLUMN]
        weighted_truth = np.zeros(len(released.token))
        for bank, loans in banks.items():
            rates, received = loans.groupby(COLUMN)["true_rate"].mean(), run.received[bank]
            at = received.evidence.columns[COLUMN].locate(pa.array(rates.index.tolist(), pa.large_string()))
            effects = effect_of(rates.to_numpy(), loans["true_rate"].mean())
            weighted_truth[at[at >= 0]] += effects[at >= 0] * received.terms[COLUMN][at[at >= 0], 0]
            local = TargetEncoder().fit(loans[[COLUMN]], loans["default"])
            for kind, encoder in [("joint table", run.encoders[bank]), ("local table", local)]:
                table = encoder.table().set_index("category").loc[rates.index]
                hits[kind] += rates.between(table["lower"], table["upper"]).tolist()
        known = released.weight > 0
        truth = weighted_truth[known] / released.weight[known]
        hits["release"] += ((released.effect_lower[known] <= truth) & (truth <= released.effect_upper[known])).tolist()
    return {kind: np.mean(found) for kind, found in hits.items()}


def excess_log_loss(encoder, loans):
    """The expected log loss on new loans like these, above that of their true rates."""
    true, encoded = loans["true_rate"], encoder.transform(loans)[COLUMN]
    return (rel_entr(true, encoded) + rel_entr(1 - true, 1 - encoded)).mean()


def broken_feed(share=0.1, seeds=10, **shape):
    """The other banks' excess log loss, joint over alone; and in how many seeds the largest bank is warned."""
    joint = alone = warned = 0
    for banks, run in federations(seeds, broken_feed=share, **shape):
        largest, *others = banks
        warned += bool(run.warnings[largest])
        for bank in others:
            loans = banks[bank]
            joint += excess_log_loss(run.encoders[bank], loans)
            alone += excess_log_loss(TargetEncoder().fit(loans[[COLUMN]], loans["default"]), loans)
    return joint / alone, warned


def main():
    print("Coverage of the intervals, over 5 seeds")
    for banks in BANKS:
        for rate in BASE_RATES:
            shares = ", ".join(f"{kind} {share:.1%}" for kind, share in coverage(banks, rate).items())
            print(f"  {banks:>2} banks at {rate:>5.1%}: {shares}")
    print("The other four banks' excess log loss, joint over alone, over 10 seeds")
    for name, shape in BROKEN_FEEDS.items():
        for share in (0, 0.1):
            ratio, warned = broken_feed(share, **shape)
            print(f"  {name}, {share:.0%} mislabelled: {ratio:.2f}x; largest bank warned in {warned}")


if __name__ == "__main__":
    main()
