"""Real programs and the commands on smap. Its C tests run from test_regions.py."""

import json

import pytest

from regions.batch import Outcome, real_programs
from support.programs import SOURCE, run

pytestmark = pytest.mark.slow


@pytest.mark.mechanisms
@pytest.mark.guest
@pytest.mark.parametrize("program", real_programs([]))
def test_an_unchanged_program_prints_the_same_in_ring_0(outcomes, program):
    outside, inside = {"coreutils": ("0", "1"), "python": ("ring 3", "ring 0")}[program]
    first, rest = run(real_programs([])[program]).stdout.split("\n", 1)

    assert first == outside
    assert outcomes("smap")[program] == Outcome(0, f"{inside}\n{rest}")


def test_the_monitor_calls_nothing_of_libcs(build):
    folder = build / "src/host/CMakeFiles/privcall-host.dir/__"
    monitor = list(folder.glob("regions/smap/monitor/*.o"))

    def imports(objects):
        names = run(["nm", "--undefined-only", "--just-symbols", *objects]).stdout.split()
        linkers = {"__ehdr_start", "_GLOBAL_OFFSET_TABLE_"}
        return {name for name in names if not name.startswith("pc_")} - linkers

    assert imports(monitor) == {"__stack_chk_fail"}
    assert "memcpy" in imports(folder.glob("codescan/*.o"))  # the rest of the library keeps libc's


@pytest.mark.mechanisms
@pytest.mark.guest
@pytest.mark.thorough
def test_nginx_serves_tls_in_ring_0_before_and_after_a_reload(outcomes):
    assert outcomes("smap-6.12")["nginx"] == Outcome(0, "first\n1\nsecond\n1\n")


def documented_table():
    lines = (SOURCE / "docs/threat-model.md").read_text().splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith("| Way into a closed region"))
    rows = [
        [cell.strip(" `") for cell in line.strip("|").split("|")]
        for line in lines[start : lines.index("", start)]
    ]
    return {name: dict(zip(rows[0][1:], cells, strict=True)) for name, *cells in rows[2:]}


def assert_agrees_with_the_table(report, columns):
    audited = {check["name"]: check for check in report["checks"]}
    documented = documented_table()

    assert list(audited) == list(documented)
    for name, check in audited.items():
        assert check["control"]["result"] == "open", name
        for column in columns:
            result = documented[name][column]
            assert check[column] == {"result": result, "documented_gap": result == "open"}, name


@pytest.mark.mechanisms
@pytest.mark.guest
def test_the_threat_models_table_of_regions_is_the_audits_result(outcomes):
    audit = outcomes("smap")["audit"]

    assert audit.status == 0, audit.output
    assert_agrees_with_the_table(json.loads(audit.output), ["mprotect", "pkey", "smap"])


def test_the_audit_of_regions_says_what_it_left_out(build):
    """No machine has room for smap's addresses under this limit."""
    audit = ["prlimit", f"--as={4 << 30}", build / "bin/privcall", "audit", "--regions"]

    assert "\nsmap was not audited: smap: " in run(audit).stdout
    assert_agrees_with_the_table(json.loads(run([*audit, "--json"]).stdout), ["mprotect"])


def test_a_program_goes_on_to_its_second_choice_where_smap_cannot_run(build):
    example = ["prlimit", f"--as={4 << 30}", build / "examples/regions/code-pointers"]

    refused = run(example, env={"PRIVCALL_REGION_BACKEND": "smap"}, check=False)

    assert refused.returncode == 1 and "smap: " in refused.stderr
    assert "hello" in run(example, env={"PRIVCALL_REGION_BACKEND": "smap,mprotect"}).stdout


@pytest.mark.mechanisms
@pytest.mark.guest
@pytest.mark.thorough
def test_doctor_finds_that_smap_works(outcomes):
    report = json.loads(outcomes("smap-6.12")["doctor"].output)

    assert report["region_backends"][2] == {
        "name": "smap",
        "works": True,
        "problem": None,
        "gap": None,
    }


@pytest.mark.mechanisms
@pytest.mark.guest
@pytest.mark.thorough
def test_bench_measures_three_things_on_each_back_end(outcomes):
    rows = json.loads(outcomes("smap-6.12")["bench"].output)["rows"]

    assert [row["subject"] for row in rows] == [
        f"{subject}-{backend}"
        for backend in ("mprotect", "pkey", "smap")
        for subject in ("getpid", "switch", "shadow-stack")
    ]
