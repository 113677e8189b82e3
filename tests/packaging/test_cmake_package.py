"""find_package(privcall) and privcall_add_vault()."""

import shutil

import pytest

from support.cpu import CPU
from support.toolchain import Project

pytestmark = pytest.mark.slow

START = "cmake_minimum_required(VERSION 3.16)\nproject(app {})\nfind_package(privcall REQUIRED)\n"
WITH_EVERY_INPUT = """
add_compile_options(-fsanitize=address)
add_link_options(-fsanitize=address)
privcall_add_vault(the-vault NAME v SOURCES v.c LIBRARIES outer "pre built/libfile.a"
                   FLAGS -DFLAG=${FLAG} "-I${CMAKE_SOURCE_DIR}/../far away")
target_compile_definitions(the-vault PRIVATE "TEXT=\\"${TEXT}\\"")
add_executable(app app.c)
target_link_libraries(app PRIVATE the-vault)
"""
LIBRARIES = """
add_library(inner STATIC inner.c)
add_library(outer STATIC outer.c)
target_link_libraries(outer PRIVATE inner m)
target_include_directories(outer PUBLIC "outer headers")
target_compile_definitions(outer PUBLIC NOTHING=0)
"""
VAULT = """
#include "far.h"
#include "outer.h"
int from_file(void);
PRIVCALL_DEFINE(sum) { return %d + FAR + outer() + from_file() + FLAG + sizeof TEXT + NOTHING; }
"""
PRINT_SUM = 'REQUIRE(v_sum(vault, &result) == 0); printf("%d ", (int)result);'


@pytest.fixture
def project(prefix, tmp_path):
    return Project(prefix, tmp_path / "a project")


def configure(project, *options, check=True):
    search = f"-DCMAKE_PREFIX_PATH={project.prefix}"
    return project.run("cmake", "-S", ".", "-B", "b", search, *options, check=check)


@pytest.mark.parametrize(
    "generator", ["Ninja", pytest.param("Unix Makefiles", marks=pytest.mark.long)]
)
def test_a_vault_is_rebuilt_when_an_input_changes_and_only_then(project, tmp_path, generator):
    def expect(total):
        assert "Building vault" in project.run("cmake", "--build", "b").stdout
        assert project.run("b/app").stdout == f"{total} done\n"
        assert "Building" not in project.run("cmake", "--build", "b").stdout

    project.prefix = shutil.copytree(project.prefix, tmp_path / "moved prefix", symlinks=True)
    project.write("CMakeLists.txt", START.format("C") + LIBRARIES + WITH_EVERY_INPUT)
    project.source(VAULT % 0)
    project.write_program(PRINT_SUM)
    project.write("../far away/far.h", '#include "deep.h"')
    deep = project.write("../far away/deep.h", "#define FAR 0")
    project.write("outer headers/outer.h", "int outer(void);")
    project.write("outer.c", "int inner(void); int outer(void) { return inner(); }")
    project.write("inner.c", "int inner(void) { return 0; }")
    project.library("pre built/libfile.a", "int from_file(void) { return 0; }")
    configure(project, "-G", generator, "-DFLAG=0")
    expect(1)

    project.source(VAULT % 1)
    expect(2)
    deep.write_text("#define FAR 1\n")
    expect(3)
    project.write("inner.c", "int inner(void) { return 1; }")
    expect(4)
    project.library("pre built/libfile.a", "int from_file(void) { return 1; }")
    expect(5)
    configure(project, "-DFLAG=1")
    expect(6)
    configure(project, "-DTEXT=a $b")
    expect(10)
    (project.prefix / f"lib/privcall/{CPU}/runtime.a").touch()
    expect(10)
    deep.unlink()
    project.write("../far away/far.h", "#define FAR 2")
    expect(11)


def test_a_cxx_project_with_many_configurations_gets_a_vault_named_after_its_target(project):
    project.source("PRIVCALL_DEFINE(sum) { return 42; }")
    project.write_program(PRINT_SUM)
    (project.folder / "app.c").rename(project.folder / "app.cc")
    rules = "privcall_add_vault(v SOURCES v.c)\nadd_executable(app app.cc)\n"
    project.write("CMakeLists.txt", START.format("CXX") + rules + "target_link_libraries(app v)")

    configure(project, "-G", "Ninja Multi-Config")
    project.run("cmake", "--build", "b", "--config", "Release")

    assert project.run("b/Release/app").stdout == "42 done\n"


