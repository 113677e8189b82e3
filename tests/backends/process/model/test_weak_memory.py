"""Runs the hand-off's own source under the C11 memory model. checker.cpp says how."""

import functools
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

from support.programs import SOURCE, run

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
FILES = {
    "abi": "image_reader",
    "base": "error",
    "host": "call failure lanes line prompt registry request standby vault watch",
    "vault": "buffer call dispatch failure files setup",
    "backends/process/host": "call_stats connection fd_socket handoff helper",
    "backends/process/vault": "connection workers",
    HERE: "scenarios stand_ins",
}
ONLY_X86 = ["ring", "pkey", "smap", "sealed"]
# The only change to the source. Each further lane or spin would multiply the schedules.
SET_TO_ONE = re.compile(r"(?<=#define )(PC_MAX_LANES|SPINS_PER_CLOCK_READ) .*")

# How often a schedule may preempt a thread. Two is enough to catch every control.
PREEMPTIONS = 2
# The same for each scenario's thorough search.
SCENARIOS = {
    "sleeping_worker": 4,
    "spinning_worker": 4,
    "yielding_worker": 3,
    "two_callers": 3,
    "paused_lanes": 3,
    "held_worker": 3,
    "setup_lock": 4,
}

ORDERS = ["relaxed", "consume", "acquire", "release", "acq_rel", "seq_cst"]
RACE, LOST_WAKE_UP = "DATA RACE", "DEADLOCK"
# In that function, that operation gets a weaker order, and the scenario must show the fault.
CONTROLS = [
    ("sleeping_worker", "pc_handoff", "exchange", "acquire", RACE),
    ("sleeping_worker", "await_request", "load", "relaxed", RACE),
    ("sleeping_worker", "pc_slot_reply", "store", "relaxed", RACE),
    ("sleeping_worker", "pc_slot_reply", "store", "release", LOST_WAKE_UP),
    ("sleeping_worker", "pc_slot_reply", "load", "acquire", LOST_WAKE_UP),
    ("sleeping_worker", "sleep_for_reply", "fetch_or", "acq_rel", LOST_WAKE_UP),
    ("sleeping_worker", "is_answered", "load", "relaxed", RACE),
    ("sleeping_worker", "is_answered", "load", "acquire", LOST_WAKE_UP),
    ("spinning_worker", "pc_handoff_integers", "store", "relaxed", RACE),
    ("spinning_worker", "spin_for_request", "load", "relaxed", RACE),
    ("spinning_worker", "state_of", "load", "relaxed", RACE),
    ("yielding_worker", "yield_for_request", "load", "relaxed", RACE),
    ("two_callers", "try_each", "load", "acquire", LOST_WAKE_UP),
    ("paused_lanes", "pc_lane_try", "compare_exchange_strong", "acq_rel", RACE),
    ("paused_lanes", "pc_lane_try", "load", "acquire", RACE),
    ("paused_lanes", "pc_lane_release", "store", "release", LOST_WAKE_UP),
    ("paused_lanes", "pc_lane_release", "load", "acquire", LOST_WAKE_UP),
    ("paused_lanes", "pc_lanes_acquire", "fetch_add", "acq_rel", LOST_WAKE_UP),
    ("paused_lanes", "pc_lanes_pause_until", "store", "release", RACE),
    ("paused_lanes", "pc_lanes_pause_until", "fetch_add", "acq_rel", LOST_WAKE_UP),
    ("paused_lanes", "pc_lanes_pause_until", "load", "acquire", RACE),
    ("paused_lanes", "set_pause", "store", "release", LOST_WAKE_UP),
    ("paused_lanes", "set_pause", "load", "acquire", LOST_WAKE_UP),
    ("paused_lanes", "pc_lanes_await_zero", "fetch_add", "acq_rel", LOST_WAKE_UP),
    ("paused_lanes", "pc_lanes_await_zero", "load", "acquire", LOST_WAKE_UP),
    ("paused_lanes", "pc_lanes_count_down", "fetch_sub", "acq_rel", LOST_WAKE_UP),
    ("paused_lanes", "pc_lanes_count_down", "load", "acquire", LOST_WAKE_UP),
    ("held_worker", "enter_call", "compare_exchange_strong", "release", RACE),
    ("held_worker", "serve", "store", "relaxed", RACE),
    ("held_worker", "change_activity", "compare_exchange_strong", "acquire", RACE),
    ("held_worker", "change_activity", "compare_exchange_strong", "release", RACE),
    ("setup_lock", "pc_setup_lock", "store", "relaxed", RACE),
    ("setup_lock", "pc_run_routine", "load", "relaxed", RACE),
]


def compile_c(folder, file):
    output = folder / f"{'-'.join(file.parts[-3:])}.o"
    flags = [
        *("-O0", "-gdwarf-4", "-g1", "-fno-pie", "-fno-builtin", "-ffunction-sections"),
        *("-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0"),
        *("-D_GNU_SOURCE", f"-I{folder / 'src'}", f"-I{SOURCE / 'include'}"),
    ]
    run(["gcc", *flags, "-c", file, "-o", output])


