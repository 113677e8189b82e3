"""OpenSSL's own TLS server, with the provider on."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from support.keys import Keys


@contextlib.contextmanager
def server(
    keys: Keys, certificate: Path, key: Path, *options: str | Path
) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Gives the process and its port."""
    # The machine's own settings may forbid an algorithm.
    command: list[str | Path] = ["env", "OPENSSL_CONF=/dev/null", keys.privcall, "run", "--"]
    command += [keys.program, "s_server", "-www", "-accept", "127.0.0.1:0"]
    command += ["-cert", certificate, "-key", key, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stdout or [] if line.startswith("ACCEPT"))
            yield process, line.rpartition(":")[2].strip()
        finally:
            process.kill()
