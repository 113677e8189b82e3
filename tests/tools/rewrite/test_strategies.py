"""Planted sequences go, and registers, flags, memory and unwinding stay as they were."""

import re
from types import SimpleNamespace

import pytest

from support.pkeys import with_keys
from tools.rewrite import cases

pytestmark = pytest.mark.slow

EXPECTED = {name: case for name, (case, _) in cases.PLANTED.items()}
EXPECTED |= dict.fromkeys(cases.BRANCHES, "branch-offset")


def states_of(output, name):
    states = [line for line in output.splitlines() if line.split()[0] == name]
    assert len(states) == 4
    return states


@pytest.fixture(scope="module")
def planted(tools, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    old = tools.link(folder / "old.so", cases.planted_source(), "-shared", "-nostdlib")
    new = folder / "new.so"
    symbols = [line.split() for line in run(["nm", old]).stdout.splitlines()]
    return SimpleNamespace(
        old=old,
        new=new,
        occurrences=tools.rewrite(old, new),
        addresses={name: int(address, 16) for address, _, name in symbols},
        before=run([tools.run_cases, old]).stdout,
        after=run([tools.run_cases, new]).stdout,
    )


@pytest.mark.parametrize("name", EXPECTED)
def test_a_planted_sequence_goes_and_the_state_is_as_before(planted, name):
    inside = range(planted.addresses[name], planted.addresses[f"{name}_end"])
    found = {each["case"] for each in planted.occurrences if each["address"] in inside}
    assert found == {EXPECTED[name]}
    assert states_of(planted.after, name) == states_of(planted.before, name)


def steps_outside(done):
    return int(re.search(r"steps outside the cases: (\d+)", done.stderr)[1])


def test_a_signal_at_any_instruction_unwinds_to_the_caller(planted, tools, run):
    before = run([tools.run_cases, "--step", planted.old])
    after = run([tools.run_cases, "--step", planted.new])
    assert after.stdout == planted.before
    assert steps_outside(after) > steps_outside(before) + 10 * len(EXPECTED)


def with_preloaded(tools, library):
    return {"LD_PRELOAD": f"{tools.at_load['LD_PRELOAD']}:{library}"}


def test_rewriting_at_load_time_keeps_the_state_and_unwinding(planted, tools, run):
    done = run([tools.run_cases, "--step", planted.old], env=with_preloaded(tools, planted.old))
    assert done.stdout == planted.before
    patches = [line.split() for line in done.stderr.splitlines() if line.startswith("old.so ")]
    assert [case for _, case, _ in patches] == [each["case"] for each in planted.occurrences]
    # Only the three cases that are short, and far from any padding, take a neighbour along.
    assert [span for _, _, span in patches].count("several") == 3


def test_control_unwinding_fails_without_the_new_entries(planted, tools, run):
    env = {**with_preloaded(tools, planted.old), "WITHOUT_UNWIND_ENTRIES": "1"}
    done = run([tools.run_cases, "--step", planted.old], env=env, check=False)
    assert "unwinding went wrong" in done.stderr


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.thorough)])
def test_random_instructions_leave_the_state_as_before(tools, run, tmp_path, seed):
    count = 500
    old = tools.link(tmp_path / "old.so", cases.random_source(seed, count), "-shared", "-nostdlib")
    assert len(tools.rewrite(old, tmp_path / "new.so")) >= 3 * count
    before = run([tools.run_cases, old]).stdout.splitlines()
    assert len(before) == 4 * count
    assert run([tools.run_cases, tmp_path / "new.so"]).stdout.splitlines() == before


def write_rights(value):
    """Leaves eax as it was after the write in ebx, and the rights in eax."""
    return f"mov ${value}, %eax; mov $0, %ecx; mov $0, %edx; wrpkru; mov %eax, %ebx; rdpkru"


def restore_rights(value):
    """Saves `value` as the rights, closes all but key 0, and asks XRSTOR for the saved ones."""
    return f"""
        movabs ${cases.ARENA}, %r13
        .irp at, 512, 520, 528, 536, 544, 552, 560, 568; movq $0, \\at(%r13); .endr
        {write_rights(value)}; mov $0x200, %eax; xsave (%r13)
        {write_rights(0xFFFFFFFC)}; mov $0x200, %eax; xrstor (%r13); mov %eax, %ebx; rdpkru
    """


@pytest.mark.guest
def test_real_instructions_work_but_cannot_open_privcalls_keys(tools, run, tmp_path):
    bodies = {
        "closing": write_rights(0xF5555550),
        "closing_among_neighbours": cases.in_the_middle(write_rights(0xF1111110)),
        "opening": write_rights(0x05555550),
        "restoring": restore_rights(0xF5555550),
    }
    old = tools.link(tmp_path / "old.so", cases.library_source(bodies), "-shared", "-nostdlib")
    tools.rewrite(old, tmp_path / "new.so")
    lines = run([*with_keys(), tools.run_cases, old, tmp_path / "new.so"]).stdout.splitlines()
    before, after = ("\n".join(half) for half in (lines[:16], lines[16:]))

    for name in ("closing", "closing_among_neighbours"):
        assert states_of(after, name) == states_of(before, name)
    for name, old_rights, new_rights in [
        ("opening", "5555550", "f5555550"),
        ("restoring", "f5555550", "fffffffc"),
    ]:
        for was, now in zip(states_of(before, name), states_of(after, name), strict=True):
            assert was.startswith(f"{name} {old_rights} ")
            assert now == was.replace(old_rights, new_rights, 1)
