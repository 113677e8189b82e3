"""`privcall build --depfile` lists all that a vault was made from, in words that Make can read."""

import os

import pytest

from support.toolchain import PING, Project

pytestmark = pytest.mark.slow

ODD = "a b#c$d"


@pytest.fixture
def project(build, tmp_path):
    return Project(build, tmp_path)


@pytest.mark.mechanisms
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_make_rebuilds_for_each_input_and_for_nothing_else(project, compiler):
    project.env["CC"] = compiler
    project.write(f"{ODD}/both.h", '#ifdef __i386__\n#include "narrow.h"\n#endif')
    project.write(f"{ODD}/narrow.h", "")
    project.write(f"{ODD}/unused.h", "")
    project.write(f"{ODD}/plain.s", '.section .note.GNU-stack,"",@progbits')
    for bits in ("64", "32"):
        project.library(f"{ODD}/{bits}/libown.a", "int answer(void) { return 42; }", f"-m{bits}")
    project.source('#include "both.h"\nint answer(void); PRIVCALL_DEFINE(f) { return answer(); }')
    project.privcall(
        *("build", "-o", "o ut/v", "--depfile", "deps/v.d", "v.c", f"{ODD}/plain.s", "--"),
        *(f"-I{ODD}", f"-L{ODD}/64", f"-L{ODD}/32", "-lown", "-lcrypto"),
    )
    project.write("Makefile", "o\\ ut/v.o:\n\tfalse\ninclude deps/v.d")
    later = (project.folder / "o ut/v.o").stat().st_mtime + 10

    def is_stale():
        status = project.run("make", "-q", check=False).returncode
        assert status in (0, 1)
        return status == 1

    os.utime(project.folder / ODD / "unused.h", (later, later))
    assert not is_stale()
    inputs = ["both.h", "narrow.h", "plain.s", "64/libown.a", "32/libown.a", "../v.c"]
    for path in (project.folder / ODD / name for name in inputs):
        os.utime(path, (later, later))
        assert is_stale(), path
        os.utime(path, (1, 1))
    (project.folder / ODD / "narrow.h").unlink()
    assert is_stale()

    text = (project.folder / "deps/v.d").read_text()
    for name in ["privcall/vault.h", "libcrypto.a", "libc.a", "x86_64/runtime.a", "i386/vault.ld"]:
        assert f"/{name}:\n" in text


@pytest.mark.parametrize(
    ("path", "cause"),
    [("own.h", "would overwrite the input"), ("./v.o", "an output already"), ("tmp", "regular")],
)
def test_the_list_never_replaces_an_input_or_an_output(project, path, cause):
    project.write("own.h", "")
    assert cause in project.refusal(f'#include "own.h"\n{PING}', "-o", "v", "--depfile", path)


def test_a_name_that_make_cannot_read_is_refused(project):
    project.write("a;b.h", "")
    assert "a;b.h" in project.refusal(f'#include "a;b.h"\n{PING}', "--depfile", "v.d")
