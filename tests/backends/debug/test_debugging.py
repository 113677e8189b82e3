"""A debug build runs under the tools, acts as the real one does, and never passes for it."""

import json
import re

import pytest

from support import cmocka
from support.programs import SOURCE
from support.toolchain import PING, Project

pytestmark = pytest.mark.slow

DEBUG = "--debug-unprotected"
CONSENT = {"PRIVCALL_UNPROTECTED": "1"}

VAULT = """#include <stdlib.h>
#include <string.h>
static char secret[32];
static int64_t calls;
PRIVCALL_DEFINE_SETUP(load, privcall_in, text) {
    memcpy(secret, text.data, text.len);
    return 0;
}
PRIVCALL_DEFINE(count) { return ++calls; }
PRIVCALL_DEFINE(where) { return (int64_t)(uintptr_t)secret; }
PRIVCALL_DEFINE(pick, int, index) {
    volatile char *bytes = calloc(8, 1);
    int value = bytes[index]; /* planted */
    free((void *)bytes);
    return value & 0;
}
PRIVCALL_DEFINE(crash, bool, aborts) {
    if (aborts)
        abort();
    return **(volatile char *volatile *)secret;
}"""
PLANTED = "v.c:" + str(2 + VAULT[: VAULT.index("planted")].count("\n"))

# The argument names what to do.
PROGRAM = r"""
#include "v.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define REQUIRE(call) ((call) == 0 ? (void)0 : (puts(privcall_error()), exit(1)))
#define IS(word) (strcmp(argv[argc - 1], word) == 0)

int main(int argc, char **argv)
{
    struct privcall_vault *vault, *second;
    int64_t value, other;
    char seen[32] = "";

    REQUIRE(privcall_open(&vault, &v_image, NULL));
    REQUIRE(v_load(vault, NULL, "hunter2hunter2", 14));
    REQUIRE(privcall_lock(vault));
    puts(privcall_backend(vault));
    if (IS("segv") || IS("abort"))
        REQUIRE(v_crash(vault, NULL, IS("abort")));
    REQUIRE(v_pick(vault, NULL, IS("overrun") ? 8 : 7));
    if (IS("peek")) {
        REQUIRE(v_where(vault, &value));
        process_vm_readv(getpid(), &(struct iovec){seen, 14}, 1, &(struct iovec){(void *)value, 14},
                         1, 0);
        puts(seen);
    }
    if (IS("twice")) {
        REQUIRE(v_count(vault, NULL));
        close_range(3, ~0U, 0);
        REQUIRE(privcall_open(&second, &v_image, NULL));
        REQUIRE(v_count(vault, &value));
        REQUIRE(v_count(second, &other));
        printf("%d %d\n", (int)value, (int)other);
        privcall_close(second);
    }
    privcall_close(vault);
    return 0;
}"""


def built(prefix, folder, *options, compiler="gcc", flags=()):
    project = Project(prefix, folder / "a folder")
    project.env["CC"] = compiler
    project.build(VAULT, *options, "--", *flags)
    project.write("app.c", PROGRAM)
    project.compile(
        [compiler, "-gdwarf-4", "-D_GNU_SOURCE", *flags], "app.c", "out/v.o", *project.link_flags()
    )
    return project


def run_with(project, settings, *command, check=True):
    words = [f"{name}={value}" for name, value in settings.items()]
    return project.run("env", *words, *command, check=check)


@pytest.fixture(scope="module")
def normal(build, tmp_path_factory):
    return built(build, tmp_path_factory.mktemp("normal"))


@pytest.fixture(scope="module")
def debug(build, tmp_path_factory):
    return built(build, tmp_path_factory.mktemp("debug"), DEBUG)


