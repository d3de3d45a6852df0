"""A bank's private keys. They are made at the bank, and only their public halves leave it, on its card."""

import os
from functools import cached_property
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from pydantic import Field

from fedenc.common.documents import Document
from fedenc.common.errors import InputError, StorageError
from fedenc.common.protocol.card import Card
from fedenc.common.protocol.handshake import Identity
from fedenc.common.protocol.keystream import fresh_key


class Keys(Document):
    """Each in hexadecimal."""

    noun = "key file"

    name: str
    signing: str = Field(pattern="^[0-9a-f]{64}$", repr=False)
    sealing: str = Field(pattern="^[0-9a-f]{64}$", repr=False)
    node: str = Field(pattern="^[0-9a-f]{96}$", repr=False)
    noise: str = Field(pattern="^[0-9a-f]{64}$", repr=False)

    @classmethod
    def generate(cls, name: str) -> Self:
        identity, node = Identity(name), ec.generate_private_key(ec.SECP384R1())
        return cls(
            name=name,
            signing=identity.signing_key.private_bytes_raw().hex(),
            sealing=identity.sealing_key.private_bytes_raw().hex(),
            node=f"{node.private_numbers().private_value:096x}",
            noise=fresh_key().hex(),
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise StorageError(f"{path} can be read by other users. Run: chmod 400 {path}")
        try:
            return super().read(path)
        except InputError:
            # The usual message would quote a key.
            raise StorageError(f"{path} cannot be read, or is damaged. Check its owner, or restore it.") from None

    @cached_property
    def identity(self) -> Identity:
        return Identity(
            self.name,
            Ed25519PrivateKey.from_private_bytes(bytes.fromhex(self.signing)),
            X25519PrivateKey.from_private_bytes(bytes.fromhex(self.sealing)),
        )

    @cached_property
    def node_key(self) -> ec.EllipticCurvePrivateKey:
        return ec.derive_private_key(int(self.node, 16), ec.SECP384R1())

    @property
    def card(self) -> Card:
        point = self.node_key.public_key().public_bytes(Encoding.X962, PublicFormat.CompressedPoint)
        return Card.of({**self.identity.member.model_dump(), "node_key": point.hex()})
