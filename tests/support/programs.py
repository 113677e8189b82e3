"""Running programs from tests."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]

# A guest is slow to load plug-ins and to rewrite assertions.
PYTEST_IN_GUEST = (
    "env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 /usr/bin/python3 -m pytest --assert=plain -q".split()
)

Command = Sequence[str | Path]


def run(
    command: Command,
    *,
    check: bool = True,
    timeout: float = 120,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
) -> subprocess.CompletedProcess[str]:
    """Runs a command and captures its output. `env` adds to the environment.

    A time-out ends the command's whole process group and fails the test. With `check`, so does a
    non-zero exit status.
    """
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="backslashreplace",
        env={**os.environ, **(env or {})},
        cwd=cwd,
        start_new_session=True,
    ) as process:
        try:
            out, err = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired as late:
            so_far = ((late.stdout or b"") + (late.stderr or b"")).decode(errors="backslashreplace")
            raise AssertionError(f"{command} still ran after {timeout} s:\n{so_far}") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if check and process.returncode != 0:
        raise AssertionError(f"{command} exited with {process.returncode}:\n{out}{err}")
    return subprocess.CompletedProcess(command, process.returncode, out, err)
