"""What the commands make of a command line that is wrong, or partly wrong."""

import pytest

from support.programs import run


@pytest.mark.parametrize(
    "line",
    [
        "bench --rounds 0 --rounds 1 --only idle",
        "bench --only nothing --only idle",
        "bench --size 5 --help",
        "bench word",
        "doctor --js",
        "doctor --",
        "audit --reg",
        "audit --passphrase-file file",
    ],
)
def test_a_wrong_word_is_refused_whatever_follows(build, line):
    outcome = run([build / "bin/privcall", *line.split()], check=False)
    assert (outcome.returncode, outcome.stdout) == (2, "") and outcome.stderr


@pytest.mark.parametrize("line", ["audit --wrong --help", "audit --key -h", "bench word --help"])
def test_help_is_still_given(build, line):
    assert run([build / "bin/privcall", *line.split()]).stdout.startswith("usage: privcall")
