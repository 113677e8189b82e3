"""A mistake gets a message that names it, and costs the user nothing."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.toolchain import PING, Project, each_compiler


def routine(words):
    return f"PRIVCALL_DEFINE({words}) {{ return 0; }}"


def arguments(count):
    return "".join(f", int, a{i}" for i in range(count))


# One line of source, and what the first error must say.
MISTAKES = {
    "pointer": (routine("f, char *, key"), "`key` has the type `char *`"),
    "float": (routine("f, int, a, double, ratio"), "`ratio` has the type `double`"),
    "array": (routine("f, char[16], key"), "`key` has the type `char[16]`"),
    "struct": ("struct s { int x; }; " + routine("f, struct s, it"), "type `struct s`"),
    "incomplete": (routine("f, struct s, it"), "`it` has the type `struct s`"),
    "void": (routine("f, void, it"), "`it` has the type `void`"),
    "int128": (routine("f, __int128, big"), "`big` has the type `__int128`"),
    "pointer-typedef": ("typedef int *ref; " + routine("f, ref, it"), "`it` has the type `ref`"),
    "unknown-type": (routine("f, privcall_inn, it"), "privcall_inn"),
    "star-on-name": (routine("f, char, *key"), "`*key` cannot name an argument"),
    "array-on-name": (routine("f, char, key[16]"), "`key[16]` cannot name an argument"),
    "seventh": (routine("f" + arguments(7)), "`f` has a seventh argument"),
    "fortieth": (routine("f" + arguments(40)), "`f` has a seventh argument"),
    "no-comma": (routine("f, int x"), "`f` has a type without a name"),
    "odd-words": (routine("f, int" + arguments(5)), "`f` has a type without a name"),
    "repeated-routine": (PING + PING, "only_one_routine_may_be_called_ping"),
    "repeated-argument": (routine("f, int, twin, long, twin"), "twin"),
    "long-name": (routine("f" * 64), "f" * 64 + "` is too long"),
    "macro-name": (routine("linux"), "`1` cannot name a routine"),
    "image": (routine("image"), "v_image, which is the vault's image"),
    "case": (PING + routine("PING"), "`PING` differs only in case from `ping`"),
    "no-return": ("PRIVCALL_DEFINE(f) { }", "non-void function"),
    "undeclared": ("PRIVCALL_DEFINE(f) { return missing(); }", "missing"),
}


@pytest.fixture
def project(build, tmp_path):
    return Project(build, tmp_path)


@each_compiler
@pytest.mark.parametrize("text, message", MISTAKES.values(), ids=MISTAKES)
def test_the_first_error_names_the_mistake_at_the_users_line(project, compiler, text, message):
    project.env["CC"] = compiler
    first = next(line for line in project.refusal(text).splitlines() if "error:" in line)
    assert first.startswith("v.c:2:") and message in first


def test_a_routine_repeated_across_files_is_shown_at_both_places(project):
    project.source("\n" + PING, "sub dir/b.c")
    message = "sub dir/b.c:3: error: routine `ping` is defined twice; the first is at v.c:2"
    assert message in project.refusal(PING, "sub dir/b.c")


def test_a_vault_with_no_routine_is_refused(project):
    assert "no routine in v.c" in project.refusal("int helper;")


def test_a_forgotten_include_is_suggested(project):
    project.write("b.c", routine("f, int, x"))
    assert "b.c did not compile; does it include <privcall/vault.h>?" in project.refusal("", "b.c")


def test_an_undefined_function_is_shown_at_the_users_line(project):
    message = project.refusal("int gone(void);\nPRIVCALL_DEFINE(f) { return gone(); }")
    assert re.search(r"v\.c:3:\S* undefined reference to `gone'", message)


@pytest.mark.parametrize(
    "vault, name, owner",
    [("timer", "create", "the C library"), ("size", "t", "C or C++"), ("V", "NR_F", "number")],
)
def test_a_stub_may_not_take_a_name_that_is_in_use(project, vault, name, owner):
    message = project.refusal(routine(name), "--name", vault)
    assert f"{vault}_{name}" in message and owner in message


def test_routines_in_a_library_are_not_silently_dropped(project):
    project.library("libmore.a", "#include <privcall/vault.h>\n" + routine("more"))
    assert "libmore.a defines routines" in project.refusal(PING, "libmore.a")


@pytest.mark.parametrize(
    "flags, message",
    [
        (["libshared.so"], "libshared.so is a shared library"),
        (["-L.", "-lshared"], "each library must be there as a static one"),
        (["-L.", "-Wl,-Bdynamic,--no-as-needed,-lshared,-Bstatic"], "must be static"),
    ],
)
def test_a_shared_library_is_refused(project, flags, message):
    project.write("shared.c", "int shared;")
    project.run("gcc", "-shared", "-nostdlib", "shared.c", "-o", "libshared.so")
    assert message in project.refusal(PING, "--", *flags)


@pytest.mark.parametrize(
    "line, status, message",
    [
        ("", 2, "usage: privcall"),
        ("frobnicate", 2, "no command `frobnicate`"),
        ("build v.c", 2, "-o out/passwords"),
        ("build -o v", 2, "no source file"),
        ("build v.c -o", 2, "-o needs a value"),
        ("build -o out/ v.c", 2, "has no file name"),
        ("build -o v.o v.c", 2, "has an extension"),
        ("build -o v v.c -lcrypto", 2, "-lcrypto; flags for the compiler go after --"),
        ("build -o v v.c -- -I", 2, "-I needs a value"),
        ("build -o v v.c -- -o elsewhere", 2, "leave out -o"),
        ("build -o v v.rs", 2, "v.rs is not a source"),
        ("build -o 2fa v.c", 2, "`2fa` cannot name a vault; give --name"),
        ("build -o privcall v.c", 2, "`privcall` cannot name a vault"),
        ("build -o v --name a;b v.c", 2, "`a;b` cannot name a vault"),
        (f"build -o v --name {'n' * 64} v.c", 2, "too long"),
        ("build -o v gone.c", 1, "cannot read gone.c: No such file"),
        ("build -o v.c/v v.c", 1, "cannot write v.c/v.o: Not a directory"),
    ],
)
def test_a_wrong_command_line_is_explained(project, line, status, message):
    project.source(PING)
    before = project.files()
    outcome = project.privcall(*line.split(), check=False)
    assert (outcome.returncode, outcome.stdout) == (status, "")
    assert message in outcome.stderr
    assert project.files() == before


@pytest.mark.parametrize(
    "line, start",
    [("--help", "usage:"), ("build --help", "usage: privcall build"), ("--version", "privcall 0.")],
)
def test_help_and_version_go_to_standard_output(project, line, start):
    assert project.privcall(*line.split()).stdout.startswith(start)


@pytest.mark.parametrize("variable", ["CC", "TMPDIR", "SOURCE_DATE_EPOCH"])
def test_a_wrong_setting_is_named(project, variable):
    project.env[variable] = "/no/such"
    message = project.refusal(PING)
    assert variable in message and "/no/such" in message


@pytest.mark.slow
def test_a_failure_at_any_step_leaves_earlier_output_whole(project):
    project.build(PING)
    project.refusal("syntax error")
    project.refusal(routine("image"))
    project.refusal(routine("other"), "--", "-lmissing")
    project.write("cc", '#!/bin/sh\ncase "$*" in *stubs.c*) exit 1;; esac\nexec gcc "$@"')
    project.env["CC"] = "sh cc"
    assert "stubs did not compile" in project.refusal(routine("other"))
    project.call()


def test_a_users_own_header_is_not_overwritten(project):
    project.write("out/v.h", "#define MINE 1")
    assert "out/v.h was not written by privcall" in project.refusal(PING)


def test_an_input_is_not_overwritten(project):
    project.write("out/v.o", "an input")
    assert "would overwrite the input ./out/../out/v.o" in project.refusal(PING, "./out/../out/v.o")


def test_no_header_is_written_if_the_object_cannot_be(project):
    (project.folder / "out/v.o").mkdir(parents=True)
    assert "out/v.o is not a regular file" in project.refusal(PING)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda stop: stop.name)
def test_an_interrupt_ends_the_compiler_and_leaves_no_files(project, stop):
    project.build(PING)
    project.write("cc", 'touch "$TMPDIR/litter"; sleep 60 & echo $! >new; mv new stage; wait')
    before = project.files()
    with subprocess.Popen(
        [project.prefix / "bin/privcall", "build", "-o", "out/v", "v.c"],
        cwd=project.folder,
        env={**os.environ, **project.env, "CC": "sh cc"},
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    ) as builder:
        while not (project.folder / "stage").exists():
            assert builder.poll() is None
            time.sleep(0.01)
        builder.send_signal(stop)
        assert builder.wait(30) == -stop
    after = project.files()
    assert not Path("/proc", after.pop("stage").decode().strip()).exists()
    assert after == before
