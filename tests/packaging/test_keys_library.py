"""The manual's program for the ready-made vault builds against an installation, and runs."""

import pytest
from cryptography.fernet import Fernet

from support import installation
from support.programs import run

pytestmark = pytest.mark.slow

CMAKE = """cmake_minimum_required(VERSION 3.21)
project(fields C)
find_package(privcall REQUIRED)
add_executable(fields fields.c)
target_link_libraries(fields PRIVATE privcall::keys)
"""


@pytest.mark.parametrize("with_cmake", [False, True])
def test_the_manuals_c_program_makes_a_token(prefix, tmp_path, with_cmake):
    make_key, *_, build_and_run = installation.blocks("secrets.md", "sh")
    (tmp_path / "fields.c").write_text(installation.blocks("secrets.md", "c")[0])
    (tmp_path / "CMakeLists.txt").write_text(CMAKE)
    # The prefix has a space.
    script = f"eval {build_and_run}"
    if with_cmake:
        script = "cmake -S . -B b -G Ninja >&2; ninja -C b >&2; b/fields"

    result = run(
        ["sh", "-ec", make_key + script], cwd=tmp_path, env=installation.environment(prefix)
    )

    assert (
        Fernet((tmp_path / "fields.key").read_text()).decrypt(result.stdout.strip().encode())
        == b"hello"
    )
