"""A vault that an earlier privcall built runs on today's library."""

import json
import re
from itertools import chain

import pytest

from support.cmocka import GUEST
from support.programs import SOURCE, run
from support.toolchain import Project

FORMAT = (SOURCE / "src/abi/image.h").read_text()
NEWEST = int(re.search(r"#define PC_IMAGE_VERSION +(\d+)", FORMAT)[1])
VERSIONS = range(1, NEWEST + 1)

CALLER = r"""
#include "sample.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(claim) ((claim) ? (void)0 : (puts(#claim), puts(privcall_error()), exit(1)))
#define GIVES(call, value) REQUIRE((call) == 0 && result == (value))

static char big[600000], copy[sizeof big]; /* more than two windows */

int main(void)
{
    struct privcall_options options = {.size = sizeof options, .flags = PRIVCALL_RESTART};
    struct privcall_vault *vault;
    size_t len = sizeof copy;
    int64_t result;
    int ends[2], status;

    REQUIRE(privcall_open(&vault, &sample_image, &options) == 0);
    REQUIRE(pipe(ends) == 0 && write(ends[1], "secret", 6) == 6 && close(ends[1]) == 0);
    GIVES(sample_load(vault, &result, ends[0]), 0);
    REQUIRE(privcall_lock(vault) == 0 && sample_load(vault, NULL, ends[0]) == -EPERM);
    GIVES(sample_check(vault, &result, "secret", 6), 1);
    GIVES(sample_check(vault, &result, "secreT", 6), 0);
    GIVES(sample_add(vault, &result, -3, 4000000000U, 1LL << 40), (1LL << 40) + 3999999997);

    for (size_t i = 0; i < sizeof big; i++)
        big[i] = (char)(i % 251);
    GIVES(sample_echo(vault, &result, big, sizeof big, copy, &len), 0);
    REQUIRE(len == sizeof big && memcmp(big, copy, len) == 0);
    REQUIRE(pipe(ends) == 0 && sample_save(vault, NULL, ends[1]) == 0);
    REQUIRE(read(ends[0], copy, 9) == 6 && memcmp(copy, "secret", 6) == 0);

#ifdef SAMPLE_NR_RELAY /* from version 2 on */
    REQUIRE(write(ends[1], "line\nrest", 9) == 9);
    GIVES(sample_relay(vault, &result, ends[0], ends[0], ends[1]), 0);
    REQUIRE(read(ends[0], copy, 9) == 8 && memcmp(copy, "restline", 8) == 0);
    REQUIRE(sample_complain(vault, NULL) == -EACCES);
    REQUIRE(strstr(privcall_error(), "no file 7") && strstr(privcall_error(), "openat"));
#endif

#ifdef SAMPLE_NR_LABEL /* from version 3 on */
    for (size_t size = 9; size < sizeof big; size *= 3) {
        len = size + 5;
        GIVES(sample_label(vault, &result, big + 1, size, "label", 5, copy, &len), 0);
        REQUIRE(memcmp(copy, big + 1, size) == 0 && memcmp(copy + size, "label", 5) == 0);
    }
#endif

    if (fork() == 0) {
        GIVES(sample_count(vault, &result), 101);
        _exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
    GIVES(sample_count(vault, &result), 102);
    REQUIRE(sample_crash(vault, NULL) == -EOWNERDEAD);
    REQUIRE(strstr(privcall_error(), "sample_crash") && strstr(privcall_error(), "SIGILL"));
    GIVES(sample_count(vault, &result), 103);

    puts(privcall_backend(vault));
    privcall_close(vault);
    return 0;
}"""


def unpack(version, build, folder):
    project = Project(build, folder)
    project.run("tar", "-xf", SOURCE / f"tests/abi/data/version-{version}.tar.xz")
    project.write("caller.c", CALLER)
    project.compile(["gcc"], "caller.c", "sample.o", *project.link_flags())
    (vault,) = json.loads(project.privcall("inspect", "--json", "a.out").stdout)["vaults"]
    assert vault["format_version"] == version
    return project


@pytest.fixture(scope="module")
def stored(build, tmp_path_factory):
    return {n: unpack(n, build, tmp_path_factory.mktemp("stored")) for n in VERSIONS}


@pytest.mark.x86
@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_vault_runs_on_process(stored, version):
    assert stored[version].run("./a.out").stdout == "process\n"


@pytest.mark.x86
@pytest.mark.slow
def test_a_stored_vault_runs_under_a_filter_that_allows_its_calls(stored, build):
    def without(call):
        filtered = [build / "tests/process-filtered", "-d", call, "--", "./a.out"]
        return stored[1].run(*filtered, check=False).stdout

    assert without("reboot") == "process\n"
    assert "a system-call filter" in without("seccomp")


@pytest.mark.mechanisms
@pytest.mark.slow
@pytest.mark.guest
def test_a_stored_vault_runs_on_the_other_back_ends_of_its_day(stored):
    runs = [
        (backend, project.folder / "a.out")
        for project in stored.values()
        for backend in (project.folder / "backends").read_text().split()[1:]
    ]
    script = 'while [ $# != 0 ]; do PRIVCALL_BACKEND=$1 "$2" || exit; shift 2; done'
    command = ["env", "PRIVCALL_ACCEPT=code-gaps", "sh", "-c", script, "sh", *chain(*runs)]
    backends = [backend for backend, _ in runs]

    assert backends.count("ring") == len(stored)
    assert run([GUEST, "--", *command], timeout=300).stdout.split() == backends
