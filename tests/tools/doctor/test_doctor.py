"""privcall doctor says what works on a machine, and what to do about the rest."""

import json
import os

import pytest

from support.cpu import CPU, IS_X86
from support.pkeys import has_keys
from support.programs import run


@pytest.fixture(scope="module")
def doctor(build):
    return [build / "bin/privcall", "doctor"]


def by_name(findings):
    return {finding["name"]: finding["problem"] for finding in findings}


def examine(command, **settings):
    return json.loads(run([*command, "--json"], **settings).stdout)


@pytest.mark.mechanisms
def test_default_back_end_and_both_flavours_work_here(doctor, tmp_path):
    report = examine(doctor, env={"TMPDIR": str(tmp_path)})

    assert report["default_backend"] == "process"
    assert list(by_name(report["backends"])) == ["process", "ring", "pkey"]
    assert report["backends"][0] == {"name": "process", "works": True, "problem": None, "gap": None}
    assert list(by_name(report["region_backends"])) == ["mprotect", "pkey", "smap"]
    assert by_name(report["region_backends"])["mprotect"] is None
    assert by_name(report["flavours"]) == {"x86_64": None, "i386": None}
    assert list(tmp_path.iterdir()) == []


def test_what_needs_x86_says_so_on_another_cpu_and_only_there(doctor):
    report = examine(doctor)

    findings = report["backends"] + report["region_backends"] + report["flavours"]
    needs_x86 = [each["name"] for each in findings if "an x86-64 CPU" in (each["problem"] or "")]
    assert needs_x86 == ([] if IS_X86 else ["ring", "pkey", "pkey", "smap", "i386"])
    assert {"process", "mprotect", CPU} <= {each["name"] for each in findings if each["works"]}


def test_text_gives_the_same_verdicts_and_causes(doctor):
    report = examine(doctor)

    text = " ".join(run(doctor).stdout.split())

    for finding in report["backends"] + report["region_backends"] + report["flavours"]:
        verdict = "works" if finding["works"] else f"does not work here {finding['problem']}"
        if finding["gap"] is not None:
            verdict += f", but leaves a gap open and needs consent {finding['gap']}"
        assert " ".join(f"{finding['name']} {verdict}".split()) in text


def assert_pkey_works_with_its_gap(report):
    pkey = report["backends"][2]
    assert (pkey["name"], pkey["works"], pkey["problem"]) == ("pkey", True, None)
    assert "signal frame" in pkey["gap"] and "PRIVCALL_ACCEPT=code-gaps" in pkey["gap"]
    assert by_name(report["region_backends"])["pkey"] is None


@pytest.mark.mechanisms
@pytest.mark.parametrize("accepted", ["", "code-gaps"])
def test_pkey_has_its_gap_named_whether_or_not_that_is_accepted(doctor, accepted):
    report = examine(doctor, env={"PRIVCALL_ACCEPT": accepted, "CC": "false"})

    if has_keys() or report["backends"][2]["works"]:
        assert_pkey_works_with_its_gap(report)
    else:
        assert "protection keys" in by_name(report["backends"])["pkey"]
        assert "protection keys" in by_name(report["region_backends"])["pkey"]


@pytest.mark.mechanisms
def test_pkey_that_cannot_run_gets_a_cause_and_no_gap_and_is_no_failure(doctor):
    """Its 4 GiB of addresses do not fit beside the program's."""
    report = examine(["prlimit", f"--as={4 << 30}", *doctor], env={"CC": "false"})

    pkey = report["backends"][2]
    assert (pkey["works"], pkey["gap"]) == (False, None)
    assert "ulimit -v" in pkey["problem"] or "protection keys" in pkey["problem"]


def test_locked_memory_limit_is_reported(doctor):
    report = examine(["prlimit", "--memlock=65536", *doctor], check=False)

    assert report["lock_limit_bytes"] == 65536


def test_default_back_end_that_cannot_open_exits_1(doctor):
    result = run([*doctor, "--json"], env={"PRIVCALL_ACCEPT": "anything"}, check=False)

    assert result.returncode == 1
    assert "PRIVCALL_ACCEPT" in by_name(json.loads(result.stdout)["backends"])["process"]


@pytest.mark.mechanisms
def test_compiler_without_i386_gets_advice_and_is_no_failure(doctor, tmp_path):
    compiler = tmp_path / "cc"
    compiler.write_text(
        "#!/bin/sh\n"
        'case " $* " in *" -m32 "*) echo "fatal error: gnu/stubs-32.h" >&2; exit 1;; esac\n'
        'exec cc "$@"\n'
    )
    compiler.chmod(0o755)

    flavours = by_name(examine(doctor, env={"CC": str(compiler)})["flavours"])

    assert flavours["x86_64"] is None
    assert "gcc-multilib" in flavours["i386"]


def test_any_bytes_in_a_cause_leave_the_json_valid(doctor):
    name = os.fsdecode(b'no"such\\cc\x01\xff\xed\xa0' + "é😀".encode())

    flavours = by_name(examine(doctor, env={"CC": name})["flavours"])

    assert 'no"such\\cc\x01\ufffd\ufffd\ufffdé😀' in flavours[CPU]
    assert flavours["i386"] is not None


def test_unknown_argument_is_refused(doctor):
    result = run([*doctor, "--fix"], check=False)

    assert (result.returncode, result.stdout) == (2, "")
    assert "--fix" in result.stderr


@pytest.mark.mechanisms
@pytest.mark.guest
def test_report_follows_the_module_and_swap(doctor, source):
    script = """
        "$@"
        insmod "$PRIVCALL_MODULE"
        modprobe zram
        echo 64M >/sys/block/zram0/disksize
        mkswap -q /dev/zram0
        swapon /dev/zram0
        "$@"
    """
    # With no compiler, the slowest step under emulation ends at once.
    command = ["env", "CC=false", "sh", "-ec", script, "sh", *doctor, "--json"]

    result = run([source / "scripts/guest", "--no-module", "--", *command], timeout=800)

    before, after = map(json.loads, result.stdout.splitlines())
    assert "module" in by_name(before["backends"])["ring"]
    assert by_name(after["backends"]) == {"process": None, "ring": None, "pkey": None}
    assert_pkey_works_with_its_gap(after)
    assert before["swap_bytes"] == 0
    assert after["swap_bytes"] == pytest.approx(64 << 20, rel=0.01)
