"""Prints what a token costs with privcall, as a ratio to its cost with cryptography.

docs/figures.md has the method. It needs the privcall package and PyJWT.
"""

import argparse
import contextlib
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cryptography
import jwt
import privcall
from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

CLAIMS = {"sub": "1234567890", "scope": "read write", "exp": 2_000_000_000}
MESSAGE = bytes(100)
DENSE_CALLS, SPARSE_CALLS = 300, 20
PAUSE_SECONDS = 300e-6

Call = Callable[[], object]


def dense(call: Call) -> float:
    """Gives the mean time of a call in microseconds, as sparse() does."""
    call()  # which wakes the vault
    start = time.perf_counter()
    for _ in range(DENSE_CALLS):
        call()
    return (time.perf_counter() - start) / DENSE_CALLS * 1e6


def sparse(call: Call) -> float:
    total = 0.0
    for _ in range(SPARSE_CALLS):
        time.sleep(PAUSE_SECONDS)
        start = time.perf_counter()
        call()
        total += time.perf_counter() - start
    return total / SPARSE_CALLS * 1e6


def calls_with(key: Any, fernet: Any) -> dict[str, Call]:
    token = fernet.encrypt(MESSAGE)
    return {
        "ES256": lambda: jwt.encode(CLAIMS, key, algorithm="ES256"),
        "Fernet, encrypt": lambda: fernet.encrypt(MESSAGE),
        "Fernet, decrypt": lambda: fernet.decrypt(token),
    }


def compare(calls: list[Call], pace: Callable[[Call], float], rounds: int) -> list[str]:
    """Gives the first call's time, and each other's ratio to it."""
    times: list[list[float]] = [[] for _ in calls]
    for first in range(rounds):
        for turn in range(first, first + len(calls)):
            times[turn % len(calls)].append(pace(calls[turn % len(calls)]))
    cells = [f"{statistics.median(times[0]):.1f} µs"]
    for own in times[1:]:
        ratios = [ours / plain for ours, plain in zip(own, times[0], strict=True)]
        low, median, high = statistics.quantiles(ratios, method="inclusive")
        cells.append(f"{median:.2f} ({low:.2f}-{high:.2f})")
    return cells


@contextlib.contextmanager
def key_service(program: str, folder: Path) -> Iterator[Callable[[Path], Path]]:
    """Gives a function that makes a service link."""
    registry = ["--registry", str(folder / "registry")]

    def link(file: Path) -> Path:
        made = file.with_suffix(".link")
        command = [program, "key", "link", str(file), "-o", str(made), "--service", *registry]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return made

    with subprocess.Popen([program, "serve", *registry], stderr=subprocess.PIPE) as service:
        try:
            if not any(b"listening at" in line for line in service.stderr or ()):
                raise SystemExit("`privcall serve` did not start")
            yield link
        finally:
            service.terminate()


def measure(program: str, folder: Path, rounds: int) -> None:
    key, secret = ec.generate_private_key(ec.SECP256R1()), Fernet.generate_key()
    key_file, secret_file = folder / "site.key", folder / "fields.key"
    key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    secret_file.write_bytes(secret)
    with key_service(program, folder) as link:
        setups = [calls_with(key, Fernet(secret))] + [
            calls_with(privcall.load_private_key(first), privcall.Fernet.from_file(second))
            for first, second in [(key_file, secret_file), (link(key_file), link(secret_file))]
        ]
        print(f"| Token | Pace | cryptography {cryptography.__version__} | File | Service link |")
        print("|---|---|---|---|---|")
        for pace in dense, sparse:
            for name in setups[0]:
                cells = compare([setup[name] for setup in setups], pace, rounds)
                print("|", " | ".join([name, pace.__name__, *cells]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("privcall", help="the privcall command, which runs the key service")
    parser.add_argument("--rounds", type=int, default=100, help="at least 2; 100 by default")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    with tempfile.TemporaryDirectory() as folder:
        measure(options.privcall, Path(folder), options.rounds)


if __name__ == "__main__":
    main()
