"""libprivcall-sealed, called as the plug-in's code calls it."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from support import cmocka

NAMES = cmocka.names_in(*Path(__file__).parent.glob("*.c"))


@pytest.fixture
def early(build):
    return build / "tests" / "sealed-runtime-early"


@pytest.mark.parametrize("name", cmocka.cases(NAMES))
def test_runtime(build, name):
    cmocka.assert_passes([build / "tests" / "sealed-runtime-units", name])


def test_an_access_may_come_before_any_constructor_and_each_run_has_new_keys(early, run):
    assert run([early, "early"]).stdout != run([early, "early"]).stdout


@pytest.mark.parametrize("backend", ["ring", "pkey"])
def test_the_back_end_that_the_program_chooses_is_left_to_it(early, run, backend):
    assert run([early, "late"], env={"PRIVCALL_BACKEND": backend}).stderr == ""


def test_a_vault_that_cannot_start_stops_the_program_only_at_an_access(early, run, tmp_path):
    broken = {"PRIVCALL_TIMEOUT_MS": "soon"}
    assert run([early, "never"], env=broken).stderr == ""

    stopped = run([early, "late"], env=broken, check=False, cwd=tmp_path)
    assert stopped.returncode == -signal.SIGABRT
    assert "cannot start their vault: PRIVCALL_TIMEOUT_MS" in stopped.stderr


def test_the_library_exports_four_versioned_functions(build, run):
    listing = run(["nm", "-D", "--defined-only", build / "lib" / "libprivcall-sealed.so"]).stdout
    assert re.findall(r" [^A] (\S+)", listing) == [
        "privcall_detail_seal@@PRIVCALL_SEALED_0.1",
        "privcall_detail_seal_spill@@PRIVCALL_SEALED_0.2",
        "privcall_detail_unseal@@PRIVCALL_SEALED_0.1",
        "privcall_detail_unseal_spill@@PRIVCALL_SEALED_0.2",
    ]


@pytest.mark.slow
def test_the_benchmark_gives_a_ratio_for_each_kind_of_access(build, run):
    report = run([build / "bin" / "sealed-bench", "1"]).stdout
    assert len(re.findall(r"^(load|store), (dense|sparse)( +[\d.]+){3}$", report, re.M)) == 4


@pytest.mark.slow
@pytest.mark.guest
@pytest.mark.thorough
@pytest.mark.parametrize("backend", ["ring", "pkey"])
def test_the_programs_own_vault_may_use_a_back_end_that_allows_only_one(build, backend):
    settings = ["env", f"PRIVCALL_BACKEND={backend}", "PRIVCALL_ACCEPT=code-gaps"]
    with cmocka.public_copy(build, "sealed-runtime-units") as folder:
        shutil.copy(build / "lib" / "libprivcall-sealed.so.0", folder.parent / "lib")
        test = [folder / "sealed-runtime-units", "the_program_may_have_a_vault_of_its_own"]
        cmocka.assert_passes([cmocka.GUEST, "--", *cmocka.DROP_PRIVILEGES, *settings, *test])
