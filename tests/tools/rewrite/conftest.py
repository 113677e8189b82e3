import json
from pathlib import Path

import pytest

from support import programs


class Tools:
    def __init__(self, build):
        self.privcall = build / "bin/privcall"
        self.sanitized = build / "tests/rewrite-sanitized"
        self.run_cases = build / "tests/rewrite-run-cases"
        self.at_load = {"LD_PRELOAD": str(build / "tests/rewrite-at-load.so")}

    def link(self, path, text, *flags, language="assembler"):
        programs.run(["gcc", "-x", language, "-", "-x", "none", "-o", path, *flags], stdin=text)
        return path

    def attempt(self, path, output):
        """The report of the command, built with sanitizers."""
        done = programs.run([self.sanitized, "--json", path, "-o", output], check=False)
        assert done.stdout, done.stderr
        report = json.loads(done.stdout)
        assert done.returncode == (1 if report["left"] else 0), done.stderr
        assert Path(output).exists() == (report["left"] == 0)
        return report

    def unsafe_count(self, path):
        done = programs.run([self.privcall, "scan", "--json", path], check=False)
        report = json.loads(done.stdout)
        assert report["errors"] == []
        return report["unsafe"]

    def rewrite(self, path, output):
        """Rewrites all that the scanner finds, and returns the occurrences."""
        report = self.attempt(path, output)
        assert [found for found in report["occurrences"] if not found["rewritten"]] == []
        assert report["found"] == self.unsafe_count(path)
        assert self.unsafe_count(output) == 0
        return report["occurrences"]


@pytest.fixture(scope="session")
def tools(build):
    return Tools(build)
