"""The recipes of docs/building.md work as they are written."""

import pytest

from support import installation
from support.programs import run

pytestmark = pytest.mark.slow

# From 3.27 on, CMake reads ld's list of inputs, which leaves the space in our prefix unescaped.
CMAKE = ["cmake", "-B", "b", "-DCMAKE_LINK_DEPENDS_USE_LINKER=OFF"]
# A block's language: its file, how to set up, how to build, and the program.
RECIPES = {
    "cmake": ("CMakeLists.txt", CMAKE, ["cmake", "--build", "b"], "b/app"),
    "make": ("Makefile", ["true"], ["make", "-j2"], "app"),
    "meson": ("meson.build", ["meson", "setup", "b"], ["ninja", "-C", "b"], "b/app"),
}
# The program says which compiler built its vault, and what a header held.
PROBE = """
#include "extra.h"
#ifdef __clang__
const char probe[] __attribute__((used, retain)) = "clang " EXTRA;
#else
const char probe[] __attribute__((used, retain)) = "gcc " EXTRA;
#endif
"""


@pytest.mark.parametrize("language", RECIPES)
def test_a_recipe_builds_the_tutorial_and_follows_a_header(prefix, tmp_path, language):
    """With clang, since cc is gcc: a recipe that did not pass its compiler on would show."""
    file, set_up, build, program = RECIPES[language]
    folder = installation.write_tutorial(tmp_path / "a project")
    env = {**installation.environment(prefix), "CC": "clang"}
    (folder / file).write_text(installation.blocks("building.md", language)[0])
    with (folder / "signer.c").open("a") as source:
        source.write(PROBE)
    run(set_up, cwd=folder, env=env)

    for word in ("first", "second"):
        (folder / "extra.h").write_text(f'#define EXTRA "{word}"\n')
        run(build, cwd=folder, env=env)
        assert f"clang {word}".encode() in (folder / program).read_bytes()
    assert run([folder / program, "key", "hello"], cwd=folder).stdout == installation.SIGNATURE

    built = (folder / program).stat().st_mtime_ns
    run(build, cwd=folder, env=env)
    assert (folder / program).stat().st_mtime_ns == built


def test_the_two_commands_build_the_tutorial(build, tmp_path):
    run(["cmake", "--install", build, "--prefix", tmp_path / "prefix"])
    folder = installation.write_tutorial(tmp_path / "project")
    env = {**installation.environment(tmp_path / "prefix"), "CC": "gcc"}

    run(["sh", "-ec", installation.blocks("building.md", "sh")[0]], cwd=folder, env=env)

    assert run(["./app", "key", "hello"], cwd=folder).stdout == installation.SIGNATURE
