"""Cross-fitting a file of any size: one pass tallies it by fold, and the next encodes each row from the other folds."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fedenc.client.deploy.loans import LoanReader
from fedenc.client.deploy.outcomes import Findings
from fedenc.client.encoders.column import FittedColumn
from fedenc.client.encoders.folds import without_each
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.node.tallies import Tallies, added_up
from fedenc.common.arrays import Floats, Ints, Tokens, map_columns
from fedenc.common.errors import InputError, counted
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.statistics.sampling import Sampling
from fedenc.common.statistics.tally import Tally, base_rate
from fedenc.common.tables.categories import find
from fedenc.common.tables.chunks import Chunk
from fedenc.common.tables.frames import Frame

FOLDS = 5


class CrossFitter:
    """Rows with an outcome are encoded from the other folds, and open ones from all of those."""

    _reader: LoanReader

    def __init__(self, encoder: TargetEncoder, reader: LoanReader, path: Path, held: int) -> None:
        self._lineages, self._log_odds = encoder.lineages, encoder.output == "log_odds"
        tallies = self._tally(reader, path, held)
        whole = tallies.whole.by_name
        sampling = Sampling(reader.config.goods_kept, base_rate(whole.count[0], whole.total[0]))

        def fit(name: str) -> tuple[FittedColumn, Floats]:
            found, recipe = tallies.columns[name], encoder.columns_[name].recipe
            column = FittedColumn.fit(found.names, sampling.restore(found.by_name), sampling.base, recipe)
            by_fold = sampling.restore(
                found.tally.grouped(found.group * len(found.names) + found.cell, FOLDS * len(found.names))
            )
            rest = Tally(*(without_each(figure.reshape(FOLDS, -1)) for figure in (by_fold.count, by_fold.total)))
            return column, column.without_folds(rest, level=True)

        self._columns = map_columns(fit, self._lineages, int(whole.count[0]))
        # The IDs are checked by now.
        self._reader = replace(self._reader, config=reader.config.model_copy(update={"loan_id": None}))
        self._rng = np.random.default_rng(0)

    def encode(self, chunk: Chunk) -> Floats:
        """Give it the chunks in order."""
        file, frame = self._reader.read(chunk), Frame(chunk.frame(self._reader.columns)).derived(self._lineages)
        folds, out = self._folds(int(file.known.sum())), np.empty((len(self._columns), frame.rows))
        positions = frame.locate(list(self._lineages))

        def encode(i: int) -> None:
            column, held_out = self._columns[i]
            rows = frame.spellings(positions[i], column.width)
            out[i] = column.lookup(rows.names)[rows.codes]
            if ((at := find(rows.names, column.names)[rows.codes[file.known]]) < 0).any():
                raise InputError("it changed while it was being read. Run the command again on a finished file.")
            out[i, file.known] = held_out[folds, at]
            if self._log_odds:
                out[i] = log_odds_ratio(out[i], column.smoothing.base)

        map_columns(encode, range(len(out)), frame.rows)
        return out

    def _folds(self, rows: int) -> Ints:
        """They do not depend on where the chunks end."""
        return (self._rng.random(rows) * FOLDS).astype(np.intp)

    def _tally(self, reader: LoanReader, path: Path, held: int) -> Tallies:
        self._reader, chunks = reader.chunks(path)
        self._rng, findings, ids = np.random.default_rng(0), list[Findings](), list[Tokens]()

        def parts() -> Iterator[Tallies]:
            for file in map(self._reader.read, chunks):
                findings.append(file.findings)
                ids.extend([] if file.ids is None else [file.ids])
                yield Tallies.of(
                    file.loans.columns,
                    self._lineages,
                    slice(None),
                    file.loans.label,
                    self._folds(file.loans.columns.rows),
                )

        tallies, found = added_up(parts()), Findings.sum(findings)
        reader.check(found, np.concatenate(ids) if ids else None, lambda: reader.chunks(path)[1])
        if tallies is None or found.labelled < held / 2:
            raise InputError(
                f"it has {counted(found.labelled, 'loan')} with outcomes, and the release has {held:,} of the bank's. "
                "--training encodes the rows from each other, so give the whole book, and split it afterwards."
            )
        return tallies
