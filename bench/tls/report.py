"""Turns cases into Markdown tables and a plot."""

import os
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from experiments import WORKERS, Case
from rig import run

HANDSHAKE_TARGET = 0.95
CONNECTION_TARGETS = {"without TLS": 0.95, "with TLS": 0.85}
TASKS_TARGET = 4
SIGNATURE_TARGET = 1.5
ROUND_ROBIN_TARGET = 1.6
LOAD_TARGET = 2
TENFOLD_LOAD_TARGET = 12

Row = Sequence[str]


@dataclass(frozen=True)
class Spread:
    lower: float
    median: float
    upper: float

    def __str__(self) -> str:
        return f"{self.median:.3f} ({self.lower:.2f}-{self.upper:.2f})"


def median(case: Case, subject: str, measure: str) -> float:
    return statistics.median(turns[subject][measure] for turns in case.rounds)


def ratio(case: Case, measure: str, subject: str = "linked", baseline: str = "plain") -> Spread:
    """Divides within each round, so that a change in the machine's speed cancels."""
    ratios = [turns[subject][measure] / turns[baseline][measure] for turns in case.rounds]
    return Spread(*statistics.quantiles(ratios, method="inclusive"))


def verdict(is_met: bool, target: str) -> str:
    return f"{target}: {'met' if is_met else 'MISSED'}"


def at_most(spread: Spread, target: float) -> Row:
    return [str(spread), verdict(spread.median <= target, f"≤ {target}")]


def at_least(spread: Spread, target: float) -> Row:
    return [str(spread), verdict(spread.median >= target, f"≥ {target}")]


def table(header: str, rows: Iterable[Row]) -> str:
    names = header.split(", ")
    lines = [f"| {' | '.join(row)} |" for row in [names, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(names), *lines[1:]])


def medians(case: Case, measure: str, subjects: Iterable[str], digits: int = 0) -> Row:
    return [f"{median(case, subject, measure):,.{digits}f}" for subject in subjects]


def rate_row(case: Case) -> Row:
    return [
        *case.name,
        *medians(case, "per_second", ["plain", "linked", "softhsm"]),
        str(ratio(case, "per_second", "softhsm")),
        *at_least(ratio(case, "per_second"), HANDSHAKE_TARGET),
    ]


def cpu_row(case: Case) -> Row:
    return [
        *case.name,
        *medians(case, "client_us", ["plain"]),
        *medians(case, "server_us", ["plain", "linked"]),
        *medians(case, "helper_us", ["linked"]),
        *medians(case, "server_us", ["softhsm"]),
        str(ratio(case, "server_us", "softhsm")),
        str(ratio(case, "server_us")),
    ]


def handshakes(cases: list[Case]) -> Iterator[str]:
    ratios = "SoftHSM / plain, Linked / plain"
    yield "Full handshakes per second:"
    yield table(f"Key, Layout, Plain, Linked, SoftHSM, {ratios}, Target", map(rate_row, cases))
    yield "CPU time per handshake, in µs:"
    columns = "Key, Layout, Client, Plain, Linked, Of that in the vault, SoftHSM"
    yield table(f"{columns}, {ratios}", map(cpu_row, cases))


def connections(cases: list[Case]) -> Iterator[str]:
    def row(case: Case) -> Row:
        ending = at_least(ratio(case, "per_second"), CONNECTION_TARGETS[case.name[1]])
        return [*case.name, *medians(case, "per_second", ["plain", "linked"]), *ending]

    yield "Connections to PostgreSQL per second:"
    yield table("Key, Connection, Plain, Linked, Linked / plain, Target", map(row, cases))


def tasks(cases: list[Case]) -> Iterator[str]:
    def row(case: Case) -> Row:
        share = median(case, "linked", "tasks") / WORKERS
        return [
            *case.name,
            *medians(case, "tasks", ["plain", "linked"]),
            *medians(case, "processes", ["linked"]),
            f"{share:.2f}",
            verdict(share <= TASKS_TARGET, f"≤ {TASKS_TARGET}"),
        ]

    yield f"Tasks of nginx with {WORKERS} workers:"
    yield table("State, Plain, Linked, In processes, Linked / workers, Target", map(row, cases))


def time_row(case: Case) -> Row:
    return [*case.name, *medians(case, "us", ["plain", "linked"], digits=1)]


def signatures(cases: list[Case]) -> Iterator[str]:
    yield "One P-256 signature, in µs:"
    rows = ([*time_row(case), *at_most(ratio(case, "us"), SIGNATURE_TARGET)] for case in cases)
    yield table("Layout, Pace, Plain, Linked, Linked / plain, Target", rows)


def round_robin(cases: list[Case]) -> Iterator[str]:
    yield "One P-256 signature, with many keys in turn, in µs:"
    rows = ([*time_row(case), *at_most(ratio(case, "us"), ROUND_ROBIN_TARGET)] for case in cases)
    yield table("Keys, Plain, Linked, Linked / plain, Target", rows)


def loading(cases: list[Case]) -> Iterator[str]:
    (case,) = cases
    few, many = case.name

    def row(label: str, subject: str, baseline: str, target: float | None) -> Row:
        spread = ratio(case, "ms", subject, baseline)
        ending = at_most(spread, target) if target else [str(spread), "none"]
        return [label, *medians(case, "ms", [subject, baseline]), *ending]

    yield "Loading P-256 keys, in ms:"
    rows = [
        row(f"{few} linked / {few} plain", "few linked", "few plain", LOAD_TARGET),
        row(f"{many} linked / {many} plain", "many linked", "many plain", None),
        row(f"{many} linked / {few} linked", "many linked", "few linked", TENFOLD_LOAD_TARGET),
    ]
    yield table("Keys, First, Second, Ratio, Target", rows)


def files(cases: list[Case]) -> Iterator[str]:
    yield "Time per request with ab and RSA-2048, in µs:"
    rows = ([*time_row(case), str(ratio(case, "us"))] for case in cases)
    yield table("Connection, File (KB), Plain, Linked, Linked / plain", rows)


def plot(cases: list[Case]) -> str:
    """The files experiment, as SVG."""
    blocks = {"keep-alive": "$kept << END\n", "new each time": "$new << END\n"}
    for case in cases:
        mode, size_kb = case.name
        spread = ratio(case, "us")
        times = f"{median(case, 'plain', 'us')} {median(case, 'linked', 'us')}"
        blocks[mode] += f"{size_kb} {times} {spread.median} {spread.lower} {spread.upper}\n"
    data = "".join(f"{block}END\n" for block in blocks.values())
    return run(["gnuplot"], stdin=data + Path(__file__).with_name("files.gnuplot").read_text())


def machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    openssl = " ".join(run(["openssl", "version"]).split()[:2])
    load = f"load average {os.getloadavg()[0]:.1f} at the start"
    return f"{model}, {os.cpu_count()} CPUs, Linux {os.uname().release}, {openssl}, {load}."
