"""Counts the instructions of nginx with session keys on pkey, for a machine that has no keys.

It runs the experiment of session_keys.py in the guest, where QEMU's -icount makes each instruction
take one nanosecond. So the worker's CPU time is a count of its instructions, with the kernel's.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import experiments
import report
import session_keys
from rig import Failure, Rig

GUEST = [str(Path(__file__).resolve().parents[2] / "scripts/guest"), "--no-module"]
# With two CPUs, the instructions of one would pass for time on the other.
GUEST += [word for each in ("-icount", "shift=0", "-smp", "1") for word in ("--qemu-arg", each)]
CORES = (0, 0)
SCALE = replace(experiments.QUICK, session_turn_ms=8)


def count(rig: Rig) -> None:
    # A request then does not preempt the client, and the worker finds several, as a busy one does.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    cases = list(session_keys.compare(rig, SCALE, ["plain", "pkey"]))
    print("Instructions for each request or handshake, with those of the kernel:\n")
    print(report.instructions(cases))


def start_guest(build: Path) -> int:
    """The keys are made out here, where that is quick."""
    with tempfile.TemporaryDirectory(prefix="bench-tls-", dir=build) as folder:
        Rig(build, Path(folder), CORES).make_keys()
        again = [sys.executable, "-B", __file__, str(build), "--keys", folder]
        return subprocess.run([*GUEST, "--", *again]).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder with the target bench-tls made")
    parser.add_argument("--keys", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    try:
        if options.keys is None:
            sys.exit(start_guest(options.build.resolve()))
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(options.keys, folder, dirs_exist_ok=True)
            count(Rig(options.build, Path(folder), CORES))
    except (Failure, OSError) as error:
        sys.exit(f"bench-tls: {error}")


if __name__ == "__main__":
    main()
