"""What joining is worth to each bank, measured on rows that no method has seen."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from fedenc.client.node.book import Loans
from fedenc.client.releases.joint import planned_encoder
from fedenc.common.arrays import Flags, Floats, Ints, gather, ratio
from fedenc.common.errors import InputError
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics.metrics import auc_and_ks, log_loss
from fedenc.common.statistics.tally import Tally, Target, tally
from fedenc.common.tables.categories import Factorised, find
from fedenc.common.tables.frames import Frame
from fedenc.simulations.federation import run_federation
from fedenc.simulations.plain import plain_encodings

POOLED_SMOOTHING = 20
MEANINGS = {
    "alone": "each bank's own rows only",
    "plain": "intervals sent in the clear, which reveals counts",
    "joint": "fedenc, with masks, blinding and noise",
    "pooled": f"all rows in one place, smoothed with m = {POOLED_SMOOTHING}",
}


@dataclass(frozen=True)
class _Cells:
    """One bank's held-out rows of one column in one fold, by category."""

    actual: Tally
    predicted: dict[str, Floats]
    base: Floats
    released: Flags
    truth: Floats


@dataclass(frozen=True)
class _Bank:
    columns: dict[str, Factorised]
    categorical: pd.DataFrame
    label: Floats
    folds: Ints
    truth: dict[str, Floats]
    """Per column, each category's true rate: NaN unless the bank is generated."""

    def loans(self, rows: Flags) -> Loans:
        return Loans(Frame(self.categorical[rows]), Target.of(self.label[rows], binary=True))


def evaluate(
    banks: Mapping[str, Loans],
    settings: Settings,
    seed: int,
    folds: int = 5,
    true_rates: Mapping[str, Floats] | None = None,
    on_fold: Callable[[], None] = lambda: None,
) -> pd.DataFrame:
    """Scores by bank, column and method, from a whole federation per fold.

    `gain` is the fall in log loss from predicting the bank's own base rate, times 1000. `error` is the root
    mean square distance from each category's true rate, if `true_rates` gives each row's.
    """
    rng = np.random.default_rng(seed)
    prepared = {
        name: _prepare(name, loans, (true_rates or {}).get(name), settings, folds, rng) for name, loans in banks.items()
    }
    cells = defaultdict(list)
    for fold in range(folds):
        for key, held_out in _hold_out(prepared, fold, settings, seed * folds + fold):
            cells[key].append(held_out)
        on_fold()
    return pd.DataFrame(
        {"bank": bank, "column": column, "method": method, **_score(parts, method)}
        for (bank, column), parts in cells.items()
        for method in MEANINGS
    )


def summarise(scores: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Scores averaged over all but `by` and the method, with each bank weighted by its rows."""
    keys = [scores[key] for key in [*by, "method"]]
    numbers = scores.drop(columns=["bank", "column", "method", "rows"])
    weights = numbers.notna().mul(scores["rows"], axis=0)
    means = (numbers * weights).groupby(keys, sort=False).sum() / weights.groupby(keys, sort=False).sum()
    calibration = means["predicted"] / means["actual"].where(means["actual"] > 0)
    return means.assign(calibration=calibration).reset_index()


def _prepare(
    name: str, loans: Loans, true_rates: Floats | None, settings: Settings, folds: int, rng: np.random.Generator
) -> _Bank:
    label = loans.label.values
    if len(label) < 2:
        raise InputError(f"bank {name!r}: it has one row, so none can be held out. Leave it out, as --banks N does.")

    def factorised(frame: Frame, names: Sequence[str]) -> dict[str, Factorised]:
        return {
            c: frame.factorise(i, settings.widths.get(c, 0)) for i, c in zip(frame.locate(names), names, strict=True)
        }

    columns = factorised(loans.columns.derived(settings.lineages), settings.columns)
    categorical = {
        c: pd.Categorical.from_codes(rows.codes, pd.Index(rows.names.to_pandas()))
        for c, rows in factorised(loans.columns, settings.inputs).items()
    }
    # Dealt out in order of label, so that folds share a base rate and their predictions rank together.
    shuffled = rng.permutation(len(label))
    dealt = np.empty(len(label), np.intp)
    dealt[shuffled[np.argsort(label[shuffled], kind="stable")]] = np.arange(len(label)) % folds
    truth = {c: _mean_by_category(rows, true_rates) for c, rows in columns.items()}
    return _Bank(columns, pd.DataFrame(categorical), label, dealt, truth)


def _mean_by_category(rows: Factorised, values: Floats | None) -> Floats:
    if values is None:
        return np.full(len(rows.names), np.nan)
    cells = tally(rows.codes, len(rows.names), Target.of(values, binary=False))
    return ratio(cells.total, cells.count, np.nan)


def _hold_out(
    banks: Mapping[str, _Bank], fold: int, settings: Settings, seed: int
) -> Iterator[tuple[tuple[str, str], _Cells]]:
    training = {name: bank.loans(bank.folds != fold) for name, bank in banks.items()}
    run = run_federation(training, settings, seed, cross_fit=False)
    books = list(run.books.values())
    plain = {column: plain_encodings(books, column, settings.min_banks) for column in settings.columns}
    everyone = {
        column: union_categoricals([bank.categorical[column][bank.folds != fold] for bank in banks.values()])
        for column in settings.inputs
    }
    labels = np.concatenate([loans.label.values for loans in training.values()])
    pooled = (
        planned_encoder(settings)
        .set_params(smooth=POOLED_SMOOTHING, missing="category")
        .fit(pd.DataFrame(everyone), labels)
    )
    for name, bank in banks.items():
        if not (held_out := bank.folds == fold).any():
            continue
        alone = planned_encoder(settings).fit(training[name].columns, training[name].label.values)
        encoders = {"alone": alone, "joint": run.encoders[name], "pooled": pooled}
        label = Target.of(bank.label[held_out], binary=True)
        for column, rows in bank.columns.items():
            actual = tally(rows.codes[held_out], len(rows.names), label)
            present = np.flatnonzero(actual.count)
            names = rows.names.take(present)
            predicted = {method: encoder.columns_[column].lookup(names) for method, encoder in encoders.items()}
            predicted["plain"] = gather(plain[column][1], find(names, plain[column][0]), alone.base_rate_)
            released = run.received[name].evidence.columns[column].locate(names) >= 0
            base = np.full(len(present), alone.base_rate_)
            yield (name, column), _Cells(actual.take(present), predicted, base, released, bank.truth[column][present])


def _score(folds: list[_Cells], method: str) -> dict[str, float]:
    def joined(part: Callable[[_Cells], Floats | Flags]) -> Floats:
        return np.concatenate([part(cells) for cells in folds], dtype=np.float64)

    actual = Tally(joined(lambda cells: cells.actual.count), joined(lambda cells: cells.actual.total))
    predicted = joined(lambda cells: cells.predicted[method])
    loss, (auc, ks) = log_loss(predicted, actual), auc_and_ks(predicted, actual)

    def mean(values: Floats) -> float:
        return float(np.average(values, weights=actual.count))

    return {
        "rows": int(actual.count.sum()),
        "log_loss": loss,
        "gain": 1000 * (log_loss(joined(lambda cells: cells.base), actual) - loss),
        "auc": auc,
        "ks": ks,
        "predicted": mean(predicted),
        "actual": mean(actual.total / actual.count),
        "covered": mean(joined(lambda cells: cells.released)),
        "error": mean((predicted - joined(lambda cells: cells.truth)) ** 2) ** 0.5,
    }
