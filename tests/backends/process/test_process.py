"""What the `process` back end promises beyond the conformance suite."""

from pathlib import Path

import pytest

from support import cmocka

HERE = Path(__file__).parent

WITH_SWAP = """
modprobe zram
echo 64M >/sys/block/zram0/disksize
busybox mkswap /dev/zram0
busybox swapon /dev/zram0
exec "$@"
"""


@pytest.fixture(scope="module")
def folder(build):
    with cmocka.public_copy(build, "process-user", "process-root", "process-swap") as copy:
        yield copy


@pytest.mark.parametrize("name", cmocka.cases(cmocka.names_in(*HERE.glob("user/*.c"))))
def test_as_user(folder, name):
    cmocka.assert_passes([*cmocka.as_user(name), folder / "process-user", name])


@pytest.mark.slow
def test_as_root(folder):
    count = len(cmocka.names_in(*HERE.glob("root/*.c")))
    cmocka.assert_passes([*cmocka.as_root(), folder / "process-root"], count, timeout=700)


@pytest.mark.slow
@pytest.mark.guest
@pytest.mark.parametrize("prefix", ["with_swap_", "without_swap_"])
def test_locked_memory(folder, prefix):
    count = sum(name.startswith(prefix) for name in cmocka.names_in(HERE / "swap.c"))
    setup = ["sh", "-ec", WITH_SWAP, "sh"] if prefix == "with_swap_" else []
    command = [*cmocka.DROP_PRIVILEGES, folder / "process-swap", f"{prefix}*"]
    cmocka.assert_passes([*cmocka.IN_GUEST, *setup, *command], count, timeout=700)
