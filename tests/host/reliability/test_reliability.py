"""Argument passing against a model, ThreadSanitizer, and a short soak. Each has a control."""

import re
import sys
from pathlib import Path

import pytest

from support import cmocka

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
RACES = [
    (f"races-{part}", name)
    for part in ("host", "dispatch")
    for name in cmocka.names_in(HERE / f"{part}_races.c")
]
HALTING = ["env", "TSAN_OPTIONS=halt_on_error=1"]


def test_random_calls_of_random_routines_do_as_the_model_says(build, run):
    command = [*cmocka.accepting_swap(), sys.executable, HERE / "properties.py", build]
    report = run(command, timeout=600).stdout
    for outcome in ("success", "ENOSPC", "ERANGE", "E2BIG", "EIO"):
        assert outcome in report.splitlines()[0]
    assert report.count("found a planted fault") == 3


@pytest.mark.parametrize(("program", "name"), RACES)
def test_thread_sanitizer_finds_no_race(build, program, name):
    cmocka.assert_passes([*HALTING, build / "tests" / program, name])


@pytest.mark.parametrize(
    ("program", "name"),
    [
        ("races-host", "opening_and_closing_do_not_race"),
        ("races-dispatch", "set_up_routines_the_lock_and_other_routines_do_not_race"),
    ],
)
def test_thread_sanitizer_finds_a_lock_that_is_left_out(build, run, program, name):
    outcome = run([*HALTING, "PLANT_FAULT=1", build / "tests" / program, name], check=False)
    assert outcome.returncode != 0
    assert "ThreadSanitizer: data race" in outcome.stdout


def soak(build, run, *arguments):
    command = [*cmocka.accepting_swap(), build / "tests/soak", "150000", *arguments]
    return run(command, check=False, timeout=600)


def test_64_threads_with_forks_and_signals_get_right_answers_in_flat_memory(build, run):
    outcome = soak(build, run)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    calls, forks, signals = map(int, re.findall(r"^(\d+) (\d+) (\d+) \|", outcome.stdout, re.M)[-1])
    assert calls >= 150000 and forks > 0 and signals > 0


@pytest.mark.parametrize(("fault", "check"), [("lie", "mixed("), ("leak", "vault_heap_kib")])
def test_the_soak_notices_a_planted_fault(build, run, fault, check):
    outcome = soak(build, run, fault)
    assert outcome.returncode == 1
    assert check in outcome.stderr
