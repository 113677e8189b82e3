"""What the `process` back end promises beyond the conformance suite."""

from pathlib import Path

import pytest

from support import cmocka

HERE = Path(__file__).parent
AS_ROOT = cmocka.names_in(*HERE.glob("root/*.c"))
LOCKED_MEMORY = cmocka.names_in(HERE / "swap.c")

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
@pytest.mark.root
def test_as_root(folder):
    cmocka.assert_passes([*cmocka.as_root(), folder / "process-root"], len(AS_ROOT), timeout=700)


@pytest.mark.slow
@pytest.mark.guest
@pytest.mark.parametrize("has_swap", [True, False], ids=["with swap", "without"])
def test_locked_memory(folder, has_swap):
    choose = cmocka.marked if has_swap else cmocka.not_marked
    names = choose("SWAP", LOCKED_MEMORY)
    setup = ["sh", "-ec", WITH_SWAP, "sh"] if has_swap else []
    command = [*cmocka.DROP_PRIVILEGES, folder / "process-swap", *names]
    cmocka.assert_passes([*cmocka.IN_GUEST, *setup, *command], len(names), timeout=700)
