"""The simulation's HTML report."""

import math

from fedenc.common.pages.render import Axis, render
from fedenc.simulations.evaluation import MEANINGS
from fedenc.simulations.forests import Forest, forests
from fedenc.simulations.simulation import Simulation

_PLOTS_PER_COLUMN = 6
_BANKS_PER_PLOT = 20
_WIDEST_DOUBLINGS = 6


def report(simulation: Simulation) -> str:
    summary = simulation.summary
    gains = [bank["methods"][method]["gain"] for bank in summary["banks"].values() for method in ("alone", "joint")]
    plots = {
        column: [(forest, *_odds_axis(forest)) for forest in forests(simulation.run, column, _PLOTS_PER_COLUMN)]
        for column in simulation.run.plan.columns
    }
    return render(
        "fedenc.simulations",
        "report.html",
        **summary,
        meanings=MEANINGS,
        gain_axis=Axis(min(0, *gains), max(0.1, *gains), 260, 900),
        forests=plots,
        most_banks=_BANKS_PER_PLOT,
    )


def _odds_axis(forest: Forest) -> tuple[Axis, list[tuple[float, str]]]:
    """An axis of log odds ratios that holds every point and vote, and its ticks at powers of two."""
    votes = [bank for bank in forest.banks if bank.role != "too small to vote"]
    ends = [bank.value for bank in forest.banks] + [end for i in (*votes, forest.joint) for end in (i.lower, i.upper)]
    low = max(-_WIDEST_DOUBLINGS, min(-1, math.floor(min(ends) / math.log(2))))
    high = min(_WIDEST_DOUBLINGS, max(1, math.ceil(max(ends) / math.log(2))))
    step = 1 if high - low <= 7 else 2
    ticks = [(k * math.log(2), f"{2**k}" if k >= 0 else f"1/{2**-k}") for k in range(low, high + 1) if k % step == 0]
    return Axis(low * math.log(2), high * math.log(2), 165, 440), ticks
