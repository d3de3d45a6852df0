"""The first round: banks sign fresh keys, and derive masks and a blinding key that the server lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from pydantic import ValidationError

from fedenc.common.protocol.keystream import derive_key, digest, fresh_key
from fedenc.common.protocol.masks import Masker
from fedenc.common.protocol.messages import Hello, KeysReply, KeysRequest, Reason, Refusal, VocabularyRequest
from fedenc.common.protocol.plan import Member, Plan

_SEAL = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)


@dataclass(frozen=True)
class Identity:
    """A bank's name and its long-lived private keys."""

    name: str
    signing_key: Ed25519PrivateKey = field(default_factory=Ed25519PrivateKey.generate, repr=False)
    sealing_key: X25519PrivateKey = field(default_factory=X25519PrivateKey.generate, repr=False)

    @property
    def member(self) -> Member:
        return Member(
            name=self.name,
            signing_key=self.signing_key.public_key().public_bytes_raw().hex(),
            sealing_key=self.sealing_key.public_key().public_bytes_raw().hex(),
        )


@dataclass(frozen=True)
class Secrets:
    """What a completed handshake gives a bank."""

    session: bytes
    masker: Masker = field(repr=False)
    blinding_key: bytes = field(repr=False)


class Handshake:
    """One bank's side of the first round of one run."""

    def __init__(self, identity: Identity, plan: Plan, invitation: KeysRequest) -> None:
        self._identity, self._plan, self._invitation = identity, plan, invitation
        self._exchange_key = X25519PrivateKey.generate()
        share, context = fresh_key(), digest("share", invitation.digest(), identity.name)
        hello = Hello(
            bank=identity.name,
            invitation=invitation,
            exchange_key=self._exchange_key.public_key().public_bytes_raw(),
            sealed_shares=[
                _SEAL.encrypt(share, X25519PublicKey.from_public_bytes(bytes.fromhex(bank.sealing_key)), context)
                for bank in plan.banks
            ],
        )
        body = hello.model_dump_json().encode()
        self.reply = KeysReply(hello=body, signature=identity.signing_key.sign(digest("hello", body)))

    def complete(self, request: VocabularyRequest) -> Secrets:
        """Check that the whole roster signed for this run, and derive the run's secrets."""
        roster, name = self._plan.banks, self._identity.name
        if not len(request.hellos) == len(request.signatures) == len(roster):
            raise Refusal(Reason.ROSTER)
        hellos = [
            verify_hello(KeysReply(hello=body, signature=signature), bank, self._plan, self._invitation)
            for body, signature, bank in zip(request.hellos, request.signatures, roster, strict=True)
        ]
        seat = [bank.name for bank in roster].index(name)
        if request.hellos[seat] != self.reply.hello:
            raise Refusal(Reason.ORDER)
        try:
            shares = [
                _SEAL.decrypt(
                    hello.sealed_shares[seat],
                    self._identity.sealing_key,
                    digest("share", self._invitation.digest(), hello.bank),
                )
                for hello in hellos
            ]
            pairwise = {
                hello.bank: self._exchange_key.exchange(X25519PublicKey.from_public_bytes(hello.exchange_key))
                for hello in hellos
                if hello.bank != name
            }
        except (InvalidTag, ValueError):
            raise Refusal(Reason.MALFORMED) from None
        session = session_of(request.hellos)
        return Secrets(session, Masker(name, pairwise, session), derive_key(digest(*shares), "blinding", session))


def verify_hello(reply: KeysReply, bank: Member, plan: Plan, invitation: KeysRequest) -> Hello:
    """The first message, if `bank` signed it in answer to this invitation."""
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(bank.signing_key))
        key.verify(reply.signature, digest("hello", reply.hello))
        hello = Hello.model_validate_json(reply.hello)
    except InvalidSignature:
        raise Refusal(Reason.SIGNATURE) from None
    except ValidationError:
        raise Refusal(Reason.MALFORMED) from None
    if hello.bank != bank.name or hello.invitation != invitation:
        raise Refusal(Reason.SIGNATURE)
    if len(hello.sealed_shares) != len(plan.banks):
        raise Refusal(Reason.MALFORMED)
    return hello


def session_of(hellos: Sequence[bytes]) -> bytes:
    return digest("session", *hellos)
