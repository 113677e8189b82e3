"""The manual's commands for Python, Go and Rust work, and so do their examples."""

import os
import shutil
from pathlib import Path

import pytest

from support.installation import blocks
from support.programs import SOURCE, run
from support.toolchain import PING, Project

pytestmark = pytest.mark.slow

FROM_PYTHON, FROM_GO, WITH_CARGO, WITH_RUSTC = blocks("bindings.md", "sh")
(IN_RUST,) = (block for block in blocks("building.md", "sh") if "rustc" in block)
# Debian's is the oldest that the page promises. A developer may have a newer one as well.
OWN_RUST = str(Path(shutil.which("rustc") or "/usr/bin/rustc").parent)
each_rust = pytest.mark.parametrize(
    "rust_folder", ["/usr/bin", OWN_RUST], ids=["Debian's", "first on the PATH"]
)

REDEEM = r"""
    int file = open("codes", O_RDONLY), bad = open("/dev/null", O_RDONLY), status;
    REQUIRE(v_redeem(vault, &result, "", 0) == -ENOKEY);
    REQUIRE(v_load(vault, &result, bad) == -EINVAL);
    GIVES(v_load(vault, &result, file), 3);
    REQUIRE(privcall_lock(vault) == 0);
    GIVES(v_redeem(vault, &result, "", 0), 0);
    GIVES(v_redeem(vault, &result, "blu", 3), 0);
    GIVES(v_redeem(vault, &result, "blue", 4), 1);
    GIVES(v_redeem(vault, &result, "blue", 4), 0);
    if (fork() == 0) {
        GIVES(v_redeem(vault, &result, "red", 3), 1);
        _exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
    GIVES(v_redeem(vault, &result, "red", 3), 0);
    GIVES(v_redeem(vault, &result, "green", 5), 1);
"""

WITH_CTYPES = """
from ctypes import *
library, vault, result = CDLL("./libv.so"), c_void_p(), c_int64()
opened = library.privcall_open(byref(vault), byref(c_char.in_dll(library, "v_image")), None)
print(opened, library.v_ping(vault, byref(result)), result.value)
"""

USES_STD = """
#[no_mangle]
pub extern "C" fn try_std(what: i32) -> i64 {
    match what {
        0 => (0..100).map(|n| (n % 7, n)).collect::<std::collections::HashMap<_, _>>().len() as i64,
        1 => std::fs::File::open("/dev/null").is_err().into(),
        2 => std::thread::Builder::new().spawn(|| ()).is_err().into(),
        _ => panic!("on purpose"),
    }
}
"""


@pytest.fixture
def project(build, tmp_path):
    project = Project(build, tmp_path)
    (tmp_path / "examples").symlink_to(SOURCE / "examples")
    project.offer_pkg_config()
    return project


def follow(project, commands, first_folder="/usr/bin"):
    project.env["PATH"] = f"{project.prefix}/bin:{first_folder}:{os.environ['PATH']}"
    outcome = project.run("bash", "-euo", "pipefail", "-c", commands)
    assert "warning" not in outcome.stderr
    return outcome.stdout


def assert_checks_passwords(project, *program):
    def guess(path, guesses):
        return run([*program, path], stdin=guesses, check=False, cwd=project.folder)

    outcome = guess("out/password", "sesame\r\nsesame\0\n\n" + "x\n" * 3 + "sesame\n")
    assert (outcome.returncode, outcome.stdout) == (1, "accepted\n" + "rejected\n" * 5)
    assert "passwords_check: the routine failed: Permission denied" in outcome.stderr
    for path, cause in [("/dev/null", "passwords_load"), ("missing", "o such file")]:
        outcome = guess(path, "")
        assert outcome.returncode == 1 and cause in outcome.stderr
        assert len(outcome.stderr.splitlines()) == 1


def test_python_calls_a_vault(project):
    assert follow(project, FROM_PYTHON) == "rejected\naccepted\n"
    assert_checks_passwords(project, "/usr/bin/python3", "out/main.py")
    (excerpt,) = blocks("bindings.md", "python")
    project.write("out/excerpt.py", f"import passwords\n{excerpt}print(is_right)")
    assert follow(project, "cd out && python3 excerpt.py") == "False\n"


@pytest.mark.long
def test_the_python_example_passes_mypy(project):
    follow(project, FROM_PYTHON)
    project.env["PRIVCALL_BUILD"] = str(project.prefix)
    project.run(SOURCE / "scripts/lint", "--command", "test", "out/main.py", "out/passwords")


@pytest.mark.long
def test_go_calls_a_vault(project):
    assert follow(project, FROM_GO) == "rejected\naccepted\n"
    assert_checks_passwords(project, "out/caller")
    assert follow(project, "cd out && go vet ./... && gofmt -d .") == ""


@pytest.mark.long
def test_rust_calls_a_vault_with_cargo(project):
    assert follow(project, WITH_CARGO, OWN_RUST) == "rejected\naccepted\n"
    assert_checks_passwords(project, "out/target/debug/caller")
    follow(project, "cd out && cargo clippy -- -Dwarnings 2>&1 && cargo fmt --check", OWN_RUST)


@pytest.mark.long
def test_rust_calls_a_vault_without_cargo(project):
    assert follow(project, WITH_RUSTC) == "rejected\naccepted\n"
    assert_checks_passwords(project, "out/caller")


def test_the_plain_stubs_can_be_called_from_a_shared_library(project):
    project.build(PING)
    follow(project, "cc -shared -o libv.so out/v.o $(pkg-config --libs privcall)")
    assert project.run("/usr/bin/python3", "-c", WITH_CTYPES).stdout == "0 0 42\n"


@each_rust
def test_a_vault_in_rust_takes_each_code_once_even_across_a_fork(project, rust_folder):
    follow(project, IN_RUST.replace("out/codes", "out/v"), rust_folder)
    project.write("codes", "\ufeffred green\r\nblue\nred")
    headers = [f"-include{name}" for name in ("fcntl.h", "unistd.h", "sys/wait.h")]
    project.call(REDEEM, ["gcc", *headers])


@each_rust
def test_std_works_in_a_vault_and_a_panic_ends_only_the_vault(project, rust_folder):
    project.write("own/logic.rs", USES_STD)
    routine = "int64_t try_std(int); PRIVCALL_DEFINE(try, int, what) { return try_std(what); }"
    project.source(routine, "own/codes.c")
    commands = IN_RUST.replace("examples/rust/vault", "own").replace("out/codes", "out/v")
    follow(project, commands, rust_folder)
    project.call(
        "GIVES(v_try(vault, &result, 0), 7);"
        "GIVES(v_try(vault, &result, 1), 1);"
        "GIVES(v_try(vault, &result, 2), 1);"
        "REQUIRE(v_try(vault, &result, 3) == -EOWNERDEAD);"
    )