def test_gdb_stops_at_a_line_of_a_routine_and_shows_the_way_from_main(debug):
    steps = ["set breakpoint pending on", f"break {PLANTED}", "run", "print secret", "bt", "cont"]
    gdb = ["gdb", "-nx", "-batch", *(word for step in steps for word in ("-ex", step)), "./a.out"]

    output = run_with(debug, CONSENT, *gdb).stdout

    assert re.search(rf"#0 +privcall_body_pick \(index=7\) at {PLANTED}\n", output), output
    assert re.search(r" in pc_dispatch .* in main \(.*\) at app\.c", output, re.DOTALL)
    assert '$1 = "hunter2hunter2' in output
    assert "exited normally" in output


def test_valgrind_finds_a_planted_bug_at_its_line_and_nothing_else(debug):
    valgrind = ["valgrind", "--leak-check=full", "./a.out", "overrun"]

    report = run_with(debug, CONSENT, *valgrind).stderr

    assert re.search(
        rf"Invalid read of size 1\n.* privcall_body_pick \({PLANTED}\)", report
    ), report
    assert "ERROR SUMMARY: 1 errors" in report


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_asan_finds_a_planted_bug_at_its_line_and_nothing_else(build, tmp_path, compiler):
    project = built(build, tmp_path, DEBUG, compiler=compiler, flags=["-fsanitize=address"])
    # clang's own symbolizer is in a package that it only recommends.
    project.env["ASAN_OPTIONS"] = "external_symbolizer_path=/usr/bin/addr2line"

    assert run_with(project, CONSENT, "./a.out", "twice").stderr == ""
    report = run_with(project, CONSENT, "./a.out", "overrun", check=False).stderr

    assert "heap-buffer-overflow" in report
    assert re.search(rf"#0 .* in privcall_body_pick .*{PLANTED}\b", report), report


def test_asan_in_a_protected_build_is_refused_with_the_way_out(build, tmp_path):
    assert DEBUG in Project(build, tmp_path).refusal(PING, "--", "-fsanitize=address")


def test_a_debug_build_keeps_the_rules_for_arguments_files_set_up_threads_and_fork(build):
    whole = ("arguments", "error_text", "files", "lines", "setup", "streams", "terminal")
    suites = [SOURCE / f"tests/backends/conformance/{name}.c" for name in whole]
    names = [
        *cmocka.names_in(*suites),
        "buffers_around_the_size_of_the_window_come_back_whole",
        "an_input_is_a_private_copy",
        *cmocka.names_in(SOURCE / "tests/backends/conformance/public_bytes.c"),
        "more_threads_than_lanes_all_get_their_turn",
        "a_thread_cancelled_in_a_call_leaves_the_vault_usable",
        "threads_may_fork_at_once_while_others_hold_a_mutex_in_the_vault",
        "atfork_handlers_run_in_the_vault",
        "atexit_handlers_run_when_a_forked_copy_closes",
        "a_shared_variable_is_one_across_all_forks",
        "a_forked_copy_has_its_own_identity_and_random_bytes",
        "an_open_random_stream_is_fresh_in_each_child",
    ]
    names.remove("another_vaults_stub_gives_enosys")  # which opens a protected one
    names.remove("public_bytes_work_in_threads_and_children_and_after_a_restart")  # by a crash
    names.remove("ordinary_bytes_beside_public_ones_are_wiped_from_the_window")  # no secrecy here
    cmocka.assert_passes([build / "tests/conformance-debug", *names], len(names))


def test_each_open_of_a_debug_build_has_its_own_state_and_leaves_no_file(debug):
    assert run_with(debug, CONSENT, "./a.out", "twice").stdout.endswith("\n2 1\n")
    assert debug.files("tmp") == {}


def test_debug_builds_with_static_libraries_and_the_same_names_share_a_program(build, tmp_path):
    project = Project(build, tmp_path)
    project.env |= CONSENT
    project.source(PING, "w.c")
    project.privcall("build", DEBUG, "-o", "out/w", "w.c")
    project.build(
        """#include <math.h>
        #include <openssl/sha.h>
        PRIVCALL_DEFINE(ping, int, x) {
            unsigned char sum[32];
            return SHA256((const unsigned char *)"", 0, sum)[0] + (int)log(x);
        }""",
        *(DEBUG, "--", "-lcrypto", "-lm", "-lpthread"),
    )
    project.write_program(
        """GIVES(v_ping(vault, &result, 8), 0xe3 + 2);
        REQUIRE(privcall_open(&vault, &w_image, NULL) == 0);
        GIVES(w_ping(vault, &result), 42);"""
    )
    project.compile(["gcc", "-includew.h"], "app.c", "out/v.o", "out/w.o", *project.link_flags())

    assert project.run("./a.out").stdout == "done\n"


