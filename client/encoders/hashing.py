"""Target encoding in constant memory."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from fedenc.client.encoders.folds import assign_folds, folds_rule, generator, others_by_fold
from fedenc.client.encoders.transformer import Rules, Transformer, at_least, target_for, whole_from
from fedenc.common.arrays import Flags, Floats, Ints, map_columns
from fedenc.common.statistics.tally import Tally, tally
from fedenc.common.tables.frames import Frame

# Fitted encoders depend on these, so they never change.
_KEY = "fedenc hashing 1"
_MULTIPLIERS = np.array([[0x9E3779B97F4A7C15], [0xC2B2AE3D27D4EB4F], [0xD6E8FEB86659FD93]], np.uint64)


class HashingEncoder(Transformer):
    """Hash each category into three sets of slots, and give the mean of its three slots' smoothed targets.

    It keeps no names, so its size does not grow with them. The hashes are the same in every process and on every
    machine. Missing is a category, and a new one gets whatever its slots hold. `fit_transform` cross-fits.

    Parameters
    ----------
    slots : int, default=4096
        In each set. Categories that share slots blur into each other.
    smooth : float, default=20
        The pseudo-rows at the base rate in each slot.
    cv, widths, random_state
        As for `TargetEncoder`.

    Examples
    --------
    >>> HashingEncoder(smooth=2).fit([["a"], ["a"], ["b"], ["b"]], [1, 1, 0, 0]).transform([["A"], ["new"]]).ravel()
    array([0.75, 0.5 ])
    """

    def __init__(
        self,
        *,
        slots: int = 4096,
        smooth: float = 20.0,
        cv: Any = 5,
        widths: Mapping[str, int] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.slots = slots
        self.smooth = smooth
        self.cv = cv
        self.widths = widths
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        self._fit(Frame.of(X), y, None, cross_fit=False)
        return self

    def fit_transform(self, X: Any, y: Any, groups: Any = None) -> Any:
        frame = Frame.of(X)
        return frame.like(self._fit(frame, y, groups, cross_fit=True), range(len(frame.names)))

    def transform(self, X: Any) -> Any:
        return self._looked_up(X, lambda column, names: self._values(self.slots_[column], self._slots_of(names)))

    def _seen(self, column: str, names: pa.Array) -> Flags:
        """As far as slots can tell."""
        return np.asarray((self.slots_[column].count[self._slots_of(names)] > 0).all(axis=0))

    def _fit(self, frame: Frame, y: Any, groups: Any, cross_fit: bool) -> Floats:
        self._check(frame, y)
        target, out = target_for(frame, y, "auto"), np.empty((len(frame.names), frame.rows * cross_fit))
        folds = assign_folds(self.cv, target.values, groups, generator(self.random_state)) if cross_fit else None
        self.base_rate_ = target.base

        def fit(i: int) -> Tally:
            rows = frame.spellings(i, self._width(frame.names[i]))
            slots = self._slots_of(rows.names)
            if folds is not None:
                rest, at = others_by_fold(rows.codes, len(rows.names), target, folds)
                each = (self._pooled(Tally(*fold), slots) for fold in zip(rest.count, rest.total, strict=True))
                np.concatenate([self._values(held, slots) for held in each]).take(at, out=out[i], mode="clip")
            return self._pooled(tally(rows.codes, len(rows.names), target), slots)

        self.slots_ = dict(zip(frame.names, map_columns(fit, range(len(frame.names)), frame.rows), strict=True))
        self._remember(frame.names, frame.names, frame)
        return out

    def _slots_of(self, names: pa.Array) -> Ints:
        """A row for each set: SipHash, and then a multiplicative hash of that."""
        hashed = pd.util.hash_array(names.to_numpy(zero_copy_only=False), hash_key=_KEY, categorize=False)
        within = ((hashed * _MULTIPLIERS) >> np.uint64(32)) % np.uint64(self.slots)
        slots: Ints = within.astype(np.intp) + self.slots * np.arange(len(_MULTIPLIERS))[:, None]
        return slots

    def _pooled(self, own: Tally, slots: Ints) -> Tally:
        repeated = Tally(np.tile(own.count, len(slots)), np.tile(own.total, len(slots)))
        return repeated.grouped(slots.ravel(), len(slots) * self.slots)

    def _values(self, held: Tally, slots: Ints) -> Floats:
        values: Floats = ((held.total + self.smooth * self.base_rate_) / (held.count + self.smooth))[slots].mean(axis=0)
        return values

    def _rules(self) -> Rules:
        return {
            "slots": whole_from(self.slots, 2, 2**24),
            "smooth": (at_least(self.smooth, 1e-9), "a number above 0"),
            "cv": folds_rule(self.cv),
        }
