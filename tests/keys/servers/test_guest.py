"""Some nginx tests again, in one boot of the guest: on `ring`, and on a machine with swap."""

import pytest

from keys.servers.processes import PYTHON
from support import cmocka
from support.programs import SOURCE, run

CHOSEN = [
    "rotated_key and Nginx-P-256",
    "four_unprivileged_workers",
    "less_usual_keys and Ed25519",
    "low_lock_limit and 64",
    "low_lock_limit and not 64",
]
# An emulator is slow to make RSA keys, and to search memory.
DEARER = ["rotated_key and Nginx-RSA", "plain_key_in_nginx and P-256"]
WITH_SWAP = """
modprobe zram && echo 64M >/sys/block/zram0/disksize &&
    /sbin/mkswap /dev/zram0 && /sbin/swapon /dev/zram0 && exec "$@"
"""


@pytest.mark.slow
@pytest.mark.guest
@pytest.mark.parametrize(
    "chosen", [CHOSEN, pytest.param(DEARER, marks=pytest.mark.thorough)], ids=["cheap", "dear"]
)
def test_nginx_passes_on_ring(build, chosen):
    guest = [cmocka.GUEST, "--timeout", "800", "--"]
    settings = {"PRIVCALL_BUILD": str(build), "PRIVCALL_TEST_BACKEND": "ring"}
    files = [f"tests/keys/servers/test_{name}.py" for name in ("recipes", "nginx", "proof")]
    # The emulator is slow to load plug-ins and to rewrite assertions.
    again = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", PYTHON, "-m", "pytest", "--assert=plain"]
    again += ["-q", "-k", " or ".join(chosen), *files]
    command = [*guest, "sh", "-c", WITH_SWAP, "sh", *again]
    output = run(command, env=settings, cwd=SOURCE, timeout=850).stdout
    assert f"\n{len(chosen)} passed, " in output, output
