"""Hashes, derived keys and random streams, all from `cryptography`."""

import os
from typing import Any

import numpy as np
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import DTypeLike, NDArray

from fedenc.common.arrays import Floats

KEY_BYTES = 32


def digest(*parts: bytes | str) -> bytes:
    """SHA-256 of the parts, each behind its length so that no two lists hash alike."""
    state = hashes.Hash(hashes.SHA256())
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "big"))
        state.update(data)
    return state.finalize()


def derive_key(secret: bytes, *purpose: bytes | str) -> bytes:
    return HKDF(hashes.SHA256(), KEY_BYTES, salt=None, info=digest("fedenc", *purpose)).derive(secret)


def fresh_key() -> bytes:
    return os.urandom(KEY_BYTES)


class Keystream:
    """Random numbers from AES-256-CTR. Unlike NumPy's, those seen say nothing of the rest."""

    def __init__(self, key: bytes) -> None:
        self._cipher = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()

    def integers(self, size: int, dtype: DTypeLike) -> NDArray[Any]:
        """Uniform over the whole range of `dtype`."""
        wire = np.dtype(dtype).newbyteorder("<")
        return np.frombuffer(self._cipher.update(bytes(size * wire.itemsize)), wire)

    def uniform(self, size: int) -> Floats:
        """Uniform on the open interval from 0 to 1."""
        numbers: Floats = ((self.integers(size, np.uint64) >> np.uint64(12)) + 0.5) / 2.0**52
        return numbers
