"""Counts the instructions of nginx with session keys on pkey, for a machine that has no keys.

It runs the experiment of session_keys.py in the guest, where QEMU's -icount makes each instruction
take one nanosecond. Everything runs on one CPU, on which the kernel times user space exactly.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import experiments
import report
import session_keys
from rig import Failure, Rig

CPU = 1
GUEST = [str(Path(__file__).resolve().parents[2] / "scripts/guest"), "--no-module"]
GUEST += ["--qemu-arg", "-icount", "--qemu-arg", "shift=0", "--append", f"nohz_full={CPU}"]
SCALE = replace(experiments.QUICK, session_turn_ms=8)


def count(build: Path) -> None:
    os.sched_setaffinity(0, [CPU])
    with tempfile.TemporaryDirectory(prefix="bench-tls-") as folder:
        rig = Rig(build, Path(folder), (CPU, CPU))
        rig.make_keys()
        cases = list(session_keys.compare(rig, SCALE, ["plain", "pkey"]))
    print("Instructions in user space for each request or handshake:\n")
    print(report.instructions(cases))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder with the target bench-tls made")
    parser.add_argument("--in-guest", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.in_guest:
        os.execv(GUEST[0], [*GUEST, "--", sys.executable, "-B", *sys.argv, "--in-guest"])
    try:
        count(options.build.resolve())
    except Failure as error:
        sys.exit(f"bench-tls: {error}")


if __name__ == "__main__":
    main()
