"""The blend for one category, step by step, as an auditor would follow it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.column import FittedColumn, others_on
from fedenc.client.encoders.explanation import Explanation, Figure, initial_figures
from fedenc.client.encoders.history import Rows
from fedenc.common.arrays import Ints
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.statistics.periods import date_of
from fedenc.common.tables.categories import TEXT, find


def explain_rows(
    rows: Rows,
    columns: Mapping[str, int],
    in_force: Iterable[tuple[Ints, Mapping[str, FittedColumn]]],
    log_odds: bool,
    initial: float,
    dated: bool,
) -> list[dict[str, Explanation]]:
    explained = [dict[str, Explanation]() for _ in rows.days]
    for at, tables in in_force:
        for name, i in columns.items():
            column, codes = tables.get(name), rows.codes[i, at].tolist()
            found = {}
            for code in set(codes):
                category = rows.names[i][code].as_py()
                nothing = Explanation(name, category, initial, "initial", initial_figures(initial))
                found[code] = _explain(name, column, category, log_odds) if column else nothing
            for row, code in zip(at.tolist(), codes, strict=True):
                explained[row][name] = replace(found[code], day=date_of(rows.days[row])) if dated else found[code]
    return explained


def _explain(name: str, column: FittedColumn, category: str, log_odds: bool) -> Explanation:
    names, origin = pa.array([category], TEXT), column.origin
    source, rate = str(column.source_of(names)[0]), column.lookup(names)
    figures = list(_figures(column, names, source))
    if log_odds:
        rate = log_odds_ratio(rate, column.smoothing.base)
        ratio = "log(value / (1 - value)) - log(g / (1 - g))"
        figures.append(Figure("log_odds", float(rate[0]), "as a log odds ratio", ratio))
    start, end = (None if day is None else date_of(day) for day in (origin.known_from, origin.known_before))
    return Explanation(name, category, float(rate[0]), source, tuple(figures), None, start, end, origin.release)


def _figures(column: FittedColumn, names: pa.Array, source: str) -> Iterator[Figure]:
    def figure(name: str, value: object, meaning: str, formula: str | None = None) -> Figure:
        return Figure(name, np.asarray(value, np.float64).item(), meaning, formula)

    smoothing, at, others = column.smoothing, find(names, column.names), others_on(names, column.evidence)
    own, recorded = smoothing.counted(column.own.take(at)), column.recorded.take(at)
    outcome = "defaults" if smoothing.binary else "total"
    yield figure("g", smoothing.base, "the bank's base rate" if smoothing.binary else "the mean")
    if source == "neutral":
        yield figure("value", smoothing.base, "the encoding", "g")
        return
    if (own.count, own.total) == (recorded.count, recorded.total):
        yield from (figure("n", own.count, "the category's rows"), figure("s", own.total, f"their {outcome}"))
    else:
        yield from (figure("rows", recorded.count, "the category's rows"), figure(outcome, recorded.total, "in them"))
        yield figure("n", own.count, "the rows as they count, after vintages, sampling and min_count")
        yield figure("s", own.total, f"the {outcome}, likewise")
    pseudo = smoothing.pseudo_rows(others)
    if population := smoothing.population:
        yield figure("x_o", others.effect, "the other banks' effect")
        yield figure("w_o", others.weight, "its weight")
        yield figure("u", population.typical, "the effect of a typical category, fitted")
        yield figure("t", population.between, "the variance between categories, fitted")
        yield figure("t_o", population.others, "the variance of the others' deviation, fitted")
        yield figure("t_k", population.own, "the variance of this bank's deviation, fitted")
        trust = population.between * population.precision(others)
        yield figure("k", trust, "the trust in the others", "t * w_o / (w_o * (t + t_o) + 13 / 12)")
        prior = "min(max(g + g * (1 - g) * (u + k * (x_o - u)), 0.05 * g), 1 - 0.05 * (1 - g))"
        yield figure("m", pseudo.total / pseudo.count, "the prior rate", prior)
    else:
        yield figure("m", smoothing.base, "the prior", "g")
    fitted = "1 / ((t * (1 - k) + t_k) * g * (1 - g))" if smoothing.strength is None else None
    yield figure("M", pseudo.count, "the prior's pseudo-rows", fitted)
    blended = own + pseudo
    yield figure("blend", blended.total / blended.count, "rows and prior together", "(s + M * m) / (n + M)")
    yield figure("offset", smoothing.offset, "what makes the column's mean the base rate")
    shifted = "blend * exp(offset) / (blend * exp(offset) + 1 - blend)" if smoothing.binary else "blend + offset"
    yield figure("value", smoothing.blend(own, others), "the encoding", shifted)