def test_both_builds_have_the_same_header(normal, debug):
    assert normal.header() == debug.header()


def test_no_setting_switches_a_normal_build_into_a_debug_one(normal, debug):
    assert run_with(debug, CONSENT, "./a.out", "peek").stdout.endswith("hunter2hunter2\n")

    accepting = CONSENT | {"PRIVCALL_ACCEPT": "swap,code-gaps"}
    assert run_with(normal, accepting, "./a.out", "peek").stdout == "process\n\n"
    for name in ["debug-unprotected", "debug"]:
        outcome = run_with(normal, CONSENT | {"PRIVCALL_BACKEND": name}, "./a.out", check=False)
        assert outcome.returncode == 1 and "no back end is called" in outcome.stdout


def test_only_a_debug_object_holds_the_code_that_runs_unprotected(build, normal, debug):
    assert b"privcall_debug_start" in (debug.folder / "a.out").read_bytes()
    for file in [normal.folder / "a.out", build / "lib/libprivcall.so"]:
        assert b"privcall_debug_start" not in file.read_bytes()


def test_a_debug_build_never_passes_for_a_protected_one(debug):
    for settings in [{}, {"PRIVCALL_UNPROTECTED": "0"}, {"PRIVCALL_BACKEND": "process"}]:
        outcome = run_with(debug, settings, "./a.out", check=False)
        assert outcome.returncode == 1
        assert f"built with {DEBUG}, and protects nothing" in outcome.stdout

    asking_for_more = CONSENT | {"PRIVCALL_BACKEND": "process"}
    assert run_with(debug, asking_for_more, "./a.out").stdout == "debug-unprotected\n"
    assert "UNPROTECTED" in debug.privcall("inspect", "a.out").stdout
    (vault,) = json.loads(debug.privcall("inspect", "--json", "a.out").stdout)["vaults"]
    assert vault["unprotected"]
    assert [flavour["name"] for flavour in vault["flavours"]] == ["debug-unprotected"]


def test_the_option_must_be_written_in_full(debug):
    outcome = debug.privcall("build", "--debug", "-o", "short", "v.c", check=False)
    assert outcome.returncode == 2 and f"{DEBUG} in full" in outcome.stderr


def test_a_debug_build_with_no_folder_for_its_file_says_so(debug):
    outcome = run_with(debug, CONSENT | {"TMPDIR": "absent"}, "./a.out", check=False)
    assert outcome.returncode == 1 and "set TMPDIR" in outcome.stdout


@pytest.mark.parametrize(("how", "signal"), [("segv", "SIGSEGV"), ("abort", "SIGABRT")])
def test_a_crashed_routine_is_reported_by_name_and_signal_and_nothing_more(normal, how, signal):
    """The faulting address is made of the secret, so the whole text is compared."""
    outcome = normal.run("./a.out", how, check=False)

    assert outcome.stdout == f"process\nv_crash: the vault is dead: it crashed with {signal}\n"
    assert outcome.stderr == ""


def test_a_debug_build_from_other_headers_is_refused_with_the_cure(build, tmp_path):
    project = Project(build, tmp_path)
    project.env |= CONSENT
    project.build(PING, DEBUG)
    vault = tmp_path / "out/v.o"
    vault.write_bytes(re.sub(rb"(\d\.\d+\+)[0-9a-f]{12}", rb"\1somethingold", vault.read_bytes()))
    with pytest.raises(AssertionError, match=r"somethingold.*build the vault again"):
        project.call()