def link(folder):
    wrapped = re.findall(r"__wrap_(\w+)\(", (HERE / "stand_ins.c").read_text())
    flags = ["-no-pie", "-Wl,--gc-sections", *(f"-Wl,--wrap={name}" for name in wrapped)]
    run(["g++", *flags, *sorted(folder.glob("*.o")), "-o", folder / "checker"])
    return folder / "checker"


@pytest.fixture(scope="module")
def checker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weak-memory")
    shutil.copytree(SOURCE / "src", folder / "src", ignore=shutil.ignore_patterns(*ONLY_X86))
    for file in (folder / "src").rglob("*.[ch]"):
        file.write_text(SET_TO_ONE.sub(r"\1 1", file.read_text()))
    for parent, names in FILES.items():
        for name in names.split():
            compile_c(folder, folder / "src" / parent / f"{name}.c")
    # Relacy changes stacks with longjmp, which a fortified libc forbids. -Og gives the least sum
    # of compiling and searching.
    flags = ["-std=c++17", "-Og", "-U_FORTIFY_SOURCE", "-fno-pie"]
    run(["g++", *flags, "-c", HERE / "checker.cpp"], cwd=folder)
    return link(folder)


@functools.cache
def search(checker, scenario, preemptions, *weakening):
    return run([checker, scenario, *map(str, (preemptions, *weakening))], timeout=600).stdout


def result_of(report):
    return re.search(r"^result: (.*)", report, re.MULTILINE)[1]


def places_of(checker, sites):
    """For each site, its FILE:LINE."""
    lines = run(["addr2line", "-e", checker, *(hex(int(site) - 1) for site in sites)]).stdout
    return [line.split()[0].rpartition("/src/")[2] for line in lines.splitlines()]


def trace_of(checker, report):
    trace = report.partition("thread 0:")[0]
    places = iter(places_of(checker, re.findall(r"site\((\d+)\)", trace)))
    return re.sub(r", site\(\d+\)", lambda _: next(places), trace)


@functools.cache
def sites_of(checker):
    """The sites of each function's atomic accesses, by the function's name and the operation."""
    sites = defaultdict(list)
    for listing in run(["objdump", "-d", checker]).stdout.split("\n\n"):
        for operation, site in re.findall(r"<__tsan_atomic\d+_(\w+)>\n +(\w+):", listing):
            sites[re.search(r"<(.*)>:", listing)[1], operation].append(int(site, 16))
    return sites


@pytest.mark.parametrize(
    ("scenario", "preemptions"),
    [(scenario, PREEMPTIONS) for scenario in SCENARIOS]
    + [pytest.param(*each, marks=pytest.mark.thorough) for each in SCENARIOS.items()],
)
def test_no_schedule_has_a_data_race_or_loses_a_wake_up(checker, scenario, preemptions):
    report = search(checker, scenario, preemptions)
    assert result_of(report) == "SUCCESS", trace_of(checker, report)
    print(scenario, preemptions, re.search(r"schedules: \d+", report)[0])


@pytest.mark.parametrize(("scenario", "function", "operation", "order", "fault"), CONTROLS)
def test_a_weaker_order_is_caught(checker, scenario, function, operation, order, fault):
    sites = sites_of(checker)[function, operation]
    report = search(checker, scenario, PREEMPTIONS, ORDERS.index(order), *sites)
    assert result_of(report) == fault


def test_the_orders_come_from_the_source(checker, tmp_path):
    folder = shutil.copytree(checker.parent, tmp_path / "edited")
    file = folder / "src/backends/process/vault/workers.c"
    file.write_text(file.read_text().replace("memory_order_acquire", "memory_order_relaxed"))
    compile_c(folder, file)
    edited = link(folder)

    report = search(edited, "spinning_worker", PREEMPTIONS)
    assert result_of(report) == RACE
    assert re.search(r"DATA RACE, in vault/dispatch\.c:\d+", trace_of(edited, report))


def test_the_scenarios_reach_every_order_weaker_than_seq_cst(checker):
    reports = "".join(search(checker, scenario, PREEMPTIONS) for scenario in SCENARIOS)
    reached = places_of(checker, re.findall(r"reached: (\d+)", reports))
    source = checker.parent / "src"
    weak = {
        f"{file.relative_to(source)}:{number}": line
        for file in source.rglob("*.[ch]")
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if re.search(r"memory_order_(?!seq_cst)|__ATOMIC_(?!SEQ_CST)", line)
    }
    assert len(weak) > 5
    # The load of heap_locked_to is only a first guess for a compare-and-swap.
    assert [at for at in weak if at not in reached and "heap_locked_to" not in weak[at]] == []
