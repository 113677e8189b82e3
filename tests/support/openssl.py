"""The versions of OpenSSL whose programs must be able to load one build of the provider."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from support.programs import SOURCE, run

SYSTEM_VERSION = "3.0"
CONDA_VERSIONS = ["3.5", "4.0"]
VERSIONS = [
    SYSTEM_VERSION,
    *(pytest.param(each, marks=[pytest.mark.conda, pytest.mark.slow]) for each in CONDA_VERSIONS),
]


@dataclass(frozen=True)
class OpenSSL:
    version: str
    program: Path
    include: Path
    lib: Path

    @property
    def flags(self) -> list[str]:
        """What a compiler needs, after the sources, to build a program on this version."""
        paths = [f"-I{self.include}", f"-L{self.lib}", f"-Wl,-rpath,{self.lib}"]
        return [*paths, "-lssl", "-lcrypto"]


def find(version: str, build: Path) -> OpenSSL:
    """Installs the version under `build` first, unless it is the system's."""
    if version == SYSTEM_VERSION:
        prefix = Path("/usr")
        lib = prefix / "lib/x86_64-linux-gnu"
    else:
        prefix = build / "openssl" / version
        lib = prefix / "lib"
        run([SOURCE / "scripts/install-openssl", version, prefix], timeout=600)
    found = OpenSSL(version, prefix / "bin/openssl", prefix / "include", lib)
    assert run([found.program, "version"]).stdout.startswith(f"OpenSSL {version}.")
    return found
