"""The library loads ring, pkey and smap on demand, and only from beside itself."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support import cmocka
from support.programs import run
from support.toolchain import PING, Project

pytestmark = [pytest.mark.mechanisms, pytest.mark.slow]

MODULES = ["ring", "pkey", "smap"]

# usage: app BACKENDS [FOLDER [chroot]]. It moves to the folder, and tries a vault or for smap a
# region. Then it prints the outcome, and its mappings.
APP = r"""
#include "v.h"
#include <privcall/region.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* A program may have names of its own that the library uses inside. */
void pc_fail(void) { abort(); }
void pc_call(void) { abort(); }

int main(int argc, char **argv)
{
    struct privcall_options options = {.size = sizeof options, .backends = argv[1]};
    struct privcall_region *region;
    struct privcall_vault *vault;
    int64_t result = 42;
    FILE *maps = fopen("/proc/self/maps", "r");
    int err;

    if (argc > 2 && (chdir(argv[2]) != 0 || (argc > 3 && chroot(".") != 0)))
        return 1;
    if (strcmp(argv[1], "smap") == 0) {
        err = privcall_region_create(&region, 1, PRIVCALL_REGION_SECRET, &options);
    } else if ((err = privcall_open(&vault, &v_image, &options)) == 0) {
        err = v_ping(vault, &result);
        err |= privcall_region_create(&region, 1, PRIVCALL_REGION_SECRET, NULL);
    }
    puts(err == 0 && result == 42 ? "works" : privcall_error());
    printf("secure: %lu\n", getauxval(AT_SECURE));
    for (int c; (c = getc(maps)) != EOF;)
        putchar(c);
}
"""
# In each round, a new process forks a little later during another thread's first load.
RACING = r"""
#include "v.h"
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void *load(void *unused)
{
    struct privcall_options options = {.size = sizeof options, .backends = "ring"};
    struct privcall_vault *vault;

    if (privcall_open(&vault, &v_image, &options) == 0)
        privcall_close(vault);
    return unused;
}

static int child_has_failed(void)
{
    int status;

    return wait(&status) < 0 || status != 0;
}

