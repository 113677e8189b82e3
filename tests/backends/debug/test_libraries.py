"""A debug build links what a protected one does, also code that fits in no shared library."""

import re

import pytest

from support.toolchain import Project

pytestmark = pytest.mark.long

DEBUG = "--debug-unprotected"

# With -fPIE, this has each kind of reference that a shared library cannot have.
LIBRARY = r"""
#include <stdio.h>
#include <stdlib.h>
extern char **environ;
extern __thread int vaults_own;
int global = 1000;
__thread int counter = 100;
static __thread char large[100000];
static __thread int *self;
__attribute__((constructor)) static void construct(void) { global += counter; }
int next(void) {
    if (!self)
        self = &counter;
    if (fileno(stderr) != 2 || !environ)
        abort();
    return global + ++*self + large[counter]++ + large[sizeof large - 1] + vaults_own;
}"""
VAULT = """#include <stdlib.h>
__thread int vaults_own;
int next(void);
PRIVCALL_DEFINE(next) { vaults_own += 10; return next(); }
PRIVCALL_DEFINE(pick, int, index) {
    volatile char *bytes = calloc(8, 1);
    int value = bytes[index]; /* planted */
    free((void *)bytes);
    return value & 0;
}"""
PLANTED = "v.c:" + str(2 + VAULT[: VAULT.index("planted")].count("\n"))
PROGRAM = r"""
#include "v.h"
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static __thread char own[OWN_SIZE];
static struct privcall_vault *vaults[2];

static void *count(void *first)
{
    int64_t value;

    memset(own, 'x', sizeof own);
    for (int call = *(int *)first; call < *(int *)first + 3; call++)
        for (int i = 0; i < 2; i++)
            assert(v_next(vaults[i], &value) == 0 && value == 1200 + 11 * call);
    for (size_t i = 0; i < sizeof own; i++)
        assert(own[i] == 'x');
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[3];
    int status;

    for (int i = 0; i < 2; i++)
        if (privcall_open(&vaults[i], &v_image, NULL) != 0)
            return puts(privcall_error());
    for (int i = 0; i < 3; i++)
        assert(pthread_create(&threads[i], NULL, count, &(int){1}) == 0 &&
               pthread_join(threads[i], NULL) == 0);
    count(&(int){1});
    if (argc == 1 && fork() == 0)
        _exit(count(&(int){4}) != NULL);
    assert(argc > 1 || (wait(&status) > 0 && status == 0));
    assert(v_pick(vaults[0], NULL, 7 + (argv[1] != NULL)) == 0);
    privcall_close(vaults[0]);
    privcall_close(vaults[1]);
    puts("done");
    return 0;
}"""


def link(project, *more, own_size=1000):
    command = [project.env["CC"], "-gdwarf-4", f"-DOWN_SIZE={own_size}"]
    project.compile(command, "app.c", "out/v.o", *more, *project.link_flags())


def built(prefix, folder, compiler="gcc", sanitizers=(), linker=()):
    project = Project(prefix, folder)
    project.env |= {"CC": compiler, "PRIVCALL_UNPROTECTED": "1"}
    project.library("libpie.a", LIBRARY, "-O2", "-fPIE")
    assert project.build(VAULT, DEBUG, "libpie.a", "--", *sanitizers, *linker).stderr == ""
    project.write("app.c", PROGRAM)
    link(project, *sanitizers, *linker)
    return project


@pytest.fixture(scope="module")
def pie(build, tmp_path_factory):
    return built(build, tmp_path_factory.mktemp("pie"))


def test_each_open_and_each_thread_has_its_own_thread_locals_of_a_pie_library(pie):
    assert re.search("TPOFF32|TLSLE", pie.run("readelf", "-rW", "libpie.a").stdout)
    assert pie.run("./a.out").stdout == "done\n"


def test_gdb_stops_in_a_debug_build_with_a_pie_library(pie):
    steps = ["set breakpoint pending on", f"break {PLANTED}", "run", "bt", "cont"]
    gdb = ["gdb", "-nx", "-batch", *(word for step in steps for word in ("-ex", step)), "./a.out"]

    output = pie.run(*gdb).stdout

    assert re.search(rf"#0 +privcall_body_pick \(index=7\) at {PLANTED}\n", output), output
    assert " in main (" in output and "exited normally" in output


def test_valgrind_finds_only_the_planted_bug_beside_a_pie_library(pie):
    report = pie.run("valgrind", "--leak-check=full", "./a.out", "overrun").stderr

    assert re.search(rf"Invalid read of size 1\n.* privcall_body_pick \({PLANTED}\)", report)
    assert "ERROR SUMMARY: 1 errors" in report, report


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_asan_finds_only_the_planted_bug_beside_a_pie_library(build, tmp_path, compiler):
    project = built(build, tmp_path, compiler, ["-fsanitize=address,undefined"])
    project.env["ASAN_OPTIONS"] = "external_symbolizer_path=/usr/bin/addr2line"

    assert project.run("./a.out").stderr == ""
    report = project.run("./a.out", "overrun", check=False).stderr

    assert re.search(rf"#0 .* in privcall_body_pick .*{PLANTED}\b", report), report


