"""Each language's package works as its user needs, and satisfies that language's linters."""

import builtins
import keyword
import re
import shutil
from pathlib import Path

import pytest

from support.programs import SOURCE
from support.toolchain import Project

HERE = Path(__file__).parent
SAMPLE = HERE / "vault/sample.c"
PYTHON_CHECKS = re.findall(r"^def check_(\w+)", (HERE / "checks.py").read_text(), re.MULTILINE)
EVERY_LANGUAGE = [f"--bindings={name}" for name in ("python", "go", "rust")]

# What C, or the test's own routines, would refuse as a name.
NOT_IN_C = """
    a1 a2 a3 a4 asm auto bool break case char const continue default do double else enum extern
    false float for goto if image inline int int8_t int64_t linux long register restrict return
    short signed size_t sizeof static struct switch true typedef typeof uint8_t uint32_t union unix
    unsigned void volatile while
"""

pytestmark = pytest.mark.slow
long, thorough = pytest.mark.long, pytest.mark.thorough
# Debian's are the oldest that the manual promises. A developer may have newer ones as well.
DEBIANS, OWN = pytest.param("/usr/bin/", id="Debian's"), pytest.param("", id="own", marks=long)


def with_sample(project, *options):
    project.offer_pkg_config()
    project.write("go.mod", "module checks\n\ngo 1.19")
    for suffix in ("py", "go", "rs"):
        shutil.copy(HERE / f"checks.{suffix}", project.folder)
    project.env |= {"PYTHONPATH": "out", "GOFLAGS": "-buildvcs=false", "GOTOOLCHAIN": "local"}
    project.privcall("build", "-o", "out/sample", *EVERY_LANGUAGE, SAMPLE, *options)
    return project


@pytest.fixture(scope="module")
def sample(build, tmp_path_factory):
    return with_sample(Project(build, tmp_path_factory.mktemp("bindings")))


def compile_rust(project, rustc, main):
    rustc = [rustc, "--edition=2021", "-Dwarnings"]
    crate = ["--crate-type=lib", "--crate-name=sample", "-Lout/sample", "out/sample/lib.rs"]
    project.run(*rustc, *crate, "-Dmissing-docs")
    link_flags = [f"-Clink-arg={flag}" for flag in project.link_flags()]
    project.run(*rustc, "--extern=sample=libsample.rlib", *link_flags, main, "-o", "in-rust")


@pytest.mark.parametrize("check", PYTHON_CHECKS)
def test_python(sample, check):
    outcome = sample.run("/usr/bin/python3", "checks.py", check)
    assert (outcome.stdout, outcome.stderr) == ("done\n", "")


@long
@pytest.mark.parametrize("folder", [DEBIANS, OWN])
def test_go(sample, folder):
    assert sample.run(f"{folder}gofmt", "-d", "out", "checks.go").stdout == ""
    assert sample.run(f"{folder}go", "run", ".").stdout == "done\n"


@long
@pytest.mark.parametrize("folder", [DEBIANS, OWN])
def test_rust(sample, folder):
    compile_rust(sample, f"{folder}rustc", "checks.rs")
    assert sample.run("./in-rust").stdout == "done\n"


@thorough
def test_without_the_threads_lock_go_gets_another_calls_message(build, tmp_path):
    project = with_sample(Project(build, tmp_path))
    code = (tmp_path / "out/sample/vault.go").read_text()
    # The yield makes certain what the scheduler otherwise does now and then.
    code = code.replace("code != 0 {\n", "code != 0 {\nruntime.Gosched()\n")
    project.write("out/sample/vault.go", code)
    assert project.run("go", "run", ".").stdout == "done\n"
    project.write("out/sample/vault.go", code.replace("runtime.LockOSThread()", ""))
    assert "anErrorBelongsToItsCall" in project.run("go", "run", ".", check=False).stderr


