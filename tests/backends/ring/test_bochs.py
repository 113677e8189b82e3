"""The gates under Bochs, which runs them in ring 1. QEMU 7.2 runs them in ring 0.

They share one boot of each kernel. Bochs's debugger records the CPU's pushed frames.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import cmocka
from support.programs import SOURCE, run

pytestmark = [pytest.mark.slow, pytest.mark.guest]

# These are packed with zstd, so they unpack far sooner than 6.1.
KERNELS = ["6.12", pytest.param("backports", marks=pytest.mark.thorough)]

# From src/backends/ring/kernel/layout.h.
GATE_AREA = 0xFFFFFE8000000000
EXIT_GATE = GATE_AREA + 0x200
STUBS, STUB_SIZE = GATE_AREA + 0x1000, 32
GATE_CS = 0x0D

GENERAL_PROTECTION = 13
FOR_KERNEL = 0x100
NULL_STACK_OF_RING_1 = 1
ENTRY_STACKS = range(0xFFFFFE0000000000, GATE_AREA)  # Linux's cpu_entry_area
MOST_FRAMES = 4000

CHECKS = cmocka.names_in(*Path(__file__).parent.glob("checks/*.c"))
LEFT_TO_QEMU = [
    "a_lane_runs_on_one_cpu_at_a_time",  # these three need two CPUs
    "a_tracer_sees_no_register_of_the_vault",
    "a_non_maskable_interrupt_finds_no_register_of_the_vault",
    "open_refuses_where_users_may_trace_unless_that_is_accepted",  # JOB accepts that
    *cmocka.marked("SLOW", CHECKS),
]

JOB = """
    export PRIVCALL_BACKEND=ring
    export PRIVCALL_ACCEPT=code-gaps  # Bochs poses as a Broadwell, which has the Meltdown flaw
    cd "$1"
    shift
    echo 'open sesame' >/tmp/password
    printf '%s\\n' 'open barley' 'open sesame' | examples/passwords /tmp/password
    tests/ring-gate-storm
    tests/ring-checks "$@"
"""
FILES = [
    "examples/passwords",
    "tests/ring-gate-storm",
    "tests/ring-checks",
    "lib/privcall/modules/ring.so",
]


@dataclass
class Frame:
    """The ring-0 stack once a stub of gates.S has pushed the vector."""

    address: int
    vector: int
    error: int
    rip: int
    cs: int
    flags: int
    rsp: int
    ss: int

    def is_from_ring_1(self):
        """A CPU takes the kernel's entry stack only if the privilege level changes."""
        return (self.cs, self.ss) == (GATE_CS, NULL_STACK_OF_RING_1) and (
            self.address in ENTRY_STACKS and self.rsp > GATE_AREA
        )


@dataclass
class Outcome:
    lines: list[str]
    frames: list[Frame]


@pytest.fixture(scope="module", params=KERNELS)
def kernel(request):
    return ["--kernel", request.param]


@pytest.fixture(scope="module")
def code(kernel):
    """The instructions of gates.S, by their address in the gate area."""
    module = run([SOURCE / "scripts/guest-kernel", *kernel, "module"], timeout=600).stdout.strip()
    objdump = ["objdump", "-D", "-j.rodata", "--no-show-raw-insn", "--stop-address=0x1000"]
    listing = run([*objdump, Path(module).with_name("gates.o")]).stdout
    lines = re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.MULTILINE)
    return {GATE_AREA + int(offset, 16): text for offset, text in lines}


def find(code, pattern, start=GATE_AREA):
    return next(at for at, text in code.items() if at >= start and re.search(pattern, text))


def debugger_commands(code):
    """Sends the gate's first entry to a privileged instruction, and watches .Levent_in_gate."""
    return [
        f"lbreak {GATE_AREA:#x}",
        "continue",
        "delete 1",
        f"set rip = {find(code, '%db6'):#x}",
        f"lbreak {find(code, '^lsl'):#x}",
        *["continue", "x /7gx rsp"] * MOST_FRAMES,
        "delete 2",
    ]


def frames_in(log):
    rows = re.findall(r"^(0x[0-9a-f]{16}) <[^>]*>:(.*)", log, re.MULTILINE)
    words = [
        (int(address, 16) + 8 * index, int(word, 16))
        for address, row in rows
        for index, word in enumerate(row.split())
    ]
    return [
        Frame(words[start][0], *(value for _, value in words[start : start + 7]))
        for start in range(0, len(words), 7)
    ]


@pytest.fixture(scope="module")
def outcome(build, kernel, code, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bochs")
    commands, log = folder / "commands", folder / "log"
    commands.write_text("\n".join(debugger_commands(code)) + "\n")
    files = [word for file in FILES for word in ("--file", build / file)]
    guest = [cmocka.GUEST, "--bochs", *kernel, "--timeout", "800", "--debugger", commands, log]
    job = ["sh", "-c", JOB, "sh", build, *(f"!{name}" for name in LEFT_TO_QEMU)]
    output = run([*guest, *files, "--", *job], timeout=850).stdout
    print(output)
    return Outcome(output.splitlines(), frames_in(log.read_text(errors="replace")))


def test_a_privileged_instruction_faults_in_the_gate(outcome, code):
    fault = outcome.frames[0]
    print(", ".join(f"{name} {value:#x}" for name, value in vars(fault).items()))
    assert (fault.vector, fault.rip) == (GENERAL_PROTECTION, find(code, "%db6"))
    assert fault.is_from_ring_1()


def test_the_password_example_runs_through_that_fault(outcome):
    assert outcome.lines[:2] == ["rejected", "accepted"]


def test_an_interrupt_at_any_instruction_of_a_gate_does_no_harm(outcome, code):
    interrupts = [frame for frame in outcome.frames if frame.vector & FOR_KERNEL]
    entering = range(GATE_AREA, find(code, "^iretq") + 1)
    leaving = range(EXIT_GATE, find(code, "^lretq", EXIT_GATE) + 1)
    gates = {at for at in code if at in entering or at in leaving}
    missed = gates - {frame.rip for frame in interrupts}
    print(f"{len(interrupts)} interrupts struck {len(gates - missed)} of {len(gates)} instructions")

    assert all(frame.is_from_ring_1() for frame in interrupts)
    assert not missed, [code[at] for at in sorted(missed)]
    assert re.fullmatch(r"ring gave right answers under \d+ signals, 0 of .*", outcome.lines[2])


def test_the_isolation_checks_pass(outcome):
    assert outcome.lines[-1] == f"{len(CHECKS) - len(LEFT_TO_QEMU)} passed, 0 failed"


@pytest.mark.thorough
def test_a_vault_runs_with_pcid_but_no_invpcid(build):
    """Of the two emulators, only Bochs has PCID."""
    program, backend = build / "tests/ring-empty-call", build / "lib/privcall/modules/ring.so"
    guest = [cmocka.GUEST, "--bochs", "--kernel", "6.12", "--append", "noinvpcid"]
    job = """
        grep -qw pcid /proc/cpuinfo && ! grep -qw invpcid /proc/cpuinfo &&
            PRIVCALL_BACKEND=ring PRIVCALL_ACCEPT=code-gaps "$0" && echo called
    """
    command = ["--file", program, "--file", backend, "--", "sh", "-c", job, program]
    assert run([*guest, *command], timeout=650).stdout.split() == ["called"]
