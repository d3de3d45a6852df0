"""The HTML report of a simulation in time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fedenc.common.arrays import Floats
from fedenc.common.pages.render import Axis, render
from fedenc.simulations.out_of_time import MEANINGS, OutOfTime


def time_report(simulation: OutOfTime) -> str:
    summary, charts = simulation.summary, []
    for column in simulation.run.plan.columns:
        windows = {m: found.windows[found.windows["column"] == column] for m, found in simulation.validations.items()}
        starts, actual = windows["joint"]["start"].dt.strftime("%Y-%m").tolist(), windows["joint"]["actual"].to_numpy()
        rates = {"actual": actual, **{method: rows["predicted"].to_numpy() for method, rows in windows.items()}}
        band = (np.maximum(actual - summary["limits"]["max_gap"], 0), actual + summary["limits"]["max_gap"])
        ranking = {method: rows["auc"].to_numpy() for method, rows in windows.items()}
        charts.append(
            {"column": column, "title": "predicted and actual default rate", **_chart(starts, rates, ".1%", band)}
        )
        charts.append({"column": column, "title": "AUC in each window", **_chart(starts, ranking, ".2f", ())})
    return render("fedenc.simulations", "time_report.html", **summary, meanings=MEANINGS, charts=charts)


def _chart(dates: list[str], lines: Mapping[str, Floats], spec: str, band: Sequence[Floats]) -> dict[str, Any]:
    drawn = np.concatenate([*lines.values(), *band])
    drawn = drawn[~np.isnan(drawn)] if not np.isnan(drawn).all() else np.array([0.5])
    low, high = drawn.min(), max(drawn.max(), drawn.min() + 0.01)
    x, y = Axis(0, max(len(dates) - 1, 1), 70, 470), Axis(low, high, 172, 10)

    def points(values: Floats) -> list[str]:
        return [f"{x(i)},{y(value)}" for i, value in enumerate(values) if not np.isnan(value)]

    return {
        "lines": {name: " ".join(points(values)) for name, values in lines.items()},
        "band": " ".join([*points(band[0]), *reversed(points(band[1]))]) if band else None,
        "levels": [(y(level), format(level, spec)) for level in np.linspace(low, high, 4)],
        "dates": [(x(i), day) for i, day in enumerate(dates) if i % 3 == 0],
    }
