"""Tokens: keyed hashes of category names, which banks can match and the server cannot read."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from cryptography.hazmat.primitives.ciphers import algorithms
from cryptography.hazmat.primitives.cmac import CMAC

from fedenc.common.arrays import Tokens
from fedenc.common.protocol.keystream import Keystream, derive_key, fresh_key

_SMALLEST_VOCABULARY = 64


def column_key(blinding_key: bytes, column: str) -> bytes:
    """A key per column, so that one name has unrelated tokens in two columns."""
    return derive_key(blinding_key, "tokens", column)


def tokens_of(names: pa.Array, key: bytes) -> Tokens:
    """The first 64 bits of each name's AES-CMAC. Two of a million names collide once in 37 million runs."""
    tags = map(tagger(key), names.cast(pa.large_binary()).to_numpy(zero_copy_only=False))
    return np.frombuffer(b"".join(tags), "<u8")[::2].astype(np.uint64)


def tagger(key: bytes) -> Callable[[bytes], bytes]:
    keyed = CMAC(algorithms.AES(key))

    def tag(name: bytes) -> bytes:
        mac = keyed.copy()
        mac.update(name)
        return mac.finalize()

    return tag


def padded(tokens: Tokens) -> Tokens:
    """Sorted among random tokens up to a power of two, to hide their order and exact number."""
    padding = Keystream(fresh_key()).integers(padded_size(len(tokens)) - len(tokens), np.uint64)
    return np.sort(np.concatenate([tokens, padding]))


def padded_size(tokens: int) -> int:
    return max(_SMALLEST_VOCABULARY, 1 << (tokens - 1).bit_length())
