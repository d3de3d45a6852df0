"""Pairwise masks: each bank's vector looks random, and only the sum over all banks means anything.

Every pair of banks shares a secret. From it both derive the same stream of integers; one adds it and the
other subtracts it, in arithmetic that wraps, so that the streams cancel in the sum.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fedenc.common.protocol.keystream import Keystream, derive_key


class Masker:
    """One bank's masks for one run."""

    def __init__(self, bank: str, secrets: Mapping[str, bytes], session: bytes) -> None:
        self._bank = bank
        self._secrets = secrets
        self._session = session
        self._used: set[str] = set()

    def mask(self, values: NDArray[Any], dtype: DTypeLike, purpose: str, request: bytes) -> bytes:
        """Mask whole numbers. Masks cancel only if every bank was sent the same `request`."""
        if purpose in self._used:
            raise RuntimeError(f"the masks for {purpose!r} are spent: a second use would expose a difference")
        limits, banks = np.iinfo(np.dtype(dtype).name), len(self._secrets) + 1
        if values.size and not -(-limits.min // banks) <= int(values.min()) <= int(values.max()) <= limits.max // banks:
            raise OverflowError(f"the sum of {banks} banks' {purpose} might not fit in {limits.dtype}")
        self._used.add(purpose)
        masked = values.astype(np.dtype(dtype).newbyteorder("<")).ravel()
        for peer, secret in self._secrets.items():
            key = derive_key(secret, "mask", self._session, purpose, request)
            combine = np.add if self._bank < peer else np.subtract
            combine(masked, Keystream(key).integers(masked.size, dtype), out=masked)
        return masked.tobytes()


def unmask(vectors: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The true sum, given every bank's masked vector."""
    total = vectors[0].copy()
    for vector in vectors[1:]:
        total += vector
    return total