@pytest.mark.long
def test_cxx_sources_get_the_projects_compiler_and_standard(project):
    project.source("PRIVCALL_DEFINE(sum) { return __cplusplus + __clang__; }", "v.cxx")
    project.write("plain.c", "int class;")
    project.write_program(PRINT_SUM)
    rules = "set(CMAKE_CXX_STANDARD 17)\nprivcall_add_vault(v SOURCES v.cxx plain.c)\n"
    rules += "add_executable(app app.c)\ntarget_link_libraries(app v)"
    project.write("CMakeLists.txt", START.format("C CXX") + rules)

    configure(project, "-G", "Ninja", "-DCMAKE_CXX_COMPILER=clang++")
    project.run("cmake", "--build", "b")

    assert project.run("b/app").stdout == "201704 done\n"


@pytest.mark.long
def test_a_vault_for_ring_must_build_for_i386(project):
    project.source("#ifdef __i386__\n#error\n#endif\nPRIVCALL_DEFINE(sum) { return 0; }")
    project.write("CMakeLists.txt", START.format("C") + "privcall_add_vault(v SOURCES v.c RING)")
    configure(project, "-G", "Ninja")

    outcome = project.run("cmake", "--build", "b", check=False)

    assert outcome.returncode != 0 and "cannot make the i386 flavour" in outcome.stdout


def test_a_package_is_found_under_a_prefix_that_only_cmake_was_given(project, tmp_path):
    project.library("own/lib/libown.a", "int own(void) { return 42; }")
    fields = "Name: own\nDescription:\nVersion: 1\nLibs: -L${pcfiledir}/.. -lown"
    project.write("own/lib/pkgconfig/own.pc", fields)
    prefix = (project.folder / "own").rename(tmp_path / "own")
    project.source("int own(void); PRIVCALL_DEFINE(sum) { return own(); }")
    project.write_program(PRINT_SUM)
    rules = "privcall_add_vault(v SOURCES v.c PKG_CONFIG own)\nadd_executable(app app.c)\n"
    project.write("CMakeLists.txt", START.format("C") + rules + "target_link_libraries(app v)")

    configure(project, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={project.prefix};{prefix}")
    project.run("cmake", "--build", "b")

    assert project.run("b/app").stdout == "42 done\n"


def test_a_debug_vault_shares_its_programs_sanitizer(project):
    project.source(
        "#include <stdlib.h>\n"
        "PRIVCALL_DEFINE(sum) { char *volatile bytes = malloc(1); return bytes[1]; }"
    )
    project.write_program(PRINT_SUM)
    rules = "privcall_add_vault(v SOURCES v.c DEBUG_UNPROTECTED)\nadd_executable(app app.c)\n"
    project.write("CMakeLists.txt", START.format("C") + rules + "target_link_libraries(app v)")

    configure(project, "-G", "Ninja", "-DCMAKE_C_FLAGS=-fsanitize=address")
    project.run("cmake", "--build", "b")

    project.env["PRIVCALL_UNPROTECTED"] = "1"
    assert "heap-buffer-overflow" in project.run("b/app", check=False).stderr


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        ("privcall_add_vault(v v.c)", "usage: privcall_add_vault"),
        ("privcall_add_vault(v SOURCES v.c LIBRARIES crypto)", "goes in PKG_CONFIG"),
        ("privcall_add_vault(v SOURCES v.c PKG_CONFIG absent>=2)", "cannot find `absent`"),
        (
            "add_library(so SHARED IMPORTED)\nprivcall_add_vault(v SOURCES v.c LIBRARIES so)",
            "so is of type SHARED_LIBRARY",
        ),
        ("privcall_add_vault(v SOURCES v.cc)", "add CXX to project()"),
        ("find_package(privcall 99 REQUIRED)", 'requested version "99"'),
    ],
)
def test_a_mistake_is_named_when_configuring(project, rules, complaint):
    project.write("CMakeLists.txt", START.format("NONE") + rules)

    result = configure(project, check=False)

    assert result.returncode == 1
    assert complaint in " ".join(result.stderr.split())
