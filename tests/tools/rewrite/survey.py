#!/usr/bin/python3
"""usage: survey.py PRIVCALL FOLDER...

Rewrites a copy of every program and library in the folders that needs it, scans each copy, and
prints the counts of docs/pkey.md. It changes nothing in the folders.
"""

import collections
import json
import subprocess
import sys
import tempfile
from pathlib import Path

LOADABLE_TYPES = (b"\2\0", b"\3\0")


def report_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def is_loadable(path):
    """Objects and archives have no addresses yet; what they are linked into gets rewritten."""
    with open(path, "rb") as file:
        header = file.read(18)
    return header.startswith(b"\x7fELF") and header[16:] in LOADABLE_TYPES


def main(privcall, *folders):
    scan = report_of(privcall, "scan", "--json", *folders)
    unsafe = collections.Counter(found["path"] for found in scan["findings"] if not found["safe"])
    paths = sorted(filter(is_loadable, unsafe))
    cases = collections.Counter()
    written = 0

    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / "copy"
            report = report_of(privcall, "rewrite", "--json", path, "-o", copy)
            if report["found"] != unsafe[path]:
                sys.exit(f"{path}: scan finds {unsafe[path]}, and rewrite {report['found']}")
            if copy.exists() and report_of(privcall, "scan", "--json", copy)["unsafe"]:
                sys.exit(f"{path}: its copy does not pass the scan")
            written += copy.exists()
        for found in report["occurrences"]:
            cases["rewritten" if found["rewritten"] else "left", found["case"]] += 1
            if not found["rewritten"]:
                print(f"left: {path} {found['address']:#x} {found['case']}")

    print(f"{scan['files']} files scanned, with {scan['code_bytes'] >> 20} MiB of code")
    print(f"{len(scan['errors'])} could not be scanned")
    print(f"{len(paths)} programs and libraries need rewriting; {written} have nothing left")
    print(f"{cases.total():6} found")
    for verdict in ("rewritten", "left"):
        counts = {case: n for (kind, case), n in cases.most_common() if kind == verdict}
        print(f"{sum(counts.values()):6} {verdict}")
        for case, count in counts.items():
            print(f"{count:10} {case}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
