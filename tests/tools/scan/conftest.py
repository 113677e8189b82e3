import json
from pathlib import Path

import pytest

SPECIMEN = Path(__file__).parent / "specimen.s"


@pytest.fixture(scope="session")
def command(build):
    return [build / "bin" / "privcall", "scan"]


@pytest.fixture(scope="session")
def scan(command, run):
    """The JSON report, with the exit status as `status`."""

    def scan(*arguments):
        result = run([*command, "--json", *arguments], check=False, timeout=600)
        return {**json.loads(result.stdout), "status": result.returncode}

    return scan


@pytest.fixture(scope="session")
def specimens(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("specimens")
    for step in (
        ["as", SPECIMEN, "-o", "object"],
        ["ar", "rc", "archive", "object"],
        ["ld", "-shared", "--eh-frame-hdr", "object", "-o", "library"],
        ["ld", "-e", "whole", "object", "-o", "program"],
        ["strip", "library", "-o", "stripped-library"],
        ["strip", "program", "-o", "stripped-program"],
    ):
        run(step, cwd=folder)
    return folder
