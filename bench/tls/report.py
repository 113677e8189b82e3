"""Turns cases into Markdown tables and a plot."""

import os
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from experiments import WORKERS, Case
from rig import run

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


def table(header: str, rows: Iterable[Row]) -> str:
    names = header.split(", ")
    lines = [f"| {' | '.join(row)} |" for row in [names, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(names), *lines[1:]])


def medians(case: Case, measure: str, subjects: Iterable[str], digits: int = 0) -> Row:
    return [f"{median(case, subject, measure):,.{digits}f}" for subject in subjects]


def handshake_cells(case: Case, measure: str) -> Row:
    subjects = ("softhsm", "service", "linked")
    ratios = (str(ratio(case, measure, subject)) for subject in subjects)
    return [*medians(case, measure, ["plain", *subjects]), *ratios]


def handshakes(cases: list[Case]) -> Iterator[str]:
    subjects = "Plain, SoftHSM, Service, Linked, SoftHSM / plain, Service / plain, Linked / plain"
    rates = ([*case.name, *handshake_cells(case, "per_second")] for case in cases)
    times = (
        [*case.name, *medians(case, "client_us", ["plain"]), *handshake_cells(case, "server_us")]
        for case in cases
    )
    yield "Full handshakes per second:"
    yield table(f"Key, Layout, {subjects}", rates)
    yield "CPU time per handshake, in µs:"
    yield table(f"Key, Layout, Client, {subjects}", times)


def connections(cases: list[Case]) -> Iterator[str]:
    def row(case: Case) -> Row:
        rates = medians(case, "per_second", ["plain", "linked"])
        return [*case.name, *rates, str(ratio(case, "per_second"))]

    yield "Connections to PostgreSQL per second:"
    yield table("Key, Connection, Plain, Linked, Linked / plain", map(row, cases))


def tasks(cases: list[Case]) -> Iterator[str]:
    def row(case: Case) -> Row:
        share = median(case, "linked", "tasks") / WORKERS
        return [
            *case.name,
            *medians(case, "tasks", ["plain", "linked"]),
            *medians(case, "processes", ["linked"]),
            f"{share:.2f}",
        ]

    yield f"Tasks of nginx with {WORKERS} workers:"
    yield table("State, Plain, Linked, In processes, Linked / workers", map(row, cases))


def time_row(case: Case) -> Row:
    times = medians(case, "us", ["plain", "linked"], digits=1)
    return [*case.name, *times, str(ratio(case, "us"))]


def signatures(cases: list[Case]) -> Iterator[str]:
    yield "One P-256 signature, in µs:"
    yield table("Layout, Pace, Plain, Linked, Linked / plain", map(time_row, cases))


def pkcs11(cases: list[Case]) -> Iterator[str]:
    def row(case: Case) -> Row:
        subjects = ("softhsm", "service", "linked")
        ratios = (str(ratio(case, "us", subject)) for subject in subjects)
        return [*case.name, *medians(case, "us", ["plain", *subjects], digits=1), *ratios]

    ratios = "SoftHSM / plain, Service / plain, Linked / plain"
    yield "One signature through PKCS#11, in µs:"
    yield table(f"Key, Layout, Plain, SoftHSM, Service, Linked, {ratios}", map(row, cases))


def round_robin(cases: list[Case]) -> Iterator[str]:
    yield "One P-256 signature, with many keys in turn, in µs:"
    yield table("Keys, Plain, Linked, Linked / plain", map(time_row, cases))


def loading(cases: list[Case]) -> Iterator[str]:
    (case,) = cases
    few, many = case.name

    def row(label: str, subject: str, baseline: str) -> Row:
        spread = ratio(case, "ms", subject, baseline)
        return [label, *medians(case, "ms", [subject, baseline]), str(spread)]

    yield "Loading P-256 keys, in ms:"
    rows = [
        row(f"{few} linked / {few} plain", "few linked", "few plain"),
        row(f"{many} linked / {many} plain", "many linked", "many plain"),
        row(f"{many} linked / {few} linked", "many linked", "few linked"),
    ]
    yield table("Keys, First, Second, Ratio", rows)


def files(cases: list[Case]) -> Iterator[str]:
    yield "Time per request with ab and RSA-2048, in µs:"
    yield table("Connection, File (KB), Plain, Linked, Linked / plain", map(time_row, cases))


def session_keys(cases: list[Case]) -> Iterator[str]:
    subjects = [each for each in ("process", "debug", "pkey") if each in cases[0].rounds[0]]

    def rates(case: Case) -> Row:
        busy = min(median(case, subject, "busy") for subject in ["plain", *subjects])
        ratios = (str(ratio(case, "per_second", subject)) for subject in subjects)
        return [*case.name, *medians(case, "per_second", ["plain"]), f"{busy:.0%}", *ratios]

    def times(case: Case) -> Row:
        return [
            *case.name,
            *medians(case, "calls", ["debug"], digits=1),
            *medians(case, "server_us", ["plain", *subjects], digits=1),
            *(str(ratio(case, "server_us", "plain", subject)) for subject in subjects),
        ]

    if "pkey" not in subjects:
        yield "pkey is left out, since this machine or this build has no protection keys."
    yield "Requests or handshakes per second, with session keys in a vault:"
    headings = ", ".join(f"{subject} / plain" for subject in subjects)
    yield table(f"TLS, Case, Plain, Busy, {headings}", map(rates, cases))
    yield "CPU time of the worker and its vault for each of them, in µs:"
    headings = ", ".join([*subjects, *(f"Plain / {subject}" for subject in subjects)])
    yield table(f"TLS, Case, Vault calls, Plain, {headings}", map(times, cases))


def instructions(cases: list[Case]) -> str:
    """In the guest of count_instructions.py, a nanosecond is an instruction."""

    def row(case: Case) -> Row:
        plain, pkey = (1e3 * median(case, each, "server_us") for each in ("plain", "pkey"))
        counts = (f"{round(count, -1):,.0f}" for count in (plain, pkey, pkey - plain))
        return [*case.name, *counts, f"{plain / pkey:.3f}"]

    return table("TLS, Case, Plain, pkey, Added, Plain / pkey", map(row, cases))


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
    # On Arm, only lscpu knows the model's name.
    model = re.findall(r"Model name: *(.*)", run(["env", "LC_ALL=C", "lscpu"]))[0]
    openssl = " ".join(run(["openssl", "version"]).split()[:2])
    load = f"load average {os.getloadavg()[0]:.1f} at the start"
    return f"{model}, {os.cpu_count()} CPUs, Linux {os.uname().release}, {openssl}, {load}."
