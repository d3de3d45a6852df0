"""Everything about its loans that leaves a bank. Read this file to review the disclosure.

All of it comes from the `NoisedBook`; exact defaults never reach this file. Apart from these four replies a
bank sends only its signed keys (`common/protocol/handshake.py`), receipts for releases, and refusal codes.

    vocabulary   keyed hashes of category names, padded with random ones   the server sees each bank's
    census       scaled rows per category; rounded totals                   masked: it sees only the sum
    intervals    the grid cells that each interval covers                   masked
                 the like for loans in no released child of a parent        masked
    weights      a weight and a weighted effect per category                masked
                 names of released categories, in public columns only       the server sees each bank's

A parent counts as a category here. `remainders.py` says which of its loans its figures stand for.
"""

import numpy as np

from fedenc.client.encoders.bootstrap import TAIL, rate_quantile
from fedenc.client.node.blinding import BlindedBook, Selection
from fedenc.client.node.noise import NoisedBook
from fedenc.common.arrays import Flags, Floats, Ints, ratio
from fedenc.common.protocol import messages as m
from fedenc.common.protocol.handshake import Secrets
from fedenc.common.protocol.keystream import Keystream, derive_key
from fedenc.common.protocol.masks import Masker
from fedenc.common.protocol.plan import Plan
from fedenc.common.protocol.tokens import padded
from fedenc.common.statistics.effects import GRID_CELLS, VOTING_WEIGHT, WEIGHT_FACTOR, grid_cell, log_odds_ratio
from fedenc.common.statistics.tally import Tally

ORDINARY_DIFFERENCE = 0.25
"""In log odds: how far honest banks' effects may differ without one being voted out."""


def vocabulary(blinded: BlindedBook) -> m.VocabularyReply:
    return m.VocabularyReply(tokens=m.pack_tokens([padded(tokens) for tokens in blinded.tokens.values()]))


def census(request: m.CensusRequest, cells: Selection, plan: Plan, secrets: Secrets) -> m.CensusReply:
    return m.CensusReply(
        rows=_masked_census([(capped(cells.rows, plan.min_rows), plan.min_rows)], request, plan, secrets),
        totals=secrets.masker.mask(np.array(totals(cells.book)), m.TOTALS_TYPE, "totals", request.digest()),
    )


def intervals(
    request: m.IntervalsRequest, own_votes: Ints, remainders: Floats, plan: Plan, secrets: Secrets
) -> m.IntervalsReply:
    first, last, grid = own_votes[:, :1], own_votes[:, 1:], np.arange(GRID_CELLS, dtype=np.int8)
    coverage_and_voted = np.hstack([(first <= grid) & (grid <= last), first >= 0])
    # No token shows who holds a remainder, so its banks are counted as its rows are.
    counts = [(capped(remainders, plan.min_rows), plan.min_rows), (np.minimum(remainders, 1), plan.min_banks)]
    return m.IntervalsReply(
        votes=secrets.masker.mask(coverage_and_voted, m.VOTES_TYPE, "votes", request.digest()),
        remainders=_masked_census(counts, request, plan, secrets),
    )


def weights(request: m.WeightsRequest, own_terms: Ints, cells: Selection, plan: Plan, masker: Masker) -> m.WeightsReply:
    return m.WeightsReply(
        terms=masker.mask(own_terms, m.TERMS_TYPE, "terms", request.digest()),
        public_names=[name for column in plan.columns if column in plan.public for name in cells.names(column)],
    )


def _masked_census(counts: list[tuple[Floats, int]], request: m.Request, plan: Plan, secrets: Secrets) -> bytes:
    shared = Keystream(derive_key(secrets.blinding_key, "census", request.digest()))
    share = np.concatenate([share_of_surplus(rows, needed, len(plan.banks), shared) for rows, needed in counts])
    return secrets.masker.mask(share, m.CENSUS_TYPE, f"{request.round} rows", request.digest())


def totals(book: NoisedBook) -> tuple[int, int]:
    """Loans before any down-sampling, and defaults, from a count and a rate that have two digits each."""
    rows = int(float(f"{book.whole.tally.count[0] * (book.sampling.sample_rate / book.base):.2g}"))
    return rows, round(rows * float(f"{book.base:.2g}"))


def capped(rows: Floats, min_rows: int) -> Floats:
    """A bank counts for at most half of the rows that are needed."""
    return np.minimum(rows, (min_rows + 1) // 2)


def share_of_surplus(rows: Floats, min_rows: int, banks: int, shared: Keystream) -> Ints:
    """Numbers whose sum over all banks is positive exactly where they hold `min_rows` together.

    The bare sum would show small counts: three holders and three rows is one loan each. So all banks blur
    and scale it by the same numbers, which the server lacks.
    """
    blur, scale = 0.8 * shared.uniform(len(rows)) - 0.4, 2 ** (12 + 32 * shared.uniform(len(rows)))
    share: Ints = np.rint(scale * (rows - (min_rows - 0.5 + blur) / banks)).astype(np.int64)
    return share


def vote_interval(noised: Tally, base: float) -> tuple[Floats, Floats]:
    """The bootstrap interval as log odds ratios, widened by one default for the noise and then a little more."""
    fewer, more = (np.clip(noised.total + step, 0, noised.count) for step in (-1, 1))
    lower, upper = rate_quantile(Tally(noised.count, fewer), TAIL), rate_quantile(Tally(noised.count, more), 1 - TAIL)
    return log_odds_ratio(lower, base) - ORDINARY_DIFFERENCE, log_odds_ratio(upper, base) + ORDINARY_DIFFERENCE


def votes(noised: Tally, base: float) -> Ints:
    """The first and last grid cell of each interval; -1 for cells too small to vote without showing their size."""
    voting = np.flatnonzero(noised.count * base * (1 - base) >= VOTING_WEIGHT)
    cells = np.full((len(noised.count), 2), -1, np.int8)
    cells[voting] = grid_cell(np.column_stack(vote_interval(noised.take(voting), base)))
    return cells


def outvoted(own_votes: Ints, regions: Ints) -> Flags:
    """Whether each vote misses the region in which the majority met."""
    first, last = own_votes.T
    missed: Flags = (first >= 0) & ((last < regions[:, 0]) | (first > regions[:, 1]))
    return missed


def terms(noised: Tally, draws: Floats, base: float, noise_variance: Floats | float) -> Ints:
    """Each cell's weight `w` and weighted effect `w * x`, in sixteenths.

    The weight is the inverse of the effect's variance at the base rate, so it never depends on the outcome.
    The secret factor and the random rounding keep a sum of a few banks' terms from being solved for counts.
    """
    information = noised.count * base * (1 - base)
    effect = ratio(noised.total - noised.count * base, information)
    low, high = WEIGHT_FACTOR
    weight = ratio(information**2, information + noise_variance) * (low + (high - low) * draws[:, 0])
    return np.floor(np.column_stack([weight, weight * effect]) * m.TERM_STEPS + draws[:, 1:]).astype(np.int64)
