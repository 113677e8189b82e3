"""The count of nginx's instructions on pkey is whole. It always needs the emulator."""

import re
import sys

import pytest

from support.programs import run

pytestmark = [pytest.mark.mechanisms, pytest.mark.guest, pytest.mark.thorough]


def test_each_case_has_both_counts_and_their_ratio(source, build):
    command = [sys.executable, source / "bench/tls/count_instructions.py", build]
    text = run(command, timeout=700).stdout.replace(",", "")
    rows = re.findall(r"^\| 1\.[23] \| .+? \| (\d+) \| (\d+) \| \S+ \| (\S+) \|$", text, re.M)
    assert len(rows) == 22
    for plain, pkey, ratio in rows:
        assert float(ratio) == pytest.approx(int(plain) / int(pkey), abs=0.001)
