"""A period's figures. They are stored before any of them leaves, so that a retry can only send the same."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

from fedenc.client.node.book import Book
from fedenc.client.node.noise import NoisedBook, add_noise, with_new_draws
from fedenc.common.arrays import Ints, Tokens
from fedenc.common.protocol.keystream import Keystream
from fedenc.common.protocol.plan import Plan
from fedenc.common.protocol.versions import redefined


@dataclass(frozen=True)
class Disclosure:
    number: int
    """Periods need not be answered in their own order."""
    period: date
    plan: Plan
    book: Book
    """The exact tallies at the time, for the bank's own encoder."""
    noised: NoisedBook
    spent: float
    """Epsilon, for this period and all that were answered before it."""

    @property
    def name(self) -> str:
        return f"{self.number:05}_{self.period:%Y-%m}"


@dataclass(frozen=True, repr=False)
class Contribution:
    """What a bank put into one run, which it needs to take itself out of that run's release."""

    blinding_key: bytes
    tokens: dict[str, Tokens]
    at: dict[str, Ints]
    """Each token's position among the noised cells, or -1."""
    terms: dict[str, Ints]
    """Per token, the weight and the weighted effect, in sixteenths."""


def answered(disclosures: Mapping[str, Disclosure], period: date) -> Disclosure | None:
    return next((disclosures[name] for name in disclosures if name.endswith(f"_{period:%Y-%m}")), None)


def latest(disclosures: Mapping[str, Disclosure]) -> Disclosure | None:
    return disclosures[max(disclosures)] if disclosures else None


def draw(book: Book, plan: Plan, period: date, stream: Keystream, before: Mapping[str, Disclosure]) -> Disclosure:
    """The figures for a period that the bank has not answered yet."""
    last = earlier = latest(before)
    if last and plan.dated:
        # A later period's figures hold labels that were not known in this one.
        name = max((name for name in before if name[-7:] < f"{period:%Y-%m}"), key=lambda n: n[-7:], default=None)
        earlier = last if name == last.name else before[name] if name else None
    reusable = _reusable(earlier, book, plan, stream) if earlier else None
    noised = add_noise(book, plan.epsilon, stream, reusable, plan.levels)
    number, spent = (last.number, last.spent) if last else (0, 0.0)
    return Disclosure(number + 1, period, plan, replace(book, vintages=None), noised, round(spent + noised.cost, 9))


def _reusable(last: Disclosure, book: Book, plan: Plan, stream: Keystream) -> NoisedBook | None:
    stale = redefined(last.plan, plan)
    was, now = ((b.labelling.column, b.sampling.goods_kept) for b in (last.book, book))
    if stale is None or now != was or book.labelling.corrects(last.book.labelling):
        return None
    reusable = replace(last.noised, columns={name: c for name, c in last.noised.columns.items() if name not in stale})
    # If the banks that stay sent their old terms, two releases would differ by exactly the one that came or went.
    same_roster = {bank.name for bank in plan.banks} == {bank.name for bank in last.plan.banks}
    return reusable if same_roster else with_new_draws(reusable, stream)
