"""The figures by which an encoder is chosen for one column."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fedenc.client.advice.kinds import Kind
from fedenc.client.advice.spellings import suggest_merges
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.scorecard.woe import information_value, woe_table
from fedenc.common.arrays import Flags, Floats
from fedenc.common.statistics.drift import psi
from fedenc.common.statistics.metrics import row_by_row
from fedenc.common.statistics.woe import information
from fedenc.common.tables.categories import MISSING, Factorised, factorise
from fedenc.common.tables.frames import Frame, Named

_RISKIEST, _PSI_BINS, _WORTH_A_PARENT = 10, 20, 0.01
_WORDS = [[{"pattern": r"\S+$"}], [{"pattern": r"^\S+"}]]


@dataclass
class Profile:
    column: str
    kind: Kind
    categories: int
    missing: float
    iv: float | None = None
    """Out of fold, with `parents`."""
    later_iv: float | None = None
    """On the later half of the loans, with the earlier half's WOE."""
    psi: float | None = None
    """Between the halves."""
    width: int = 0
    parents: list[Any] = field(default_factory=list)
    redundant_with: dict[str, float] = field(default_factory=dict)
    merges: list[dict[str, object]] = field(default_factory=list)
    riskiest: list[dict[Any, Any]] = field(default_factory=list)
    encoder: str | None = None
    reason: str = ""


def outline(column: str, kind: Kind, rows: Factorised) -> Profile:
    times = np.bincount(rows.codes, minlength=len(rows.names))
    blank = np.asarray(pc.equal(rows.names, MISSING))
    profile = Profile(column, kind, int(np.count_nonzero(times)), round(float(times[blank].sum() / times.sum()), 6))
    if kind == "code":
        profile.width = min(pc.max(pc.utf8_length(rows.names.filter(pc.ascii_is_decimal(rows.names)))).as_py(), 64)
    return profile


def measure(profile: Profile, rows: Factorised, labels: Floats, later: Flags) -> None:
    if profile.width:
        padded = factorise(rows.names, profile.width)
        rows = Factorised(padded.names, padded.codes[rows.codes])

    def part(kept: Any) -> Frame:
        return Frame(Named({"x": Factorised(rows.names, codes := rows.codes[kept])}, len(codes)))

    def fitted(parents: list[Any], kept: Any = slice(None)) -> TargetEncoder:
        return TargetEncoder(output="log_odds", parents={"x": parents}).fit(part(kept), labels[kept])

    def iv(encoder: TargetEncoder) -> float:
        return round(float(information_value(encoder).iloc[0]), 6)

    times = np.bincount(rows.codes, minlength=len(rows.names)).astype(np.float64)
    prefixes = [length for length in (4, 3, 2) if length < profile.width]
    spaced = times[np.asarray(pc.match_substring(rows.names, " "))].sum() > 0.2 * times.sum()
    candidates: list[Any] = [prefixes] if prefixes else _WORDS if spaced and profile.categories > 50 else []
    encoder = fitted([])
    for parents in candidates:
        if iv(other := fitted(parents)) > iv(encoder) + _WORTH_A_PARENT:
            encoder, profile.parents = other, parents
    profile.iv = iv(encoder)
    riskiest = woe_table(encoder).head(_RISKIEST)[["category", "rows", "bads", "woe"]]
    profile.riskiest = riskiest.astype({"rows": int, "bads": int}).round(4).to_dict("records")
    profile.merges = suggest_merges(rows.names, times) if profile.kind == "text" else []
    if all(len(np.unique(labels[half])) == 2 for half in (later, ~later)):
        (woe,) = fitted(profile.parents, ~later).encode(part(later))
        profile.later_iv = round(max(float(information(row_by_row(labels[later]), woe, woe).sum()), 0), 6)
        # The commonest categories have a bin each, missing has its own, and the rest share one.
        times[np.asarray(pc.equal(rows.names, MISSING))] = np.inf
        bins = np.minimum(np.argsort(np.argsort(-times, kind="stable")), _PSI_BINS)[rows.codes]
        profile.psi = round(
            psi(*(np.bincount(bins[half], minlength=_PSI_BINS + 1).astype(float) for half in (~later, later))), 6
        )
