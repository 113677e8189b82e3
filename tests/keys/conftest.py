"""A build whose key vault has the post-quantum kinds, whichever libcrypto the system has."""

import pytest

from support import openssl as versions
from support.keys import Keys
from support.programs import SOURCE, run


@pytest.fixture(scope="session")
def new_build(build):
    if versions.SYSTEM_VERSION != "3.0":
        return build
    lib = versions.find("3.5", build, static=True).lib
    folder = build / "tests" / "on-openssl-3.5"
    options = ["-DPRIVCALL_MECHANISMS=OFF", "-DPRIVCALL_SEALED=OFF", "-DCMAKE_BUILD_TYPE=None"]
    options += [f"-DCMAKE_{kind}_LINKER_FLAGS=-Wl,-rpath,{lib}" for kind in ("EXE", "MODULE")]
    chosen = {"PKG_CONFIG_PATH": str(lib / "pkgconfig")}
    # Several test runs may ask at once.
    alone = ["flock", folder.parent]
    run(
        [*alone, "cmake", "-S", SOURCE, "-B", folder, "-G", "Ninja", *options],
        env=chosen,
        timeout=600,
    )
    targets = ["privcall-cli", "privcall-key", "privcall-run", "privcall-audit", "privcall-serve"]
    targets.append("privcall-status")
    run([*alone, "ninja", "-C", folder, *targets], timeout=600)
    return folder


@pytest.fixture
def new_keys(build, new_build, tmp_path):
    """As `keys`, with the commands of OpenSSL 3.5. A test needs the marks `long` and `conda`."""
    return Keys(new_build, tmp_path, versions.find("3.5", build).program)
