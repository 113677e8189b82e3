"""Model-checks the process back end's hand-off with Spin."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

MODEL = Path(__file__).with_name("handoff.pml")
FAULTS = ["WAKE_ONLY", "CLEAR_THEN_WAKE", "NO_LATE_WAKE", "NO_DEATH_WAKE", "NO_LIVENESS_LOCK"]


def search(run, folder, *defines):
    run(["spin", *defines, "-a", MODEL], cwd=folder)
    run(["cc", "-O0", "-w", "-DSAFETY", "-DNOREDUCE", "-o", "pan", "pan.c"], cwd=folder)
    report = run([folder / "pan", "-m1000000"], cwd=folder).stdout
    assert "max search depth too small" not in report
    return int(re.search(r"errors: (\d+)", report)[1]), report


def test_no_wake_up_is_lost_whichever_side_dies_at_any_step(run, tmp_path):
    errors, report = search(run, tmp_path)
    print(report)
    assert errors == 0
    assert "Search not completed" not in report
    assert not re.search(
        r"\([1-9]\d* of \d+ states\)", report
    ), "part of the model is never reached"


@pytest.mark.parametrize("fault", FAULTS)
def test_the_model_catches_a_faulty_hand_off(run, tmp_path, fault):
    errors, report = search(run, tmp_path, f"-D{fault}")
    assert errors == 1
    assert "invalid end state" in report.partition("Full statespace")[0]
