"""Follows docs/rust.md in a project outside the checkout, which gets the crate from a git URL."""

import os
import re
import secrets
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from cryptography.fernet import Fernet

from support.keys import Keys
from support.programs import SOURCE, run

pytestmark = pytest.mark.long

PAGE = (SOURCE / "docs/rust.md").read_text()
COMMANDS = re.findall(r"```sh\n(.*?)\n```", PAGE, re.DOTALL)
SECRETS, SIGNING, CONFIG = re.findall(r"```rust\n(.*?)```", PAGE, re.DOTALL)
USES_CONFIG = """
#[allow(deprecated)]
fn main() { config(rustls::crypto::ring::default_provider()).unwrap(); }
"""
OWN_VAULT = """#include <privcall/vault.h>
PRIVCALL_DEFINE(ping) { return 42; }
"""
USES_BOTH = """
fn main() {
    let fields = privcall::Fernet::from_file("fields.key").unwrap();
    let own = own::Vault::open().unwrap();
    println!("{}", privcall::Fernet::from_file("missing.key").unwrap_err());
    let options = own::Options { backends: "pkey", ..Default::default() };
    println!("{}", own::Vault::open_with(options).err().unwrap());
    fields.encrypt(b"").unwrap();
    drop(fields);
    println!("{}", own.ping().unwrap());
}
"""


class Project:
    def __init__(self, build, folder):
        self.folder, self.build, self.program = folder, build, build / "cargo/debug/outside"
        # With the settings of scripts/cargo, the other tests' dependencies need no second build.
        self.env = {
            "CARGO_TARGET_DIR": str(build / "cargo"),
            "CARGO_INCREMENTAL": "0",
            "CARGO_PROFILE_DEV_DEBUG": "false",
            "PKG_CONFIG_PATH": str(folder),
            "PRIVCALL_TIMEOUT_MS": "120000",
        }

    def run(self, *command, check=True, **env):
        return run(command, cwd=self.folder, env={**self.env, **env}, check=check, timeout=850)

    def compile(self, code, check=True, **env):
        (self.folder / "src/main.rs").write_text(code)
        return self.run("cargo", "build", "--quiet", check=check, **env)

    def output_of(self, code, **env):
        """Runs the program without cargo, which would add to the loader's path."""
        assert self.compile(code).stderr == ""
        return self.run(self.program, **env).stdout


def commit_the_source(repository):
    """The working tree may be ahead of its last commit."""
    for part in ("bindings/rust", "cmake", "include", "packaging", "src", "tools"):
        shutil.copytree(SOURCE / part, repository / part, ignore=shutil.ignore_patterns("target"))
    shutil.copy(SOURCE / "CMakeLists.txt", repository)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run([*git, *words], cwd=repository)


@pytest.fixture(scope="module")
def added(build, cargo, tmp_path_factory):
    """The project, before its first build."""
    cargo("--version")  # This checks it, and writes Cargo.lock.
    top = tmp_path_factory.mktemp("install")
    repository = top / f"privcall-{secrets.token_hex(8)}"
    commit_the_source(repository)
    run(["cargo", "new", "--vcs=none", top / "outside"])
    project = Project(build, top / "outside")
    try:
        for command in COMMANDS:
            project.run(*shlex.split(command.replace("URL", repository.as_uri())))
        features = ["--no-default-features", "--features=ring,std,tls12"]
        project.run("cargo", "add", "rustls@0.23", *features)
        # Each `cargo add` drops the pins that are not needed yet, so they come last.
        shutil.copy(SOURCE / "bindings/rust/Cargo.lock", top / "outside")
        yield project
    finally:
        home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        for clone in home.glob(f"git/*/{repository.name}-*"):
            shutil.rmtree(clone)


@pytest.fixture(scope="module")
def failures(added):
    """Cargo's words when each thing is missing. The real build comes later, and must recover."""
    programs, libraries = added.folder / "programs", added.folder / "libraries"
    programs.mkdir()
    libraries.mkdir()
    for name in ("cargo", "rustc", "rustup", "cc", "as", "ld", "ar"):
        if path := shutil.which(name):
            (programs / name).symlink_to(path)

    def failure(**env):
        outcome = added.compile(SECRETS, check=False, **env)
        assert outcome.returncode != 0
        return outcome.stderr

    found = {"cmake": failure(PATH=str(programs))}
    found["libseccomp"] = failure(PKG_CONFIG_LIBDIR=str(libraries))
    for name in ("libelf", "libseccomp", "zlib", "libzstd"):
        shutil.copy(run(["pkg-config", "--path", name]).stdout.strip(), libraries)
    found["libcrypto"] = failure(PKG_CONFIG_LIBDIR=str(libraries))
    return found


@pytest.fixture(scope="module")
def project(build, added, failures):
    identity = Keys(build, added.folder).identity("P-256")
    identity.key.rename(added.folder / "site.key")
    identity.certificate.rename(added.folder / "site.crt")
    for name in ("tokens.key", "fields.key"):
        (added.folder / name).write_bytes(Fernet.generate_key())
    return added


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cmake", "cannot run cmake"),
        ("libseccomp", "cannot find: libelf, libseccomp"),
        ("libcrypto", "cannot find libcrypto"),
    ],
)
def test_a_missing_dependency_is_named(failures, name, words):
    assert words in failures[name] and "apt install" in failures[name]


@pytest.mark.parametrize(
    "code", [SECRETS, SIGNING, CONFIG + USES_CONFIG], ids=["secrets", "signing", "rustls"]
)
def test_the_manuals_example_runs(project, code):
    assert project.output_of(code, COOKIE_KEY=secrets.token_hex()) == ""


def test_the_program_needs_no_library_of_ours(project):
    project.compile(SIGNING)
    needed = run(["readelf", "--dynamic", project.program]).stdout
    assert "libcrypto" in needed and "libprivcall" not in needed


def test_the_project_has_only_the_pinned_dependencies(project):
    def checksums(lock):
        return {package.get("checksum") for package in tomllib.loads(lock.read_text())["package"]}

    assert checksums(project.folder / "Cargo.lock") <= checksums(
        Path(__file__).parent / "pins.lock"
    )


def test_a_vault_of_the_programs_own_runs_on_the_crates_library(project):
    (project.folder / "own.c").write_text(OWN_VAULT)
    package = f"libdir={project.build}/lib\nName: privcall\nDescription:\nVersion: 0\n"
    (project.folder / "privcall.pc").write_text(package)
    project.run(project.build / "bin/privcall", "build", "-o", "own", "--bindings=rust", "own.c")
    project.run("cargo", "add", "--path", "own")
    try:
        project.compile(USES_BOTH)
        missing, refused, answer = project.run(project.program).stdout.splitlines()
    finally:
        project.run("cargo", "remove", "own")
    assert "missing.key" in missing and "has only the back end `process`" in refused
    assert answer == "42"
