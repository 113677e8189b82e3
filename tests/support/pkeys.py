"""Runs commands where there are protection keys: here, or else in the guest."""

import functools
from pathlib import Path

import pytest

from support.cmocka import IN_GUEST, pretends_to_lack
from support.programs import Command


@functools.cache
def has_keys() -> bool:
    """Whether this machine has keys. PRIVCALL_TEST_WITHOUT_KEYS=1 makes it seem to have none."""
    if pretends_to_lack("KEYS"):
        return False
    return "ospke" in Path("/proc/cpuinfo").read_text().split()


def with_keys() -> Command:
    """What to put before a command that needs keys. A boot takes seconds, so batch commands."""
    return [] if has_keys() else IN_GUEST


# For a test that uses with_keys().
KEYED_MARKS = [pytest.mark.mechanisms] + ([] if has_keys() else [pytest.mark.guest])
