"""Weight of evidence, and information value."""

from fedenc.common.arrays import Floats, ratio
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.statistics.tally import Tally


def half_loan(own: Tally, base: float) -> Tally:
    """For a category of one class, as many rows at the base rate as hold half a loan of the other."""
    rows = (own.count > 0) * ((own.total <= 0) / base + (own.total >= own.count) / (1 - base)) / 2
    return Tally(rows, rows * base)


def woe(bins: Tally, base: float) -> Floats:
    """ln(share of bads / share of goods). It is 0 for an empty bin, and finite for a pure one."""
    padded = bins + half_loan(bins, base)
    return log_odds_ratio(ratio(padded.total, padded.count, base), base)


def information(bins: Tally, of_bads: Floats, of_goods: Floats) -> Floats:
    """Each bin's part of the IV, from the WOE that its bad loans get and that its good ones do."""
    bads, goods = bins.total, bins.count - bins.total
    return ratio(bads, bads.sum()) * of_bads - ratio(goods, goods.sum()) * of_goods


def one_left_out(bins: Tally) -> tuple[Tally, Tally]:
    """Each bin as one of its bad loans sees it, and as a good one does."""
    bad, good = bins.total.clip(max=1), (bins.count - bins.total).clip(max=1)
    return Tally(bins.count - bad, bins.total - bad), Tally(bins.count - good, bins.total)
