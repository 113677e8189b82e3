"""What users bring to `pkey`: a password hash that needs much memory, and a program in Go."""

import tempfile
from pathlib import Path

import pytest

from support.pkeys import KEYED_MARKS, with_keys
from support.programs import run
from support.toolchain import PING, Project

pytestmark = [pytest.mark.slow, *KEYED_MARKS]

ACCEPT = "PRIVCALL_ACCEPT=code-gaps,swap"
GO = "/usr/bin/go"  # Debian's, whose library is already compiled

GO_PROGRAM = """
package main

// #include "v.h"
// static struct privcall_vault *vault;
// static const char *open_vault(void) {
//     return privcall_open(&vault, &v_image, 0) ? privcall_error() : privcall_backend(vault);
// }
// static void ping(void) { (void)!v_ping(vault, 0); }
import "C"
import "runtime"

func main() {
    println(C.GoString(C.open_vault()))
    done := make(chan bool)
    for i := 0; i < 8; i++ {
        go func() { runtime.LockOSThread(); C.ping(); runtime.GC(); done <- true }()
    }
    for i := 0; i < 8; i++ { <-done }
}
"""

GO_LIBRARY = 'package main\nimport "C"\nfunc main() {}'

LOADS_GO = r"""
#include "v.h"
#include <dlfcn.h>
#include <stdio.h>

int main(void)
{
    struct privcall_vault *vault;

    if (privcall_open(&vault, &v_image, NULL) != 0)
        return 1;
    puts(dlopen("./go.so", RTLD_NOW) != NULL ? "loaded" : privcall_error());
    return v_ping(vault, NULL);
}
"""

# The allocator holds each check until all have their memory, so they overlap on any machine.
ARGON2_VAULT = """
#include <argon2.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Atomic int arrivals;

static int allocate(uint8_t **memory, size_t size)
{
    *memory = malloc(size);
    for (arrivals++; arrivals < 24;)
        usleep(10000);
    return 0;
}

static void release(uint8_t *memory, size_t size) { (void)size; free(memory); }

PRIVCALL_DEFINE(hash)
{
    int32_t tag = 0;
    argon2_context context = {
        .out = (uint8_t *)&tag, .outlen = sizeof tag, .pwd = (uint8_t *)"pw", .pwdlen = 2,
        .salt = (uint8_t *)"saltsalt", .saltlen = 8, .t_cost = 1, .m_cost = 64 << 10, .lanes = 4,
        .threads = 1, .version = ARGON2_VERSION_13, .allocate_cbk = allocate, .free_cbk = release};

    return -argon2id_ctx(&context);
}
"""

ARGON2_PROGRAM = r"""
#include "v.h"
#include <pthread.h>
#include <stdio.h>

static struct privcall_vault *vault;

static void *hash(void *code)
{
    printf("%d\n", v_hash(vault, code) != 0 ? -1 : (int)*(int64_t *)code);
    return NULL;
}

int main(void)
{
    pthread_t threads[24];
    int64_t codes[24];

    if (privcall_open(&vault, &v_image, NULL) != 0)
        return 1;
    for (int i = 0; i < 24; i++)
        pthread_create(&threads[i], NULL, hash, &codes[i]);
    for (int i = 0; i < 24; i++)
        pthread_join(threads[i], NULL);
}
"""


@pytest.fixture
def project(build):
    """Where the guest sees it too."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Project(build, Path(folder))


def build_go(project, source, *arguments):
    """Stripped of all that names the language."""
    project.write("main.go", source)
    for name in ("include", "lib"):  # Go splits its flags at spaces
        (project.folder / name).symlink_to(project.prefix / name)
    project.env |= {
        "GOCACHE": str(project.folder / "cache"),
        "GOROOT": "",
        "CGO_CFLAGS": f"-I{project.folder}/out -I{project.folder}/include",
        "CGO_LDFLAGS": f"-L{project.folder} -L{project.folder}/lib -lv -lprivcall",
    }
    project.run("ar", "rcs", "libv.a", "out/v.o")
    project.run(GO, "build", "-ldflags=-s -w -buildid=", *arguments, "main.go")


def lines_on(project, program, *backends):
    script = " && ".join(f"PRIVCALL_BACKEND={each} {program} 2>&1" for each in backends)
    command = [*with_keys(), "env", ACCEPT, "LD_LIBRARY_PATH=lib", "sh", "-c", script]
    return run(command, cwd=project.folder, timeout=800).stdout.splitlines()


def test_a_go_program_is_refused_with_the_cause_and_runs_on(project):
    project.build(PING)
    build_go(project, GO_PROGRAM)

    refusal, next_choice = lines_on(project, "./main", "pkey", "pkey,process")

    assert "Go's runtime" in refusal and "use the process back end" in refusal
    assert next_choice == "process"


@pytest.mark.thorough
def test_a_go_library_is_refused_as_it_loads(project):
    project.build(PING)
    build_go(project, GO_LIBRARY, "-buildmode=c-shared", "-o", "go.so")
    project.write("loads.c", LOADS_GO)
    project.compile(["gcc"], "loads.c", "out/v.o", *project.link_flags())

    refusal, control = lines_on(project, "./a.out", "pkey", "process")

    assert "new code was refused: it has Go's runtime" in refusal
    assert control == "loaded"


@pytest.mark.thorough
def test_24_argon2_checks_of_64_mib_run_at_once(project):
    project.build(ARGON2_VAULT, "--", "-largon2")
    project.write("app.c", ARGON2_PROGRAM)
    project.compile(["gcc"], "app.c", "out/v.o", *project.link_flags())

    assert lines_on(project, "./a.out", "pkey") == ["0"] * 24
