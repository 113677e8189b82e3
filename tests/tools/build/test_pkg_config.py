"""`privcall build --pkg-config NAME` takes a library by the name that it has on every system."""

import pytest

from support.toolchain import I386, NATIVE, PING, Project, each_compiler

pytestmark = pytest.mark.slow

USES_OUTER = "#include <outer.h>\nPRIVCALL_DEFINE(ping) { return outer(); }"


@pytest.fixture
def project(build, tmp_path):
    project = Project(build, tmp_path)
    project.env["PKG_CONFIG_PATH"] = str(tmp_path / "pc")
    return project


def describe(project, name, *fields, version="1", folder="pc"):
    lines = [f"Name: {name}", "Description:", f"Version: {version}", *fields]
    project.write(f"{folder}/{name}.pc", "\n".join(lines))


def test_a_package_brings_its_headers_and_all_that_it_needs(project):
    project.write("a prefix/outer.h", "int outer(void);")
    project.library("a prefix/libinner.a", "int inner(void) { return 40; }")
    project.library("a prefix/libouter.a", "int inner(void); int outer(void) { return inner()+2; }")
    describe(project, "inner", "Libs: -linner")
    # With the run path, the vault would crash as it starts.
    libraries = r"Libs: -La\ prefix -Wl,-rpath,/opt -louter"
    describe(project, "outer", r"Cflags: -Ia\ prefix", libraries, "Requires.private: inner")

    project.build(USES_OUTER, "--pkg-config", "outer >= 1")

    project.call()


@pytest.mark.mechanisms
def test_each_flavour_gets_its_own_flags(project):
    """gcc lists the folders of LIBRARY_PATH with the system's."""
    check = '_Static_assert(sizeof(long) == WORD, "");\n' + PING
    describe(project, "word", "Cflags: -DWORD=8")
    describe(project, "word", "Cflags: -DWORD=4", folder="lib32/pkgconfig")
    project.env["LIBRARY_PATH"] = str(project.folder / "lib32")

    assert project.build(check, "--pkg-config", "word").stderr == ""
    assert set(project.image().flavours) == {NATIVE, I386}


@pytest.mark.mechanisms
@each_compiler
def test_another_version_for_i386_fails_a_build_for_ring(project, compiler):
    project.env["CC"] = compiler
    describe(project, "libcrypto", version="99")

    error = project.refusal(PING, "--ring", "--pkg-config", "libcrypto")

    assert "cannot make the i386 flavour" in error and "another version of `libcrypto`" in error


@pytest.mark.parametrize("name", ["absent", "present >= 2", "needy", "--help"])
def test_a_missing_package_is_named(project, name):
    describe(project, "present")
    describe(project, "needy", "Requires.private: absent")
    refusal = project.refusal(PING, "--pkg-config", "present", f"--pkg-config={name}")
    assert f"cannot find `{name}`" in refusal and "PKG_CONFIG_PATH" in refusal


def test_the_environment_chooses_the_program_and_its_first_arguments(project):
    describe(project, "word", "word=0", "Cflags: -DWORD=${word}")
    project.env["PKG_CONFIG"] = "pkg-config --define-variable=word=7"

    project.build('_Static_assert(WORD == 7, "");\n' + PING, "--pkg-config", "word")

    project.call()


def test_a_missing_pkg_config_is_named(project):
    project.env["PKG_CONFIG"] = "absent-pkg-config"
    assert "cannot run pkg-config" in project.refusal(PING, "--pkg-config", "libcrypto")


def test_a_package_with_no_static_library_does_not_get_the_systems(project):
    project.write("own/libcrypto.so", "")
    describe(project, "libcrypto", "Libs: -Lown -lcrypto")
    assert "`libcrypto` needs own/libcrypto.a" in project.refusal(PING, "--pkg-config", "libcrypto")
