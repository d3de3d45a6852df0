"""What a release is compared with: recent rows, or another release."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit, logit

from fedenc.client.encoders.column import FittedColumn
from fedenc.client.encoders.target_encoder import Scale
from fedenc.client.node.book import Book
from fedenc.client.releases.joint import JointTable
from fedenc.common.arrays import Floats
from fedenc.common.protocol.versions import redefined
from fedenc.common.statistics.drift import Shift, shift
from fedenc.common.statistics.sampling import Sampling
from fedenc.common.statistics.tally import Tally, Target, half_row_rate, tally
from fedenc.common.statistics.woe import one_left_out
from fedenc.common.tables.categories import MISSING, TEXT, find
from fedenc.common.tables.frames import Frame

_FEWEST_ADDED, _MOST_LEFT = 50, 0.2


@dataclass(frozen=True, eq=False)
class ObservedColumn:
    names: pa.Array
    """Of either side. The missing one is first."""
    rows_before: Floats
    rows: Floats
    rates_before: Tally
    rates: Tally
    """Each category's rate, as the rows that would say as much."""
    shift: Shift
    singles: Floats
    """Of the rows before, those in a category of one loan."""


@dataclass(frozen=True, eq=False)
class Observed:
    columns: dict[str, ObservedColumn]
    """Under the bank's own names."""
    loans_before: Tally
    loans: Tally
    newest: Tally
    """The loans that the release did not have, where they can be told apart."""


def observe_rows(joint: JointTable, table: Frame, labels: Floats, scale: Scale, sampled: bool) -> Observed:
    """`table` has the plan's column names. If it is `sampled`, its good loans are thinned as the book's are."""
    book, frame, columns = joint.received.disclosure.book, table.derived(joint.received.disclosure.plan.lineages), {}
    labelled, sampling = ~np.isnan(labels), book.sampling if sampled else Sampling(1, book.base)
    label = Target.of(labels[labelled], binary=True)
    loans = sampling.restore(Tally(np.array([label.count]), np.array([label.values.sum()])))
    for name, fitted in joint.columns().items():
        rows = frame.factorise(frame.locate([name])[0], fitted.width, keep=False)
        names = _union(fitted, rows.names)
        codes = find(rows.names, names)[rows.codes]
        outcomes = sampling.restore(tally(codes[labelled], len(names), label))
        mix = outcomes.count + np.bincount(codes[~labelled], minlength=len(names))
        before, base = _held(book, name, names), fitted.smoothing.base
        # New rows meet categories that they are not part of, so the reference leaves each loan out of its own.
        seen = np.concatenate([_scaled(fitted.names, fitted.encode(own), base) for own in one_left_out(fitted.own)])
        held = before.take(find(fitted.names, names))
        weights = np.concatenate([held.total, held.count - held.total, before.count[:1] * fitted.smoothing.neutral])
        moved = shift(np.append(seen, np.nan), weights, _scaled(names, fitted.lookup(names), base), mix)
        if scale == "log_odds":
            outcomes = _rebased(outcomes, half_row_rate(loans.count[0], loans.total[0]), base)
        columns[book.own_names.get(name, name)] = ObservedColumn(
            names, before.count, mix, _believed(fitted, names), outcomes, moved, _singles(book, name)
        )
    return Observed(columns, book.sampling.restore(book.whole.tally), loans, loans)


def observe_release(old: JointTable, new: JointTable, scale: Scale) -> Observed:
    """In the columns that mean the same in both."""
    was, now = old.received.disclosure.book, new.received.disclosure.book
    loans_before, loans = (book.sampling.restore(book.whole.tally) for book in (was, now))
    fitted, columns, cells = old.columns(), {}, {}
    for name, column in comparable(old, new).items():
        names = _union(fitted[name], column.names)
        cells[name] = (column, names, _held(was, name, names).count, _held(now, name, names).count)
    # A month's change is lost in the years before it, so the newest loans are compared. A dated book says which they
    # are. Otherwise they are the difference, if few loans have left.
    dated = now.whole.newest
    added = now.sampling.restore(dated) if dated else loans.without(loans_before, binary=True)
    left = 0 if dated else max((np.maximum(before - rows, 0).sum() for *_, before, rows in cells.values()), default=0)
    grown = added.count[0] >= _FEWEST_ADDED and left <= _MOST_LEFT * added.count[0]
    for name, (column, names, before, rows) in cells.items():
        rates, base = _believed(column, names), fitted[name].smoothing.base
        newest = _held(now, name, names, newest=True).count if dated else np.maximum(rows - before, 0)
        own_base = column.smoothing.base if scale == "log_odds" else base
        values = (_scaled(names, fitted[name].lookup(names), base), _scaled(names, column.lookup(names), own_base))
        columns[now.own_names.get(name, name)] = ObservedColumn(
            names,
            before,
            newest if grown else rows,
            _believed(fitted[name], names),
            _rebased(rates, own_base, base),
            shift(values[0], rows, values[1], rows),
            _singles(was, name),
        )
    return Observed(columns, loans_before, loans, added if grown else loans)


def comparable(old: JointTable, new: JointTable) -> Mapping[str, FittedColumn]:
    """The `new` release's columns whose categories are the `old` one's."""
    was, now = old.received.disclosure.plan, new.received.disclosure.plan
    per_column = ("columns", "widths", "missing_codes", "definitions", "parents", "crosses")
    stale = redefined(was, was.model_copy(update={key: getattr(now, key) for key in per_column})) or ()
    return {name: column for name, column in new.columns().items() if name not in stale}


def _union(column: FittedColumn, more: pa.Array) -> pa.Array:
    lineage = column.recipe.lineage
    return pc.unique(
        pa.concat_arrays([pa.array([lineage.name_of([MISSING] * len(lineage.inputs))], TEXT), column.names, more])
    )


def _held(book: Book, column: str, names: pa.Array, newest: bool = False) -> Tally:
    cells = book.columns[column]
    own, whole = ((part.newest if newest else None) or part.tally for part in (cells, book.whole))
    held = own.take(find(names, cells.names))
    # Neutral blanks have no cell.
    held.count[0] += whole.count[0] - held.count.sum()
    held.total[0] += whole.total[0] - held.total.sum()
    return book.sampling.restore(held)


def _singles(book: Book, column: str) -> Floats:
    cells = book.columns[column].tally
    singles: Floats = book.sampling.restore(cells).count[cells.count == 1].sum(keepdims=True)
    return singles


def _believed(column: FittedColumn, names: pa.Array) -> Tally:
    own, others, _ = column.figures(names)
    rows = own.count + column.smoothing.pseudo_rows(others).count
    return Tally(rows, rows * column.lookup(names))


def _scaled(names: pa.Array, rates: Floats, base: float) -> Floats:
    return np.where(np.asarray(pc.equal(names, MISSING)), np.nan, logit(rates) - logit(base))


def _rebased(cells: Tally, base: float, onto: float) -> Tally:
    rates = (cells.total / np.maximum(cells.count, 1e-300)).clip(0, 1)
    return Tally(cells.count, cells.count * expit(logit(rates) - logit(base) + logit(onto)))
