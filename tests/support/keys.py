"""Keys, link files and certificates for tests. No private key is committed."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess

from support.key_links import armour, element
from support.programs import run

CURVES = ["P-256", "P-384", "P-521"]
EDDSA = ["ED25519", "ED448"]
KINDS = ["RSA-2048", *CURVES, *EDDSA]
ML_DSA = ["ML-DSA-44", "ML-DSA-65", "ML-DSA-87"]
SLH_DSA = [
    f"SLH-DSA-{family}-{bits}{aim}"
    for family in ("SHA2", "SHAKE")
    for bits in (128, 192, 256)
    for aim in "sf"
]
ML_KEM = ["ML-KEM-512", "ML-KEM-768", "ML-KEM-1024"]


@dataclass(frozen=True)
class Identity:
    key: Path
    link: Path
    public: Path
    certificate: Path  # self-signed with the plain key, for localhost


def generation_options(kind: str) -> list[str]:
    if kind.startswith(("P-", "secp", "brainpool")):
        return ["-algorithm", "EC", "-pkeyopt", f"ec_paramgen_curve:{kind}"]
    algorithm, _, bits = kind.rpartition("-")
    if not algorithm.startswith("RSA"):
        return ["-algorithm", kind]
    return ["-algorithm", algorithm, "-pkeyopt", f"rsa_keygen_bits:{bits}"]


def prime_of(group: str) -> int:
    command = ["openssl", "genpkey", "-genparam", "-algorithm", "DH", "-pkeyopt", f"group:{group}"]
    listing = run(["openssl", "asn1parse"], stdin=run(command).stdout).stdout
    return int(re.findall(r"INTEGER +:(\w+)", listing)[0], 16)


def large_rsa(bits: int) -> str:
    """From two published primes, since a search for two can take minutes."""
    p, q, e = prime_of(f"modp_{bits // 2}"), prime_of(f"ffdhe{bits // 2}"), 65537
    d = pow(e, -1, (p - 1) * (q - 1) // 2)
    numbers = [0, p * q, e, d, p, q, d % (p - 1), d % (q - 1), pow(q, -1, p)]
    fields = b"".join(element(0x02, each.to_bytes(each.bit_length() // 8 + 1)) for each in numbers)
    return armour("RSA PRIVATE KEY", element(0x30, fields)).decode()


def generate(kind: str, path: Path, program: str | Path = "openssl") -> None:
    if kind in ("RSA-8192", "RSA-16384"):
        run(["openssl", "pkey", "-out", path], stdin=large_rsa(int(kind[4:])))
    else:
        run([program, "genpkey", "-quiet", *generation_options(kind), "-out", path], timeout=800)


class Keys:
    """Works in `folder`. Keys are kept in the build folder, since large ones take long to make."""

    def __init__(self, build: Path, folder: Path, program: str | Path = "openssl") -> None:
        self.program = program
        self.privcall = build / "bin" / "privcall"
        self.cache = build / "tests" / "generated-keys"
        self.folder = folder

    def key(self, kind: str) -> Path:
        cached = self.cache / f"{kind}.key"
        if not cached.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            partial = cached.with_suffix(f".{os.getpid()}")
            generate(kind, partial, self.program)
            partial.rename(cached)
        return Path(shutil.copy(cached, self.folder))

    def link(self, key: Path, *options: str | Path) -> Path:
        link = key.with_name(f"{key.name}.link")
        run([self.privcall, "key", "link", key, "-o", link, *options])
        return link

    def identity(self, kind: str) -> Identity:
        key = self.key(kind)
        public, certificate = key.with_suffix(".pub"), key.with_suffix(".crt")
        run([self.program, "pkey", "-in", key, "-pubout", "-out", public])
        run(
            [
                self.program,
                "req",
                "-x509",
                "-key",
                key,
                "-subj",
                "/CN=localhost",
                "-out",
                certificate,
            ]
        )
        return Identity(key, self.link(key), public, certificate)

    def openssl(self, *arguments: str | Path, check: bool = True) -> CompletedProcess[str]:
        """Runs the openssl command with the provider on."""
        command = [self.privcall, "run", "--", self.program, *arguments]
        return run(command, check=check, cwd=self.folder)
