"""The server's TLS certificate: from the consortium's own CA, or the operator's."""

import ipaddress
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedenc.common.errors import InputError

_CA_DAYS, _SERVER_DAYS = 3650, 730
_USAGES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_agreement"),
    *("key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)


def new_authority() -> bytes:
    """A CA's private key and certificate, as PEM."""
    key = ec.generate_private_key(ec.SECP384R1())
    name = _name(f"fedenc consortium CA {x509.random_serial_number() % 2**32:08x}")
    builder = _builder(name, name, key, _CA_DAYS, x509.BasicConstraints(ca=True, path_length=0), "key_cert_sign")
    return _pem(key, builder.sign(key, hashes.SHA384()))


def server_certificate(authority: bytes, hosts: list[str]) -> bytes:
    """A new private key, and its certificate for these host names or addresses, as PEM."""
    signer: Any = serialization.load_pem_private_key(authority, None)
    key, issuer = ec.generate_private_key(ec.SECP256R1()), x509.load_pem_x509_certificate(authority).subject
    leaf = x509.BasicConstraints(ca=False, path_length=None)
    builder = (
        _builder(_name("fedenc server"), issuer, key, _SERVER_DAYS, leaf, "digital_signature")
        .add_extension(x509.SubjectAlternativeName(map(_host, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    return _pem(key, builder.sign(signer, hashes.SHA384()))


def certificates_in(pem: bytes) -> str:
    """The certificates alone, without any private key that is beside them."""
    try:
        found = x509.load_pem_x509_certificates(pem)
    except ValueError:
        raise InputError("it holds no PEM certificate. Convert it with `openssl x509 -outform PEM`.") from None
    return "".join(certificate.public_bytes(serialization.Encoding.PEM).decode() for certificate in found)


def expiry(server_pem: Path) -> datetime:
    return x509.load_pem_x509_certificate(server_pem.read_bytes()).not_valid_after_utc


def server_context(certificate: Path, key: Path | None = None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"{certificate} cannot be used: {getattr(error, 'reason', None) or error.strerror}. "
            "It needs a PEM certificate, and the matching private key without a password."
        ) from None
    return context


def require_trusted(server: ssl.SSLContext, ca: str, host: str) -> None:
    """Shake hands in memory, as a bank will over the network."""
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.load_verify_locations(cadata=ca)
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = (client.wrap_bio(down, up, server_hostname=host), server.wrap_bio(up, down, server_side=True))
    try:
        for end in ends * 3:
            with suppress(ssl.SSLWantReadError):
                end.do_handshake()
    except ssl.SSLError as error:
        raise InputError(
            f"Banks would refuse the certificate for {host!r}: {getattr(error, 'verify_message', error.reason)}. "
            "Give `fedenc server certify` one that is in date and names that host, with its chain and its root CA."
        ) from None


def _builder(
    subject: x509.Name, issuer: x509.Name, key: Any, days: int, constraints: x509.BasicConstraints, usage: str
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(constraints, critical=True)
        .add_extension(x509.KeyUsage(**{name: name == usage for name in _USAGES}), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _pem(key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> bytes:
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain) + certificate.public_bytes(pem)
