"""`privcall scan --pid`, on a process that the test starts."""

import contextlib
import os
import shutil
import subprocess

import pytest

from tools.scan.handmade import PAGE

FIRST, EXECUTE_ONLY, DATA, GUARD, NOT_GUARD, CUT = (page * PAGE for page in range(6))


@contextlib.contextmanager
def started(build, *arguments):
    command = [build / "tests" / "scan-target", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        yield target.pid, int(target.stdout.readline(), 16)
    assert target.returncode == 0, "the scan disturbed the process"


@pytest.fixture(scope="module")
def live(build, scan, specimens):
    with started(build, specimens / "library") as (pid, pages):
        report = scan("--pid", str(pid))
    assert (report["status"], report["processes"], report["errors"]) == (1, 1, [])
    assert {one["pid"] for one in report["findings"]} == {pid}
    return {one["address"] - pages: one for one in report["findings"]}


def test_a_loaded_library_reads_as_its_file_does(live, scan, specimens):
    def without_address(findings):
        return [{**one, "address": None, "pid": None} for one in findings]

    path = str(specimens / "library")
    loaded = without_address(one for one in live.values() if one["path"] == path)
    assert len(loaded) == 11
    assert loaded == without_address(scan(path)["findings"])


def test_code_with_no_file_counts_even_if_it_is_execute_only(live):
    for place in (FIRST + 100, EXECUTE_ONLY + 100):
        assert (live[place]["path"], live[place]["safe"]) == ("[anonymous]", False)


def test_an_occurrence_across_two_mappings_counts_if_both_are_executable(live):
    assert EXECUTE_ONLY - 1 in live
    assert not {DATA - 1, DATA + 100, GUARD - 1} & set(live)


def test_only_what_is_wholly_in_the_guards_mapping_is_a_gate(live):
    assert [place for place, one in live.items() if one["gate"]] == [GUARD + 100]
    assert live[GUARD + 100]["safe"]
    assert not live[NOT_GUARD - 1]["safe"]
    assert not live[NOT_GUARD + 100]["safe"]


def test_a_replaced_library_is_judged_by_what_is_in_memory(build, scan, specimens, tmp_path):
    path = tmp_path / "a library"
    shutil.copy(specimens / "library", path)
    with started(build, path) as (pid, _pages):
        path.unlink()
        shutil.copy("/bin/true", path)
        findings = scan("--pid", str(pid))["findings"]
    assert sum(one["path"] == f"{path} (deleted)" for one in findings) == 11


def test_memory_that_cannot_be_read_is_reported(build, command, run, specimens):
    with started(build, specimens / "library", "cut") as (pid, pages):
        result = run([*command, "--pid", str(pid)], check=False)
    assert f"cannot read the memory from {pages + CUT:#x} to" in result.stderr
    gate = f"(deleted):{pages + GUARD + 100:#x}: safe wrpkru: a gate of the pkey back end\n"
    assert f"{pid}:/memfd:privcall-guard {gate}" in result.stdout


def test_a_process_that_has_ended_is_an_error(scan):
    with subprocess.Popen(["true"]) as ended:
        os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
        report = scan("--pid", str(ended.pid))
    assert (report["status"], report["processes"]) == (3, 0)
    (error,) = scan("--pid", str(2**31 - 1))["errors"]
    assert error["message"] == "there is no such process"
