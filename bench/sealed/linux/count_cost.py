"""Counts what sealing adds to Linux's system calls, and prints it beside the paper's figures.

An ordinary instruction costs 1, and a sealing operation the cycles that the engine takes for it.
These are counts and not times: there are no caches, no pipeline and no timer interrupts.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean

HERE = Path(__file__).resolve().parent
SEALED = HERE.parents[2] / "src/sealed"
BASELINE = "unsealed"
# Each kernel, with the paper's name for its configuration.
CONFIGURATIONS = {
    "return-addresses": "RA",
    "function-pointers": "FP",
    "data": "NON-CONTROL",
    "full": "FULL",
}
KERNELS = [BASELINE, *CONFIGURATIONS]
ENTRIES = 8
SECONDS = 600


@dataclass
class Count:
    """Of all the rounds of one workload on one kernel."""

    rounds: int
    instructions: int  # Each sealing operation and key write is one of these.
    operations: int
    key_writes: int
    hits: int
    cycles: int
    cycles_without_buffer: int

    def cost(self, has_buffer: bool) -> int:
        cycles = self.cycles if has_buffer else self.cycles_without_buffer
        return self.instructions - self.operations + cycles


# By kernel, and then by workload.
Counts = dict[str, dict[str, Count]]


def run(command: Sequence[str | Path], **settings: str) -> str:
    done = subprocess.run(
        command,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        sys.exit(f"count_cost: {command[0]} failed:\n{last_words(done.stdout)}\n{done.stderr}")
    return done.stdout


def last_words(console: str) -> str:
    lines = [line for line in console.splitlines() if line and not line.startswith("clb ")]
    return "\n".join(lines[-40:])


def trace(build: Path, kernel: str, workloads: list[str]) -> str:
    firmware = build / "src/sealed/riscv/firmware-trace.elf"
    command: list[str | Path] = [SEALED / "linux/boot", firmware, build, kernel]
    command += [HERE / "workloads.c", *workloads]
    # A random layout of memory would change how many page tables a process needs.
    console = run(command, BOOT_OPTIONS="quiet norandmaps", BOOT_SECONDS=str(SECONDS))
    if "\ninit: exit status 0\n" not in console:
        sys.exit(f"count_cost: the workloads failed on {kernel}:\n{last_words(console)}")
    return console


def replay(build: Path, traces: Iterable[str]) -> list[tuple[dict[str, int], dict[str, int]]]:
    """The engine's counts for each part of the traces, with its buffer and without."""
    with tempfile.NamedTemporaryFile("w", prefix="privcall-trace-") as file:
        file.writelines(traces)
        file.flush()
        options = ["--keep", str(build / "sealed-engine"), "--entries", f"{ENTRIES},0"]
        output = run([SEALED / "hardware/evaluate", *options, "replay", file.name])
    rows = [json.loads(line) for line in output.splitlines()]
    return list(zip(rows[: len(rows) // 2], rows[len(rows) // 2 :], strict=True))


def measure(build: Path, workloads: list[str]) -> Counts:
    traces = {kernel: trace(build, kernel, workloads) for kernel in KERNELS}
    parts = iter(replay(build, traces.values()))
    counts: Counts = {kernel: {} for kernel in KERNELS}
    for kernel, console in traces.items():
        # A workload's name follows the part that counts. The other parts are warm-ups.
        for name, rounds in re.findall(r"^clb c \w+\n(?:workload (\S+) (\d+)$)?", console, re.M):
            buffered, bare = next(parts)
            if name:
                counts[kernel][name] = Count(
                    rounds=int(rounds),
                    instructions=buffered["instructions"],
                    operations=buffered.get("encrypts", 0) + buffered.get("decrypts", 0),
                    key_writes=buffered.get("key_writes", 0),
                    hits=buffered.get("hits", 0),
                    cycles=buffered.get("cycles", 0),
                    cycles_without_buffer=bare.get("cycles", 0),
                )
        if len(counts[kernel]) != len(set(re.findall(r"^workload .*", console, re.M))):
            sys.exit(f"count_cost: {kernel} printed amid the counts:\n{last_words(console)}")
    return counts


def overheads(counts: Counts, kernel: str, has_buffer: bool = True) -> list[float]:
    return [
        counts[kernel][name].cost(has_buffer) / plain.instructions - 1
        for name, plain in counts[BASELINE].items()
    ]


def hit_rates(counts: Counts, kernel: str) -> list[float | None]:
    return [c.hits / c.operations if c.operations else None for c in counts[kernel].values()]


def mean_hit_rate(counts: Counts, kernel: str) -> float | None:
    rates = [rate for rate in hit_rates(counts, kernel) if rate is not None]
    return mean(rates) if rates else None


def percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        cells = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
        print(f"| {' | '.join(cells)} |")


def print_workloads(counts: Counts) -> None:
    plain, full = counts[BASELINE], counts["full"]
    columns = [
        ["Workload", *plain],
        ["Instructions", *(f"{c.instructions / c.rounds:,.0f}" for c in plain.values())],
        *([name, *map(percent, overheads(counts, k))] for k, name in CONFIGURATIONS.items()),
        ["FULL: operations", *(f"{c.operations / c.rounds:,.0f}" for c in full.values())],
        ["FULL: hits", *map(percent, hit_rates(counts, "full"))],
    ]
    print_table([list(row) for row in zip(*columns, strict=True)])


def print_means(counts: Counts) -> None:
    def overhead(has_buffer: bool) -> list[str]:
        return [percent(mean(overheads(counts, k, has_buffer))) for k in CONFIGURATIONS]

    hits = [percent(mean_hit_rate(counts, kernel)) for kernel in CONFIGURATIONS]
    print_table(
        [
            ["Mean of the workloads", *CONFIGURATIONS.values(), "The paper's FULL, on an FPGA"],
            [f"Overhead, {ENTRIES} entries", *overhead(True), "2.5% (LMbench), 2.6% (UnixBench)"],
            ["Overhead, no buffer", *overhead(False), "4.5% (UnixBench)"],
            [f"Hits, {ENTRIES} entries", *hits, "51.7% (UnixBench)"],
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder, with the five kernels")
    parser.add_argument("workloads", nargs="*", help="by name; the default is all")
    parser.add_argument("--json", type=Path, help="a file for the raw counts")
    options = parser.parse_args()

    counts = measure(options.build.resolve(), options.workloads)
    if options.json:
        options.json.write_text(json.dumps(counts, default=asdict, indent=1))
    print("Counts, not times. Instructions are of one round on the unsealed kernel. In an")
    print("overhead, an instruction costs 1, and a sealing operation the engine's cycles.\n")
    print_workloads(counts)
    print("\nThe paper's overheads are measured times, and ours are counts.\n")
    print_means(counts)


if __name__ == "__main__":
    main()
