"""A short seeded run of each libFuzzer target."""

import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RUNS = 5000
TARGETS = sorted(path.stem for path in HERE.glob("seeds/*.py"))
# These read with code of ring, of pkey and of the scanner.
MARKS = dict.fromkeys(["image", "short_call", "elf"], pytest.mark.mechanisms)


@pytest.mark.slow
@pytest.mark.parametrize(
    "target", [pytest.param(name, marks=MARKS.get(name, ())) for name in TARGETS]
)
def test_mutated_input_does_no_harm(build, run, target):
    command = [HERE / "run", target, "--runs", str(RUNS)]
    report = run(command, env={"PRIVCALL_BUILD": str(build)}, timeout=600).stdout
    runs, edges = map(int, re.search(r"(\d+) runs, .* (\d+) edges, no fault", report).groups())
    assert runs >= RUNS
    assert edges > 30, "the seeds do not get past the first checks"