int main(void)
{
    int failures = 0;

    for (int round = 0; round < 600; round++) {
        if (fork() == 0) {
            pthread_t thread;
            pthread_create(&thread, NULL, load, NULL);
            usleep(round % 200);
            _exit(fork() == 0 ? load(NULL) != NULL : child_has_failed());
        }
        failures += child_has_failed();
    }
    printf("%d children failed\n", failures);
}
"""
DECOY = '#include <stdio.h>\n__attribute__((constructor)) void start(void) { puts("decoy"); }'


@pytest.fixture(scope="module")
def project(build, tmp_path_factory):
    project = Project(build, tmp_path_factory.mktemp("modules"))
    project.build(PING)
    project.write("app.c", APP)
    project.compile(["gcc"], "-c", "app.c")
    project.write("decoy.c", DECOY)
    project.compile(["gcc"], "-shared", "-fPIC", "decoy.c", "-o", "decoy.so")
    return project


@pytest.fixture
def top(build, project):
    """A program with the library in lib/, and a decoy wherever a search could find a module."""
    with tempfile.TemporaryDirectory(prefix="privcall-modules-", dir="/var/tmp") as name:
        top = Path(name).resolve()
        shutil.copytree(build / "lib/privcall/modules", top / "lib/privcall/modules")
        shutil.copy(build / "lib/libprivcall.so.0", top / "lib")
        for folder in (".", "privcall/modules", "lib", "lib/privcall/modules"):
            (top / "decoys" / folder).mkdir(parents=True, exist_ok=True)
            shutil.copy(project.folder / "decoy.so", top / "decoys" / folder / "ring.so")
        flags = [top / "lib/libprivcall.so.0", f"-Wl,-rpath,{top}/lib", "-rdynamic"]
        project.compile(["gcc"], "app.o", "out/v.o", *flags, "-o", top / "app")
        run(["chmod", "-R", "a+rX", top])
        yield top


def mapped_libraries(output):
    return set(re.findall(r" (/\S+\.so[.\d]*)$", output, re.MULTILINE))


def ours(top, *modules):
    return {f"{top}/lib/libprivcall.so.0", *(f"{top}/lib/privcall/modules/{m}.so" for m in modules)}


def all_but_libc(output):
    return {path for path in mapped_libraries(output) if not re.search(r"/(libc\.|ld-linux)", path)}


@pytest.mark.parametrize("backends", ["", "process,pkey,ring"])
def test_a_program_on_the_default_back_end_maps_no_module(top, backends):
    output = run([top / "app", backends]).stdout
    assert output.startswith("works\n")
    assert all_but_libc(output) == ours(top)


@pytest.mark.parametrize("name", ["ring", "pkey"])
def test_the_same_program_maps_the_module_that_it_asks_for(top, name):
    """The machine may lack what the back end needs, which only its module can tell."""
    output = run([top / "app", f"{name},process"]).stdout
    assert output.startswith("works\n")
    assert {path for path in all_but_libc(output) if "Zy" not in path} == ours(top, name)


def test_the_library_holds_no_code_of_the_modules(build):
    def folders_in(library):
        lines = run(["readelf", "--debug-dump=info", "--dwarf-depth=1", build / library]).stdout
        return set(re.findall(r"src/(backends/\w+|regions/smap|codescan)/", lines))

    assert folders_in("lib/libprivcall.so") == {"backends/process", "backends/debug"}
    assert folders_in("lib/privcall/modules/pkey.so") == {"backends/pkey", "codescan"}


@pytest.mark.parametrize("name", MODULES)
def test_a_missing_module_is_named_and_nothing_takes_its_place(top, name):
    (top / f"lib/privcall/modules/{name}.so").unlink()
    message = run([top / "app", name]).stdout.splitlines()[0]
    assert message.startswith(f"{name}: cannot load its module")
    assert f"{top}/lib/privcall/modules/{name}.so" in message


def test_a_library_that_was_copied_alone_says_what_it_lacks(top):
    shutil.rmtree(top / "lib/privcall")
    assert (
        f"{top}/lib/privcall/modules/ring.so is not installed" in run([top / "app", "ring"]).stdout
    )


def test_a_module_that_was_built_against_other_headers_is_refused(top):
    module = top / "lib/privcall/modules/ring.so"
    other = re.sub(rb"PRIVCALL_PRIVATE_\w{4}", b"PRIVCALL_PRIVATE_else", module.read_bytes())
    module.write_bytes(other)
    output = run([top / "app", "ring"]).stdout
    assert re.match(r"ring: cannot load its module.*after an upgrade.*PRIVATE_else", output)
    assert all_but_libc(output) == ours(top)


def test_neither_the_search_path_nor_the_working_directory_chooses_a_module(top):
    """The loader finds the library as lib/libprivcall.so.0, before the program moves."""
    env = {"LD_LIBRARY_PATH": "decoys:lib"}
    output = run([top / "app", "ring", "decoys"], cwd=top, env=env).stdout
    assert all_but_libc(output) == ours(top, "ring")


def test_a_decoy_in_the_modules_own_place_does_run(top):
    shutil.copy(top / "decoys/ring.so", top / "lib/privcall/modules")
    assert run([top / "app", "ring"]).stdout.startswith("decoy\n")


@pytest.mark.root
def test_a_set_uid_program_loads_the_installed_module_whatever_its_caller_arranges(top):
    decoys = top / "decoys"
    os.link(top / "app", decoys / "app")
    variables = [f"{name}={decoys}" for name in ("LD_LIBRARY_PATH", "LD_ORIGIN_PATH")]
    script = 'chown 54322 "$0" && chmod u+s "$0" && cd "${0%/*}" && exec "$@" "$0" ring'
    command = ["sh", "-c", script, decoys / "app", *cmocka.DROP_PRIVILEGES, "env", *variables]
    output = run([*cmocka.as_root(), *command]).stdout
    assert "secure: 1" in output.splitlines()
    assert all_but_libc(output) == ours(top, "ring")


@pytest.mark.root
def test_a_jail_does_not_choose_the_module_after_a_chroot(top):
    shutil.copytree(top / "decoys/lib", top / "jail" / top.relative_to("/") / "lib")
    output = run([*cmocka.as_root(), top / "app", "ring", top / "jail", "chroot"]).stdout
    assert re.match(r"ring: cannot load its module.*before a chroot", output)


@pytest.mark.root
def test_a_strangers_folder_beside_the_library_is_refused(top):
    shutil.copy(top / "decoys/ring.so", top / "lib/privcall/modules")
    script = "chown 54321 lib/privcall && ./app ring; chown --reference=lib lib/privcall"
    output = run([*cmocka.as_root(), "sh", "-c", f'cd "$0" && {script}', top]).stdout
    assert re.match(r"ring: cannot load its module.*belongs neither to root", output)


@pytest.mark.slow
def test_a_child_that_is_forked_during_the_first_load_can_load_too(top, project):
    project.write("racing.c", RACING)
    flags = [top / "lib/libprivcall.so.0", f"-Wl,-rpath,{top}/lib"]
    project.compile(["gcc"], "racing.c", "out/v.o", *flags, "-o", top / "racing")
    assert run([top / "racing"]).stdout == "0 children failed\n"


@pytest.mark.slow
def test_a_vault_on_process_runs_none_of_pkeys_half(build, tmp_path):
    """The only way into that half is its table, and here each entry of the table is a trap."""
    runtime = run(["nm", "--defined-only", build / "lib/privcall/x86_64/runtime.a"]).stdout
    (member,) = (part for part in runtime.split("\n\n") if " pc_pkey_half" in part)
    assert re.findall(r" [A-Z] (\w+)", member) == ["pc_pkey_half"]

    def with_traps_for(half):
        project = Project(build, tmp_path / half)
        table = f"void (*const pc_{half}_half[5])(void) = {{[0 ... 4] = abort}};"
        project.build(f"#include <stdlib.h>\n{table}\n{PING}", "--", "-Wl,-z,muldefs")
        return project

    with_traps_for("pkey").call()
    with pytest.raises(AssertionError, match="before it was ready"):
        with_traps_for("process").call()
