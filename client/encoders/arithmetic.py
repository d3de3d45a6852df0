"""The blend for one category, step by step, as an auditor would follow it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.blend import Others, Smoothing
from fedenc.client.encoders.column import WARM, FittedColumn
from fedenc.client.encoders.explanation import Explanation, Figure, initial_figures
from fedenc.client.encoders.history import Rows
from fedenc.client.encoders.timeline import Output
from fedenc.common.arrays import Ints
from fedenc.common.statistics.periods import date_of
from fedenc.common.statistics.tally import Tally
from fedenc.common.statistics.woe import half_loan
from fedenc.common.tables.categories import TEXT, find


def explain_rows(
    rows: Rows,
    columns: Mapping[str, int],
    in_force: Iterable[tuple[Ints, Mapping[str, FittedColumn]]],
    output: Output,
    dated: bool,
) -> list[dict[str, Explanation]]:
    explained = [dict[str, Explanation]() for _ in rows.days]
    for at, tables in in_force:
        for name, i in columns.items():
            column, found = tables.get(name), {}
            for row, code, day in zip(at.tolist(), rows.codes[i, at].tolist(), rows.days[at].tolist(), strict=True):
                if (key := (code, day * (output.stale_decay < 1))) not in found:
                    category = rows.names[i][code].as_py()
                    nothing = Explanation(name, category, output.initial, "initial", initial_figures(output.initial))
                    found[key] = _explain(name, column, category, output, day) if column else nothing
                explained[row][name] = replace(found[key], day=date_of(day)) if dated else found[key]
    return explained


def _explain(name: str, column: FittedColumn, category: str, output: Output, day: int) -> Explanation:
    names, origin, days = pa.array([category], TEXT), column.origin, np.array([day])
    source, value = str(column.source_of(names)[0]), output.of(column, names, np.array([0]), days).item()
    figures = list(_figures(column, names, source))
    if source not in WARM and (stale := output.stale_days(column, days)) is not None:
        faded = replace(output, log_odds=False).of(column, names, np.array([0]), days)
        figures[-1] = replace(figures[-1], name="fresh", meaning="the encoding when the table was new")
        figures += [_figure("days", stale, "since its last label"), _figure("decay", output.stale_decay, "a day")]
        figures.append(_figure("value", faded, "the encoding", "g + (fresh - g) * decay ** days"))
    if output.log_odds:
        figures.append(Figure("log_odds", value, "as a log odds ratio", "log(value / (1 - value)) - log(g / (1 - g))"))
    start, end = (None if day is None else date_of(day) for day in (origin.known_from, origin.known_before))
    return Explanation(name, category, value, source, tuple(figures), None, start, end, origin.release)


def _figure(name: str, value: object, meaning: str, formula: str | None = None) -> Figure:
    return Figure(name, np.asarray(value, np.float64).item(), meaning, formula)


def _figures(column: FittedColumn, names: pa.Array, source: str) -> Iterator[Figure]:
    smoothing = column.smoothing
    yield _figure("g", smoothing.base, "the bank's base rate" if smoothing.binary else "the mean")
    if source == "neutral":
        yield _figure("value", smoothing.base, "the encoding", "g")
    elif source == "similar":
        yield from _of_neighbours(column, names)
    else:
        own, others, rings = column.figures(names)
        for height, ring in reversed(list(enumerate(rings, 1))):
            counted = ring.smoothing.counted(ring.own)
            level = [*_counts(counted, ring.smoothing), *_blend(ring.smoothing, counted, ring.others, height)]
            yield from _of_parent(level, height, ring.names[0].as_py())
        own, recorded = smoothing.counted(own), column.recorded.take(find(names, column.names))
        rows, total = _counts(own, smoothing)
        if (own.count, own.total) != (recorded.count, recorded.total):
            outcome = "defaults" if smoothing.binary else "total"
            yield from (_figure("rows", recorded.count, rows.meaning), _figure(outcome, recorded.total, "in them"))
            rows = replace(rows, meaning="the rows as they count, after vintages, sampling and min_count")
            total = replace(total, meaning=f"the {outcome}, likewise")
        yield from (rows, total, *_blend(smoothing, own, others, 0))


def _counts(own: Tally, smoothing: Smoothing) -> tuple[Figure, Figure]:
    outcome = "their defaults" if smoothing.binary else "their total"
    return _figure("n", own.count, "the category's rows"), _figure("s", own.total, outcome)


def _of_neighbours(column: FittedColumn, names: pa.Array) -> Iterator[Figure]:
    (near,) = column.neighbours(names).values()
    for i, (name, distance) in enumerate(near.items(), 1):
        yield _figure(f"v{i}", column.blended(pa.array([name], TEXT)), f"the encoding of {name!r}")
        yield _figure(f"d{i}", distance, "its distance")
    top, bottom = (" + ".join(term.format(i + 1) for i in range(len(near))) for term in ("v{0} / d{0}", "1 / d{0}"))
    yield _figure("value", column.lookup(names), "the encoding", f"({top}) / ({bottom})")


def _of_parent(figures: list[Figure], height: int, parent: str) -> Iterator[Figure]:
    """With the level's number after each name."""
    own = re.compile(rf"\b({'|'.join(figure.name for figure in figures)})\b")
    meanings = {"n": f"the other rows of parent {height}, {parent!r}", "value": "what those say"}
    for figure in figures:
        formula = figure.formula and own.sub(rf"\1_{height}", figure.formula)
        yield Figure(f"{figure.name}_{height}", figure.value, meanings.get(figure.name, figure.meaning), formula)


