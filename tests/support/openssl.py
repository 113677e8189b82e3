"""The versions of OpenSSL whose programs must be able to load one build of the provider."""

import ssl
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.programs import SOURCE, run

SYSTEM_VERSION = "{}.{}".format(*ssl.OPENSSL_VERSION_INFO)
CONDA_VERSIONS = [each for each in ("3.0", "3.5", "4.0") if each != SYSTEM_VERSION]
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


def find(version: str, build: Path, static: bool = False) -> OpenSSL:
    """Installs the version under `build` first, unless it is the system's.

    With `static` it has a libcrypto.a, and may be an earlier release of the series.
    """
    if version == SYSTEM_VERSION:
        prefix = Path("/usr")
        lib = prefix / "lib" / sysconfig.get_config_var("MULTIARCH")
    else:
        prefix = build / "openssl" / (f"{version}-static" if static else version)
        lib = prefix / "lib"
        more = ["libopenssl-static"] if static else []
        run([SOURCE / "scripts/install-openssl", version, prefix, *more], timeout=600)
    found = OpenSSL(version, prefix / "bin/openssl", prefix / "include", lib)
    assert run([found.program, "version"]).stdout.startswith(f"OpenSSL {version}.")
    return found
