"""`privcall run --session-keys` stops a command that is seen to be beyond its protection."""

import os
import shutil
import sys

import pytest

from support.programs import run

HELLO = '#include <stdio.h>\nint main(void) { return puts("ran") < 0; }'
OLD_LIBCRYPTO = """
unsigned long OpenSSL_version_num(void) { return 0x1010117f; }
const char *X509_get_default_cert_area(void) { return "/nonexistent"; }
"""
GO = """package main
import ("crypto/tls"; "fmt"; "os"; "os/user")
func main() {
    if len(os.Args) > 1 { user.Current(); tls.Client(nil, nil).Handshake() }
    fmt.Println("ran")
}"""


@pytest.fixture
def start(build):
    def start(*command, options=("--session-keys",), **more):
        return run([build / "bin/privcall", "run", *options, "--", *command], check=False, **more)

    return start


def compiled(path, *flags, code=HELLO):
    run(["cc", "-o", path, "-xc", "-", "-xnone", "-Wl,--no-as-needed", *flags], stdin=code)
    return path


def library(folder, name, code=""):
    """Gives the flags that link a program to it."""
    path = compiled(folder / name, "-shared", "-fPIC", f"-Wl,-soname,{name}", code=code)
    return [path, f"-Wl,-rpath,{folder}"]


def script(path, first_line):
    path.write_text(f"{first_line}\necho ran\n")
    path.chmod(0o755)
    return path


def assert_stops(start, command, cause):
    """The control is the same command with no session keys."""
    result = start(*command)
    assert (result.returncode, result.stdout) == (1, "")
    assert "cannot protect the session keys of" in result.stderr and cause in result.stderr
    control = start(*command, options=())
    assert control.returncode == 0 and control.stdout


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-static"], "linked statically"),
        (["-static-pie"], "linked statically"),
        (["-l:libgnutls.so.30"], "libgnutls.so.30"),
        (["-l:libssl3.so"], "libssl3.so"),
        (["-lmbedtls"], "libmbedtls.so"),
        (["-umbedtls_ssl_handshake", "-l:libmbedtls.a", "-lmbedx509", "-lmbedcrypto"], "built in"),
    ],
)
def test_a_program_that_cannot_use_the_provider_is_stopped(start, tmp_path, flags, cause):
    assert_stops(start, [compiled(tmp_path / "program", *flags)], cause)


@pytest.mark.parametrize("mode", [0o4755, 0o2755])
def test_a_set_id_program_is_stopped(start, tmp_path, mode):
    compiled(tmp_path / "program", "-lssl").chmod(mode)
    assert_stops(start, [tmp_path / "program"], "set-user-id or set-group-id")


def test_an_openssl_with_no_providers_is_stopped(start, tmp_path):
    flags = library(tmp_path, "libssl.so.1.1")
    flags += library(tmp_path, "libcrypto.so.1.1", OLD_LIBCRYPTO)
    assert_stops(start, [compiled(tmp_path / "program", *flags)], "OpenSSL 3.0 or later")


def test_a_launcher_of_java_is_stopped(start, tmp_path):
    assert_stops(start, [compiled(tmp_path / "java", *library(tmp_path, "libjli.so"))], "libjli.so")


@pytest.mark.thorough
def test_a_stripped_go_program_is_stopped(start, tmp_path):
    (tmp_path / "main.go").write_text(GO)
    run(["go", "build", "-ldflags=-s -w", "main.go"], cwd=tmp_path, timeout=600)
    assert_stops(start, [tmp_path / "main"], "its own TLS built in")


@pytest.mark.slow
def test_node_is_stopped_whether_its_openssl_is_built_in_or_not(start):
    is_shared = "libssl.so" in run(["ldd", shutil.which("node")]).stdout
    assert_stops(start, ["node", "-p", "1"], "NODE_OPTIONS" if is_shared else "built in")


def test_a_node_with_a_shared_openssl_runs_once_it_reads_our_settings(start, tmp_path):
    option = "--openssl-shared-config"
    node = compiled(tmp_path / "node", "-lssl", *library(tmp_path, "libnode.so.108"))
    assert_stops(start, [node], option)
    assert start(node, option).stdout == "ran\n"
    assert start(node, env={"NODE_OPTIONS": f"--no-warnings {option}"}).stdout == "ran\n"


def test_a_script_is_judged_by_its_interpreter(start, tmp_path):
    interpreter = compiled(tmp_path / "interpreter", "-static")
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    for line in (f"#! {interpreter} -x", "#!/usr/bin/env interpreter"):
        result = start(script(tmp_path / "script", line), env=env)
        assert result.returncode == 1 and f"{interpreter}: it is linked static" in result.stderr


def test_a_damaged_or_foreign_program_is_stopped(start, tmp_path):
    program = compiled(tmp_path / "program")
    program.write_bytes(program.read_bytes()[:100])
    assert "it is no program for" in start(program).stderr


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", "echo ran"],
        ["bash", "-c", "echo ran"],
        ["env", "echo", "ran"],
        ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), "echo", "ran"],
        [sys.executable, "-c", "print('ran')"],
    ],
    ids=["sh", "bash", "env", "taskset", "python"],
)
def test_shells_wrappers_and_interpreters_run(start, command):
    assert start(*command).stdout == "ran\n"


@pytest.mark.parametrize("line", ["#!/bin/sh", "#!/usr/bin/env sh", "#!", "# no interpreter"])
def test_a_shell_script_runs(start, tmp_path, line):
    assert start(script(tmp_path / "script", line)).stdout == "ran\n"


def test_a_program_with_libssl_runs_even_beside_another_tls(start, tmp_path):
    """Debian 12's libldap brings GnuTLS into curl and PostgreSQL."""
    assert start(compiled(tmp_path / "program", "-lssl", "-l:libgnutls.so.30")).stdout == "ran\n"


def test_what_cannot_be_run_keeps_its_status(start, tmp_path):
    assert start(tmp_path / "missing").returncode == 127
    assert start(script(tmp_path / "loop", f"#!{tmp_path}/loop")).returncode == 126