@long
def test_python_passes_ruff_and_mypy_which_then_finds_a_wrong_call(sample):
    sample.write("wrong.py", "import sample\n\nsample.Vault().give(b'1')")
    sample.env["PRIVCALL_BUILD"] = str(sample.prefix)
    sample.env["MYPYPATH"] = str(sample.folder / "out")
    lint = [SOURCE / "scripts/lint", "--command", "test"]
    sample.run(*lint, "out/sample/__init__.py")
    assert 'expected "int"' in sample.run(*lint, "wrong.py", check=False).stdout


@long
@pytest.mark.parametrize("folder", [DEBIANS, OWN])
def test_go_passes_vet(sample, folder):
    sample.run(f"{folder}go", "vet", "./...")


@long
def test_rust_passes_clippy_and_rustfmt(sample):
    manifest = "--manifest-path=out/sample/Cargo.toml"
    sample.run("cargo", "clippy", "--offline", manifest, "--target-dir=target", "--", "-Dwarnings")
    sample.run("cargo", "fmt", "--check", manifest)


@thorough
def test_every_word_of_the_languages_and_the_templates_can_be_a_name(build, tmp_path):
    project = Project(build, tmp_path)
    files = [path for path in (SOURCE / "tools/build/bindings").rglob("*") if path.is_file()]
    text = " ".join([*(path.read_text() for path in files), *keyword.kwlist, *dir(builtins)])
    text = re.sub(r"/\*[^\n]*|//.*|\b(?:pc|PC|PRIVCALL|privcall)_\w+|\\\w", " ", text)
    words = set(re.findall(r"\b[a-z]\w*", text)) - set(NOT_IN_C.split())
    # Of the words that would be one method, the shortest stays.
    words = {word.replace("_", "").lower(): word for word in sorted(words, key=len)[::-1]}
    shapes = ["int8_t, W, privcall_in, a1, privcall_file, a2, bool, a3, privcall_out, a4"]
    shapes += ["privcall_out, W, privcall_in, a1, privcall_file, a2, int64_t, a3"]
    for at, shape in enumerate(shapes):
        lines = [
            f"PRIVCALL_DEFINE(W, {shape}) {{ return 0; }}".replace("W", w) for w in words.values()
        ]
        assert len(lines) > 500
        project.source("\n".join(lines), f"vault/{at}.c")
        project.privcall("build", "-o", f"out/v{at}", *EVERY_LANGUAGE, f"vault/{at}.c")
    project.offer_pkg_config()
    project.write("go.mod", "module checks\n\ngo 1.19")
    project.env["PRIVCALL_BUILD"] = str(build)
    for at in range(len(shapes)):
        project.run(SOURCE / "scripts/lint", "--command", "test", f"out/v{at}/__init__.py")
        project.run("go", "vet", f"./out/v{at}")
        project.run("cargo", "clippy", f"--manifest-path=out/v{at}/Cargo.toml", "--", "-Dwarnings")


@long
def test_a_debug_build_has_the_same_packages(build, tmp_path):
    project = with_sample(Project(build, tmp_path), "--debug-unprotected")
    project.env["PRIVCALL_UNPROTECTED"] = "1"
    python = "import sample; v = sample.Vault(); print(v.backend, v.give(7))"
    go = "v, _ := sample.Open(nil); n, _ := v.Give(7); println(v.Backend(), n)"
    project.write("checks.go", f'package main\nimport "checks/out/sample"\nfunc main() {{ {go} }}')
    rust = 'let v = sample::Vault::open().unwrap(); println!("{} {:?}", v.backend(), v.give(7));'
    compile_rust(project, "rustc", project.write("main.rs", f"fn main() {{ {rust} }}"))

    assert project.run("/usr/bin/python3", "-c", python).stdout == "debug-unprotected 7\n"
    assert project.run("/usr/bin/go", "run", ".").stderr == "debug-unprotected 7\n"
    assert project.run("./in-rust").stdout == "debug-unprotected Ok(7)\n"
