"""The build needs no apt, and names a missing library as pkg-config does."""

import os
import shutil
from pathlib import Path

import pytest

from support.programs import SOURCE, run

pytestmark = pytest.mark.slow


def only_packages(folder, *names):
    for name in names:
        shutil.copy(run(["pkg-config", "--path", name]).stdout.strip(), folder)
    return {"PKG_CONFIG_LIBDIR": str(folder)}


def test_without_apt_the_demo_names_each_missing_library(tmp_path):
    (tmp_path / "bin").mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith(("apt", "dpkg", "sudo")):
            os.symlink(program, tmp_path / "bin" / program.name)
    env = {"PATH": str(tmp_path / "bin"), "MAKEFLAGS": "", **only_packages(tmp_path)}

    result = run(["make", "-C", SOURCE, "demo", f"BUILD={tmp_path}/b"], env=env, check=False)

    assert result.returncode != 0 and "there is no apt" in result.stderr
    assert "pkg-config cannot find: libelf, libseccomp\n" in result.stderr


@pytest.mark.parametrize(
    ("libraries", "reason"),
    [(None, "cannot find libcrypto"), ("-lcrypto -labsent", "libabsent.a is missing")],
)
def test_without_a_static_libcrypto_the_rest_configures_and_says_so(tmp_path, libraries, reason):
    env = only_packages(tmp_path, "libseccomp")
    fields = "Name: any\nDescription:\nVersion: 3.5.0\n"
    (tmp_path / "libelf.pc").write_text(fields)
    if libraries:
        (tmp_path / "libcrypto.pc").write_text(f"{fields}Libs.private: {libraries}\n")
    configure = ["cmake", "-S", SOURCE, "-B", tmp_path / "b", "-G", "Ninja"]

    output = run([*configure, "-DPRIVCALL_MECHANISMS=OFF"], env=env).stdout

    assert reason in output and "privcall key and privcall run are left out" in output


def test_without_p11_kit_the_rest_configures_and_says_so(tmp_path):
    env = only_packages(tmp_path, "libseccomp", "libcrypto", "libssl")
    (tmp_path / "libelf.pc").write_text("Name: any\nDescription:\nVersion: 1\n")
    configure = ["cmake", "-S", SOURCE, "-B", tmp_path / "b", "-G", "Ninja"]

    output = run([*configure, "-DPRIVCALL_MECHANISMS=OFF"], env=env).stdout

    assert "cannot find p11-kit-1: the PKCS#11 module is left out" in output
    assert "privcall-provider" in (tmp_path / "b/build.ninja").read_text()