def _blend(smoothing: Smoothing, own: Tally, others: Others, height: int) -> Iterator[Figure]:
    pseudo, inherited = smoothing.pseudo_rows(others), f"value_{height + 1}" if smoothing.parent else "g"
    if population := smoothing.population:
        yield _figure("x_o", others.effect, "the other banks' effect")
        yield _figure("w_o", others.weight, "its weight")
        yield _figure("u", population.typical, "the effect of a typical category, fitted")
        if smoothing.parent:
            centre = f"u + r * ({inherited} - g) / (g * (1 - g))"
            yield _figure("r", population.inheritance, "the share of the parent's effect that is inherited, fitted")
            yield _figure("c", population.centre(others), "the effect expected of it", centre)
            doubt = f"t0 + r * r / ((n_{height + 1} + M_{height + 1}) * g * (1 - g))"
            yield _figure("t0", population.between, "the variance between a parent's children, fitted")
            yield _figure("t", population.spread(others), "with that of the parent's effect", doubt)
        else:
            yield _figure("t", population.between, "the variance between categories, fitted")
        yield _figure("t_o", population.others, "the variance of the others' deviation, fitted")
        yield _figure("t_k", population.own, "the variance of this bank's deviation, fitted")
        yield _figure("k", population.trust(others), "the trust in the others", "t * w_o / (w_o * (t + t_o) + 13 / 12)")
        effect = "c + k * (x_o - c)" if smoothing.parent else "u + k * (x_o - u)"
        prior = f"min(max(g + g * (1 - g) * ({effect}), 0.05 * g), 1 - 0.05 * (1 - g))"
        yield _figure("m", pseudo.total / pseudo.count, "the prior rate", prior)
    else:
        yield _figure("m", pseudo.total / pseudo.count, "the prior", inherited)
    fitted = "1 / ((t * (1 - k) + t_k) * g * (1 - g))" if smoothing.strength is None else None
    yield _figure("M", pseudo.count, "the prior's pseudo-rows", fitted)
    blended, formula = own + pseudo, "(s + M * m) / (n + M)"
    if smoothing.finite:
        blended, formula = blended + (half := half_loan(own, smoothing.base)), "(s + M * m + a * g) / (n + M + a)"
        yield _figure("a", half.count, "rows at the base rate, for a category of one class")
    yield _figure("blend", blended.total / blended.count, "rows and prior together", formula)
    shifted = "blend * exp(offset) / (blend * exp(offset) + 1 - blend)" if smoothing.binary else "blend + offset"
    if not height:
        yield _figure("offset", smoothing.offset, "what makes the column's mean the base rate")
    yield _figure("value", smoothing.blend(own, others), "the encoding", "blend" if height else shifted)
