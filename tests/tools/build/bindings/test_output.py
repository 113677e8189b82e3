"""With --bindings, `privcall build` keeps its promises about what it writes and refuses."""

import pytest

from support.toolchain import PING, Project

EVERY_LANGUAGE = [f"--bindings={name}" for name in ("python", "go", "rust")]
FILES = {
    "python": ["__init__.py", "py.typed", "libvault.so"],
    "go": ["vault.go", "vault.syso"],
    "rust": ["lib.rs", "build.rs", "Cargo.toml", "libprivcall_vault.a"],
}
EVERY_FILE = [name for names in FILES.values() for name in names]
slow = pytest.mark.slow


@pytest.fixture
def project(build, tmp_path):
    return Project(build, tmp_path / "first")


@slow
def test_the_output_is_the_same_anywhere_and_in_any_order(project, build, tmp_path):
    other = Project(build, tmp_path / "second place")
    project.build(PING, *EVERY_LANGUAGE)
    other.build(PING, *reversed(EVERY_LANGUAGE), "--bindings", "go")

    assert set(project.files("out/v")) == set(EVERY_FILE)
    assert project.files("out") == other.files("out")


@pytest.mark.parametrize("content", ["mine", "", "PRIVCALL"])
@pytest.mark.parametrize("name", EVERY_FILE)
def test_a_users_own_file_is_not_overwritten(project, name, content):
    project.write(f"out/v/{name}", "").write_text(content)
    assert f"out/v/{name} was not written by privcall" in project.refusal(PING, *EVERY_LANGUAGE)


def test_a_file_in_the_place_of_the_folder_is_named(project):
    project.write("out/v", "a program")
    assert "Not a directory" in project.refusal(PING, "--bindings", "go")


@pytest.mark.long
def test_a_failure_at_any_step_leaves_earlier_output_whole(project):
    other = "PRIVCALL_DEFINE(other) { return 0; }"
    project.build(PING, *EVERY_LANGUAGE)
    assert "an output already" in project.refusal(other, *EVERY_LANGUAGE, "--depfile=out/v/lib.rs")
    project.env["AR"] = "/no/such"
    assert "set AR" in project.refusal(other, *EVERY_LANGUAGE)

    # The object is the last to be put in place, and by then it cannot be.
    project.write("ar", 'rm out/v.o; mkdir out/v.o; exec ar "$@"')
    project.env["AR"] = "sh ar"
    (project.folder / "out/v/build.rs").unlink()
    before = project.files("out")
    assert "cannot write out/v.o" in project.build(other, *EVERY_LANGUAGE, check=False).stderr
    assert project.files("out") == before | {"v.o": None}


@pytest.mark.parametrize(
    "line, message",
    [
        ("-o v --bindings java", "no bindings for `java`; give --bindings python, go or rust"),
        ("-o my-vault --bindings python", "Python cannot import `my-vault`"),
        ("-o lambda --bindings python", "Python cannot import `lambda`"),
        ("-o main --bindings go", "`main` cannot name a vault for Go"),
        ("-o struct_keys --bindings go", "`struct_keys` cannot name a vault for Go"),
        ("-o Keys --bindings rust", "`Keys` cannot name a Rust crate"),
        ("-o core --bindings rust", "`core` cannot name a Rust crate"),
    ],
)
def test_a_package_that_could_not_be_used_is_refused(project, line, message):
    project.source(PING)
    outcome = project.privcall("build", "v.c", *line.split(), check=False)
    assert outcome.returncode == 2 and message in outcome.stderr


@slow
@pytest.mark.parametrize(
    "language, first, second, method",
    [
        ("python", "close", "close_", "Python method close_"),
        pytest.param("go", "key_1", "key1", "Go method Key1", marks=pytest.mark.long),
        pytest.param("rust", "getKey", "get_key", "Rust method get_key", marks=pytest.mark.long),
    ],
)
def test_two_routines_cannot_be_one_method(project, language, first, second, method):
    source = "\n".join(PING.replace("ping", name) for name in (first, second))
    message = project.refusal(source, "--bindings", language)
    assert f"`{first}` at v.c:2 and `{second}` at v.c:3 would both be the {method};" in message


@pytest.mark.parametrize("source, neighbour", [("v.c", "main.go"), ("out/v/v.c", "out/v/notes")])
def test_a_source_that_go_would_compile_is_refused(project, source, neighbour):
    project.source(PING, source)
    project.write(neighbour, "package main")
    outcome = project.privcall("build", "-o", "out/v", "--bindings=go", source, check=False)
    assert outcome.returncode == 1 and "//go:build ignore" in outcome.stderr


@pytest.mark.long
def test_go_and_cargo_notice_a_vault_whose_code_alone_has_changed(project):
    project.offer_pkg_config()
    project.write("go.mod", "module app\n\ngo 1.19")
    go = "vault, _ := v.Open(nil); n, _ := vault.Ping(); println(n)"
    project.write("main.go", f'package main\nimport "app/out/v"\nfunc main() {{ {go} }}')
    rust = 'println!("{:?}", v::Vault::open().unwrap().ping());'
    project.write("src/main.rs", f"fn main() {{ {rust} }}")
    manifest = '[package]\nname = "app"\nversion = "0.0.0"\nedition = "2021"\n[dependencies]\n'
    project.write("Cargo.toml", manifest + 'v = { path = "out/v" }')
    project.env["RUSTFLAGS"] = f"-Clink-arg=-Wl,-rpath,{project.prefix}/lib"

    for value in ("42", "43"):
        code = PING.replace("42", value)
        project.write("v.c", f"//go:build ignore\n\n#include <privcall/vault.h>\n{code}")
        project.privcall("build", "-o", "out/v", "--bindings=go", "--bindings=rust", "v.c")
        assert project.run("/usr/bin/go", "run", ".").stderr == f"{value}\n"
        assert project.run("cargo", "run", "--offline").stdout == f"Ok({value})\n"
