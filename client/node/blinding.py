"""A noised book under one run's tokens."""

from dataclasses import dataclass

import numpy as np

from fedenc.client.node.noise import NoisedBook
from fedenc.common.arrays import Floats, Ints, Tokens, gather, positions
from fedenc.common.protocol.tokens import column_key, tokens_of


@dataclass(frozen=True)
class Selection:
    """The bank's cells for the tokens that the server asks about, through all columns. Others' are empty."""

    book: NoisedBook
    tokens: dict[str, Tokens]
    at: dict[str, Ints]
    """Each token's position in the book's column, or -1."""

    @property
    def rows(self) -> Floats:
        return np.concatenate([gather(self.book.columns[column].tally.count, at) for column, at in self.at.items()])

    @property
    def draws(self) -> Floats:
        return np.concatenate([gather(self.book.columns[column].draws, at) for column, at in self.at.items()])

    def names(self, column: str) -> list[str]:
        """Of the selected categories that the bank holds."""
        at = self.at[column]
        names: list[str] = self.book.columns[column].names.take(at[at >= 0]).to_pylist()
        return names


class BlindedBook:
    def __init__(self, book: NoisedBook, blinding_key: bytes) -> None:
        self._book = book
        self._order: dict[str, Ints] = {}
        self.tokens: dict[str, Tokens] = {}
        for column, cells in book.columns.items():
            tokens = tokens_of(cells.names, column_key(blinding_key, column))
            self._order[column] = np.argsort(tokens)
            self.tokens[column] = tokens[self._order[column]]

    def select(self, tokens: list[Tokens]) -> Selection:
        wanted = dict(zip(self.tokens, tokens, strict=True))
        at = {name: gather(self._order[name], positions(wanted[name], own), -1) for name, own in self.tokens.items()}
        return Selection(self._book, wanted, at)
