"""The plug-in as a user gets it: through `make install` and pkg-config."""

import os
import re
import shlex
import shutil

import pytest

from sealed import sealing
from support import installation
from support.programs import SOURCE, run

pytestmark = pytest.mark.slow

SHARED = """#include <privcall/sealed.h>
struct counter { long value PRIVCALL_SEALED; };
extern struct counter counter;
extern const struct counter step;
void advance(void);
"""
LIBRARY = """struct counter counter = {40};
const struct counter step = {1};
void advance(void) { counter.value += step.value; }
"""
USER = """__attribute__((constructor)) static void early(void) { advance(); }
int main(void) { advance(); return !(counter.value == 42 && step.value == 1); }
"""


def check_the_docs_example(prefix, folder):
    folder.mkdir()
    (folder / "app.c").write_text(installation.blocks("sealed.md", "c")[0])
    env = installation.environment(prefix)
    flags = run(["pkg-config", "--cflags", "--libs", "privcall-sealed"], env=env).stdout
    clang = run(["pkg-config", "--variable=clang", "privcall-sealed"], env=env).stdout.strip()
    command = [clang, "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "app.c"]
    run([*command, *shlex.split(flags)], cwd=folder)

    assert "BIND_NOW" in run(["readelf", "-d", "a.out"], cwd=folder).stdout
    result = run(["./a.out"], cwd=folder, env=env, check=False)
    assert result.returncode != 0
    assert result.stdout + result.stderr == installation.blocks("sealed.md", "text")[0]


@pytest.mark.parametrize("name", ["Ann's tools #2", "a, b"])
def test_the_docs_example_works_under_any_prefix(build, tmp_path, name):
    prefix = tmp_path / name
    run(["cmake", "--install", build, "--prefix", prefix])
    check_the_docs_example(prefix, tmp_path / "user")


def test_a_program_and_its_library_share_sealed_objects(build, tmp_path):
    (tmp_path / "library.c").write_text(SHARED + LIBRARY)
    (tmp_path / "user.c").write_text(SHARED + USER)
    clang = [sealing.CLANG, "-O2", *sealing.cflags(build), *sealing.libs(build)]
    run([*clang, "-shared", "-fPIC", "library.c", "-o", "library.so"], cwd=tmp_path)
    # Without -pie, the loader moves the library's objects into the program.
    run([*clang, "-fno-pie", "-no-pie", "user.c", tmp_path / "library.so"], cwd=tmp_path)
    run([tmp_path / "a.out"])


def test_without_clang_the_rest_configures_but_the_tests_do_not(tmp_path):
    (tmp_path / "broken").mkdir()
    for name in ["clang", *(f"clang-{version}" for version in sealing.VERSIONS)]:
        (tmp_path / "broken" / name).symlink_to("/bin/false")
    path = f"PATH={tmp_path}/broken:{os.environ['PATH']}"
    configure = ["env", path, "cmake", "-S", SOURCE, "-B", tmp_path, "-G", "Ninja"]

    assert "Sealed fields are left out" in run(configure).stdout
    built = run(["cmake", "--build", tmp_path, "--target", "sealed-left-out"])
    assert "Sealed fields are left out" in built.stdout
    for tests, clang in ("ON", ""), ("OFF", "clang"):
        options = [f"-DPRIVCALL_TESTS={tests}", f"-DPRIVCALL_CLANG={clang}"]
        result = run([*configure, *options], check=False)
        assert result.returncode != 0 and "Sealed fields are left out" in result.stderr


@pytest.mark.thorough
def test_an_install_built_by_clang_outlives_its_source_and_build_folders(tmp_path):
    clone, prefix = installation.clone(tmp_path / "a clone"), tmp_path / "a prefix"
    make = ["make", "-C", clone, "BUILD=build", "CC=clang", "CXX=clang++"]
    result = run([*make, "install", f"PREFIX={prefix}"], timeout=800)
    assert not re.search("/sealed/.*warning:", result.stdout + result.stderr)
    shutil.rmtree(clone)

    installation.check_self_contained(prefix, clone)
    check_the_docs_example(prefix, tmp_path / "user")