def test_lld_links_a_debug_build_with_a_pie_library(build, tmp_path):
    project = built(build, tmp_path, "gcc", ["-fsanitize=address"], ["-fuse-ld=lld"])
    assert project.run("./a.out").stdout == "done\n"


def test_a_sanitizer_hides_no_undefined_function(build, tmp_path):
    messages = Project(build, tmp_path).refusal(VAULT, DEBUG, "--", "-fsanitize=address")
    assert "undefined reference to `next'" in messages and "asan" not in messages


def test_two_such_vaults_share_a_program(build, tmp_path):
    project = built(build, tmp_path)
    project.privcall("build", DEBUG, "-o", "out/w", "v.c", "libpie.a")
    link(project, "out/w.o")
    assert project.run("./a.out").stdout == "done\n"


def test_such_a_vault_loads_late_once_glibc_keeps_room_for_it(build, tmp_path):
    project = built(build, tmp_path)
    link(project, "-shared", "-fPIC", "-o", "app.so")
    script = "import ctypes as c; c.CDLL('./app.so').main(2, (c.c_char_p * 2)())"
    python = ["/usr/bin/python3", "-c", script]

    assert "static TLS" in project.run(*python, check=False).stderr
    project.env["GLIBC_TUNABLES"] = "glibc.rtld.optional_static_tls=600000"
    assert project.run(*python).stdout == "done\n"


def test_thread_locals_that_would_overlap_the_programs_are_refused(build, tmp_path):
    project = built(build, tmp_path)
    # The area has the program's own variables on both sides, as on either kind of CPU.
    project.write("more.c", "__thread char more[300000];")
    link(project, "more.c", own_size=500000)
    assert "compile the vault's libraries with -fPIC" in project.run("./a.out", check=False).stdout


@pytest.mark.parametrize(
    "library",
    [
        '__attribute__((tls_model("initial-exec"))) __thread char big[100000] = {42};'
        "int answer(void) { return big[0]; }",
        "static int value; static void set(void) { value = 42; } int answer(void) { return value; }"
        '__attribute__((used, section(".preinit_array"))) static void (*early)(void) = set;',
        "extern char __executable_start[]; int answer(void) { return __executable_start[1] - 27; }",
    ],
    ids=["initial-exec", "preinit_array", "linker's symbol"],
)
def test_a_pic_library_that_takes_itself_for_the_program_runs(build, tmp_path, library):
    project = Project(build, tmp_path)
    project.env["PRIVCALL_UNPROTECTED"] = "1"
    project.library("libanswer.a", library, "-fPIC")
    vault = "int answer(void); PRIVCALL_DEFINE(ping) { return answer(); }"
    project.build(vault, DEBUG, "libanswer.a", "--", "-static-pie")
    project.call()


def test_a_file_argument_is_never_taken_for_the_random_device(build, tmp_path):
    project = Project(build, tmp_path)
    project.env["PRIVCALL_UNPROTECTED"] = "1"
    project.build("PRIVCALL_DEFINE(size, privcall_file, file) { return file.len; }", DEBUG)
    calls = """
        REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1100, 1100}) == 0);
        for (int fd = 0; fd < 1030;) {
            REQUIRE((fd = open("/dev/null", O_RDONLY)) >= 0);
            GIVES(v_size(vault, &result, fd), 0);
        }"""
    project.call(calls, compiler=("gcc", "-includefcntl.h", "-includesys/resource.h"))


def test_a_rust_library_runs_in_a_debug_build(build, tmp_path):
    project = Project(build, tmp_path)
    project.env["PRIVCALL_UNPROTECTED"] = "1"
    project.write(
        "logic.rs",
        """use std::{cell::RefCell, fs::File, io::Read};
        thread_local!(static DRAWN: RefCell<Vec<u8>> = RefCell::new(vec![0; 42]));
        #[no_mangle] pub extern "C" fn draw() -> i32 {
            DRAWN.with(|drawn| {
                File::open("/dev/urandom").unwrap().read_exact(&mut drawn.borrow_mut()).unwrap();
                if drawn.borrow().iter().any(|byte| *byte != 0) { 42 } else { 0 }
            })
        }""",
    )
    flags = "--edition 2021 --crate-type staticlib -C panic=abort -C relocation-model=pie"
    project.run("rustc", *flags.split(), "-o", "liblogic.a", "logic.rs")
    for mode in [[DEBUG], []]:
        project.build(
            "int draw(void); PRIVCALL_DEFINE(ping) { return draw(); }", *mode, "liblogic.a"
        )
        project.call()
