"""The scanner's specimen as an object, an archive, a library and a static program."""

import subprocess
import tempfile
from pathlib import Path

SPECIMEN = Path(__file__).resolve().parents[2] / "tools/scan/specimen.s"
LONG_NAME = "a-member-with-a-long-name.o"
SMALL = ["-z", "noseparate-code", "-z", "norelro"]
COMMANDS = [
    ["as", SPECIMEN, "-o", LONG_NAME],
    ["ar", "rcD", "archive", LONG_NAME],
    ["ld", *SMALL, "-shared", "--eh-frame-hdr", LONG_NAME, "-o", "library"],
    ["ld", *SMALL, "-shared", "--eh-frame-hdr", "-s", LONG_NAME, "-o", "stripped"],
    ["ld", *SMALL, "-e", "whole", LONG_NAME, "-o", "program"],
]


def seeds():
    with tempfile.TemporaryDirectory() as folder:
        for command in COMMANDS:
            subprocess.run(command, cwd=folder, check=True)
        for path in sorted(Path(folder).iterdir()):
            yield path.read_bytes()
