"""The commands say what an installation lacks, as one built without the mechanisms does."""

import json
import shutil

import pytest

from support.cpu import IS_X86
from support.programs import run

NO_MODULE = "cannot load its module" if IS_X86 else "it needs an x86-64 CPU"
GET_MECHANISMS = "-DPRIVCALL_MECHANISMS=ON" if IS_X86 else "build for x86-64"


@pytest.fixture(scope="module")
def privcall(build, tmp_path_factory):
    """A copy of the program with no modules, and no command but `audit` and `bench`."""
    prefix = tmp_path_factory.mktemp("prefix")
    for pattern in ("bin/privcall", "lib/libprivcall*.so*", "lib/privcall/privcall-[ab]*"):
        for file in build.glob(pattern):
            copy = prefix / file.relative_to(build)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy, follow_symlinks=False)
    return prefix / "bin/privcall"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("scan", ["this build lacks the command", GET_MECHANISMS]),
        ("rewrite", ["this build lacks the command", GET_MECHANISMS]),
        ("key", ["this build lacks the command", "libssl-dev"]),
        ("doctor", ["cannot run", "No such file"]),
    ],
)
def test_a_missing_command_says_how_to_get_it(privcall, command, words):
    result = run([privcall, command], check=False)

    assert (result.returncode, result.stdout) == (1, "")
    for each in (f"privcall {command}: ", "install privcall again", *words):
        assert each in result.stderr


def test_the_audit_of_regions_names_the_missing_module(privcall):
    backends = json.loads(run([privcall, "audit", "--regions", "--json"]).stdout)["backends"]

    assert backends[0] == {"name": "mprotect", "audited": True, "reason": None}
    assert f"smap: {NO_MODULE}" in backends[2]["reason"]


def test_bench_measures_the_rest_and_names_the_missing_modules(privcall):
    options = ["--rounds", "1", "--pace", "dense", "--only", "switches,fork", "--json"]

    result = run([privcall, "bench", *options])

    assert "switch-mprotect" in {row["subject"] for row in json.loads(result.stdout)["rows"]}
    assert f"fork is not measured: pkey: {NO_MODULE}" in result.stderr
    assert f"the switches of smap are not measured: smap: {NO_MODULE}" in result.stderr
