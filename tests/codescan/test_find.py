"""The search and the rule for a safe occurrence, which the guard and the rewriter share."""

import json
from pathlib import Path

import pytest

from support import cmocka


@pytest.mark.parametrize("program", ["scan-find", "scan-find-sse2"])
@pytest.mark.parametrize("name", cmocka.cases(cmocka.names_in(Path(__file__).parent / "find.c")))
def test_find(build, program, name):
    cmocka.assert_passes([build / "tests" / program, name])


@pytest.mark.slow
def test_freestanding_search_needs_nothing_and_holds_no_occurrence(build, run, source, tmp_path):
    flags = ["-O2", "-fPIC", "-ffreestanding", "-fno-stack-protector", f"-I{source}/src"]
    run(["cc", *flags, "-c", source / "src/codescan/find.c"], cwd=tmp_path)
    assert run(["nm", "--undefined-only", tmp_path / "find.o"]).stdout == ""
    _code, data, bss = run(["size", tmp_path / "find.o"]).stdout.splitlines()[1].split()[:3]
    assert (data, bss) == ("0", "0")
    report = json.loads(run([build / "bin/privcall", "scan", "--json", tmp_path / "find.o"]).stdout)
    assert (report["files"], report["found"]) == (1, 0)


def test_benchmark_gives_each_search_a_time(build, run):
    rows = run([build / "bench/scan/privcall-bench-scan", "--quick"]).stdout.splitlines()[2:]
    assert len(rows) == 3
    assert all(float(figure) > 0 for row in rows for figure in row.split()[-6:-3])
