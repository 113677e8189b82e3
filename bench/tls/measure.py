"""Measures keys in a vault against plain ones, and prints the tables of docs/figures.md."""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import experiments
import report
import session_keys
from rig import Failure, Rig, adopt_orphans, choose_cores

PARTS = {
    "handshakes": (experiments.handshakes, report.handshakes),
    "connections": (experiments.connections, report.connections),
    "tasks": (experiments.tasks, report.tasks),
    "signatures": (experiments.signatures, report.signatures),
    "pkcs11": (experiments.pkcs11, report.pkcs11),
    "round-robin": (experiments.round_robin, report.round_robin),
    "loading": (experiments.loading, report.loading),
    "files": (experiments.files, report.files),
    "session-keys": (session_keys.throughput, report.session_keys),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder with the target bench-tls made")
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    parser.add_argument("--quick", action="store_true", help="a trial, too short to mean anything")
    parser.add_argument("--output", type=Path, help="where to write (default: BUILD/bench/tls)")
    options = parser.parse_args()
    if not (options.build / "bench/tls/bench-tls-client").is_file():
        parser.error(f"the benchmark is not built in {options.build}; run `make bench-tls`")
    return options


def measure(rig: Rig, options: argparse.Namespace) -> None:
    scale = experiments.QUICK if options.quick else experiments.FULL
    output = options.output or rig.build / "bench/tls"
    output.mkdir(parents=True, exist_ok=True)
    turns = {}
    print(report.machine(), flush=True)
    rig.make_keys()
    for part in dict.fromkeys(options.only or PARTS):
        experiment, tables = PARTS[part]
        cases = list(experiment(rig, scale))
        print("", "\n\n".join(tables(cases)), sep="\n", flush=True)
        turns[part] = [asdict(case) for case in cases]
        (output / "turns.json").write_text(json.dumps(turns))
        if part == "files":
            (output / "tls-files.svg").write_text(report.plot(cases))
            print(f"\nThe plot is {output / 'tls-files.svg'}.")


def main() -> None:
    options = parse_options()
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the servers are ended
        signal.signal(number, signal.default_int_handler)
    try:
        adopt_orphans()
        with tempfile.TemporaryDirectory(prefix="bench-tls-") as folder:
            measure(Rig(options.build.resolve(), Path(folder), choose_cores()), options)
    except (Failure, OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"bench-tls: {error}")
    except KeyboardInterrupt:
        sys.exit("bench-tls: interrupted")


if __name__ == "__main__":
    main()
