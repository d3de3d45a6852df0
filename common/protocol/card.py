"""A bank's public card: all that the operator needs to enrol it."""

from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import Field, field_validator

from fedenc.common.protocol.plan import Member


class Card(Member):
    noun = "card"

    node_key: str = Field(pattern="^0[23][0-9a-f]{96}$")
    """The P-384 key with which its SuperNode signs in, as a compressed point."""

    @field_validator("name")
    @classmethod
    def _is_plain(cls, name: str) -> str:
        if not name.isprintable() or name != name.strip():
            raise ValueError(f"the name {name!r} has unseen characters or outer spaces: take them out")
        return name

    @field_validator("node_key")
    @classmethod
    def _is_a_point(cls, key: str) -> str:
        try:
            _public_key(key)
        except ValueError:
            raise ValueError("node_key is damaged: ask the bank for its card again") from None
        return key

    @property
    def member(self) -> Member:
        return Member(**self.model_dump(include=set(Member.model_fields)))

    @property
    def keys_shown(self) -> set[str]:
        return {self.signing_key, self.sealing_key, self.node_key}

    @property
    def node_public_key(self) -> ec.EllipticCurvePublicKey:
        return _public_key(self.node_key)


def _public_key(point: str) -> ec.EllipticCurvePublicKey:
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP384R1(), bytes.fromhex(point))
