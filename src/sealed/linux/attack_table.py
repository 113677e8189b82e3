"""Plays each scenario of user/scenarios.h on the unsealed and the sealed Linux, and prints a table.

Exits with 1 unless every outcome is the expected one. See docs/sealed-linux.md.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKS, SUCCEEDS, GETS_NOTHING = "works", "succeeds", "gets nothing"
FAILED_CHECK, BROKEN_CHAIN, WILD_JUMP = "failed check", "broken chain", "jump to garbage"
USER_MODE = "stays in user mode"

# What the console shows for each outcome. The first that matches counts.
SIGNS = {
    SUCCEEDS: r"^gained$|runs the intruder's choice of code",
    FAILED_CHECK: r"sealed: failed check",
    BROKEN_CHAIN: r"sealed: the chain of an interrupt context is broken",
    # These causes are faults on fetching an instruction.
    WILD_JUMP: r"cause: 0+[1c]\n(.*\n)*Kernel panic - not syncing: Fatal exception$",
    USER_MODE: r"cause: 0+[1c]\ninit: exit status 11$",
    GETS_NOTHING: r"^nothing gained\ninit: exit status 0$",
    WORKS: r"^all works\ninit: exit status 0$",
}

# Each scenario's kind, and its outcomes on the unsealed and the sealed kernel.
SCENARIOS = {
    "work": ("No attack", WORKS, WORKS),
    "overwrite-return-address": ("1 Return-oriented programming", SUCCEEDS, WILD_JUMP),
    "overwrite-function-pointer": ("2 Jump-oriented programming", SUCCEEDS, WILD_JUMP),
    "overwrite-key": ("3 Data corruption", SUCCEEDS, FAILED_CHECK),
    "read-memory": ("4 Data leak", SUCCEEDS, GETS_NOTHING),
    "overwrite-uid": ("5 Privilege escalation", SUCCEEDS, FAILED_CHECK),
    "overwrite-switch": ("6 SELinux bypass", SUCCEEDS, FAILED_CHECK),
    "overwrite-context": ("7 Interrupt context", SUCCEEDS, BROKEN_CHAIN),
    "swap-function-pointers": ("8 Code pointer substitution", SUCCEEDS, WILD_JUMP),
    "splice-contexts": ("Not in the paper", SUCCEEDS, BROKEN_CHAIN),
    "forge-user-context": ("Not in the paper", SUCCEEDS, USER_MODE),
    "abandon-context": ("Not in the paper", SUCCEEDS, GETS_NOTHING),
    "swap-page-tables": ("Not in the paper", SUCCEEDS, FAILED_CHECK),
    "swap-credentials": ("Remains open", SUCCEEDS, SUCCEEDS),
}


def play(build: Path, kernel: str, scenario: str) -> str:
    """Gives the outcome, or the whole console if it shows none."""
    firmware = build / "src/sealed/riscv/firmware.elf"
    console = subprocess.run(
        [HERE / "boot", firmware, build, kernel, HERE / "user/init.c", scenario],
        env=os.environ | {"BOOT_OPTIONS": "loglevel=5"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        errors="replace",
        check=False,
    ).stdout
    played = console.partition("the guest plays\n")[2]
    return next((each for each, sign in SIGNS.items() if re.search(sign, played, re.M)), console)


def count_pointers(build: Path) -> Counter[str]:
    """Counts the sealed kernel's function pointers by what the plug-in said of each."""
    lines = (build / "sealed-linux/full/pointers").read_text().splitlines()
    return Counter(line.partition("' ")[2] for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder, with both kernels")
    build = parser.parse_args().build
    print("Fields and static variables that hold a function:")
    for verdict, count in count_pointers(build).most_common():
        print(f"{count:6}  {verdict}")
    print(f"\n{'':31}{'Scenario':28}{'Unsealed':12}Sealed")
    wrong = []
    for scenario, (kind, *expected) in SCENARIOS.items():
        found = [play(build, kernel, scenario) for kernel in ("unsealed", "full")]
        print(f"{kind:31}{scenario:28}{found[0]:12}{found[1]}", flush=True)
        if found != expected:
            wrong.append(scenario)
    if wrong:
        sys.exit(f"sealed-linux: not as expected: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
