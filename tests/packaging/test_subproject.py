"""A CMake project that fetches privcall by a git URL, as docs/building.md says."""

import json
import re
import shutil

import pytest

from support import installation
from support.programs import run

pytestmark = [pytest.mark.long, pytest.mark.mechanisms]

MODULES = [f"lib/privcall/modules/{name}.so" for name in ("pkey", "ring", "smap")]
# Each of these would break privcall's own code if it were inherited.
SETTINGS = """
set(CMAKE_C_FLAGS "-fsanitize=address")
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
set(CMAKE_UNITY_BUILD ON)
add_compile_options(-pedantic-errors)
"""
AFTERWARDS = """
set_target_properties(app PROPERTIES INSTALL_RPATH "$ORIGIN/../lib" EXPORT_COMPILE_COMMANDS ON)
install(TARGETS app)
"""


def commit_all(folder):
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@test.invalid"]
    env = {"GIT_CONFIG_GLOBAL": "/dev/null"}
    for command in (["init"], ["add", "."], ["commit", "-m", "All"], ["rev-parse", "HEAD"]):
        result = run([*git, *command], env=env)
    return result.stdout.strip()


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


class Parent:
    """Builds and installs twice: as it comes, and with PRIVCALL_TOOLS. Then only prefixes stay."""

    def __init__(self, top):
        self.sources = top / "sources"
        self.sources.mkdir()
        origin = installation.clone(self.sources / "origin")
        folder = installation.write_tutorial(self.sources / "a parent")
        whole, fetch = installation.blocks("building.md", "cmake")
        fetch = fetch.replace("COMMIT", commit_all(origin)).replace("URL", origin.as_uri())
        lists = re.sub(r"find_package.*", lambda _: SETTINGS + fetch, whole) + AFTERWARDS
        (folder / "CMakeLists.txt").write_text(lists)
        build = folder / "b"

        run(["cmake", "-S", folder, "-B", build, "-G", "Unix Makefiles"])
        run(["cmake", "--build", build, "-j2"], timeout=800)
        self.output = run([build / "app", folder / "key", "hello"]).stdout
        self.second_build = run(["cmake", "--build", build]).stdout
        self.cache = (build / "CMakeCache.txt").read_text()
        self.commands = json.loads((build / "compile_commands.json").read_text())
        self.rules = "".join(path.read_text() for path in build.rglob("*.make"))
        self.built = files(build / "_deps/privcall-build")
        self.plain, self.with_tools = top / "plain", top / "with tools"
        run(["cmake", "--install", build, "--prefix", self.plain])

        run(["cmake", "-DPRIVCALL_TOOLS=ON", build])
        run(["cmake", "--build", build, "-j2"], timeout=800)
        run(["cmake", "--install", build, "--prefix", self.with_tools])
        shutil.rmtree(self.sources)


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    return Parent(tmp_path_factory.mktemp("subproject"))


def test_the_parent_builds_and_calls_its_vault(parent):
    assert parent.output == installation.SIGNATURE
    assert "Building" not in parent.second_build


def test_the_parents_settings_stay_its_own(parent):
    (app,) = parent.commands

    assert "\nCMAKE_BUILD_TYPE:STRING=\n" in parent.cache
    assert "-fsanitize=address" in app["command"]
    assert not re.search(r"-W|-O|-std|_GNU_SOURCE|privcall-src/src", app["command"])
    assert "-Wshadow" in parent.rules and "-Werror" not in parent.rules


def test_only_what_a_vault_needs_is_built(parent):
    assert {"bin/privcall", "lib/libprivcall.so.0", *MODULES} <= parent.built
    unwanted = r"bench|examples|tests|ossl-modules|shadow-stack|src/(keys|sealed)"
    unwanted += r"|tools/(audit|doctor|key|rewrite|run|scan)/"
    assert not [path for path in parent.built if re.search(unwanted, path)]


def test_the_parent_installs_only_its_program_and_the_library_with_its_modules(parent, tmp_path):
    (tmp_path / "key").write_text(installation.TUTORIAL_KEY)

    result = run([parent.plain / "bin/app", tmp_path / "key", "hello"])

    assert result.stdout == installation.SIGNATURE
    installed = {path.split(".so.")[0] for path in files(parent.plain)}
    assert installed == {"bin/app", "lib/libprivcall", *MODULES}


def test_with_the_tools_the_main_job_outlives_every_source_and_build(parent, tmp_path):
    (parent.with_tools / "bin/app").unlink()  # the sanitizer wrote its source's path into it
    installation.check_self_contained(parent.with_tools, parent.sources)
    installation.check_main_job(parent.with_tools, tmp_path / "user")
