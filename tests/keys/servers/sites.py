"""A key, its certificate and its link. Made in this process, since some tests need a thousand."""

import datetime
import functools

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa

from support.key_links import link_text
from support.programs import run

MAKERS = {
    "RSA": lambda: rsa.generate_private_key(65537, 2048),
    "P-256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "P-384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "P-521": lambda: ec.generate_private_key(ec.SECP521R1()),
    "secp224r1": lambda: ec.generate_private_key(ec.SECP224R1()),
    "Ed25519": ed25519.Ed25519PrivateKey.generate,
    "Ed448": ed448.Ed448PrivateKey.generate,
}
PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER
PKCS8 = serialization.PrivateFormat.PKCS8
TRADITIONAL = serialization.PrivateFormat.TraditionalOpenSSL


def certify(secret, name, kind):
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        subject, subject, secret.public_key(), x509.random_serial_number(), now - day, now + day
    )
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
    return builder.sign(secret, None if kind.startswith("Ed") else hashes.SHA256())


class Site:
    def __init__(self, privcall, folder, kind="P-256", name="site"):
        self.privcall, self.kind, self.name = privcall, kind, f"{name}.test"
        self.key = folder / f"{name}.key"
        self.certificate = folder / f"{name}.crt"
        self.key.touch(0o600)
        self.rotate()

    def rotate(self):
        """A new key and certificate, in the same files."""
        self.secret = MAKERS[self.kind]()
        self.key.write_bytes(self.encoded())
        self.certificate.write_bytes(certify(self.secret, self.name, self.kind).public_bytes(PEM))

    def encoded(self, encoding=PEM, form=PKCS8, passphrase=None):
        cipher = serialization.NoEncryption()
        if passphrase:
            cipher = serialization.BestAvailableEncryption(passphrase)
        return self.secret.private_bytes(encoding, form, cipher)

    @functools.cached_property
    def link(self):
        link = self.key.with_suffix(".vault.pem")
        run([self.privcall, "key", "link", self.key, "-o", link], timeout=300)
        return link

    def write_link(self):
        """Writes the documented format, without the command and its vault."""
        self.link = self.key.with_suffix(".vault.pem")
        self.link.write_bytes(link_text(self.key))
        self.link.chmod(0o600)
        return self
