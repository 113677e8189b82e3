"""`make install` gives a prefix that works on its own, and only missing packages are fetched."""

import re
import shlex
import shutil

import pytest

from support import installation
from support.programs import SOURCE, run
from support.toolchain import I386, NATIVE, PING, Project


def pkg_config(prefix, *options):
    env = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    return shlex.split(
        run(["pkg-config", *options, "--cflags", "--libs", "privcall"], env=env).stdout
    )


def build_and_call(prefix, folder, *pkg_config_options):
    """The two commands of the tutorial."""
    project = Project(prefix, folder)
    project.env["LD_LIBRARY_PATH"] = ""
    project.build(PING)
    has_ring = (prefix / "lib/privcall/modules/ring.so").exists()
    assert set(project.image().flavours) == ({NATIVE, I386} if has_ring else {NATIVE})
    project.write_program("GIVES(v_ping(vault, &result), 42);")
    project.run("cc", "-Iout", "app.c", "out/v.o", *pkg_config(prefix, *pkg_config_options))
    assert project.run("./a.out").stdout == "done\n"
    return project.files("out")


@pytest.mark.slow
def test_any_prefix_builds_the_same_working_vault(build, tmp_path):
    outputs = []
    for name in ("plain", "Ann's tools #2"):
        run(["cmake", "--install", build, "--prefix", name], cwd=tmp_path)
        assert f"-Wl,-rpath,{tmp_path / name}/lib" in pkg_config(tmp_path / name)
        outputs.append(build_and_call(tmp_path / name, tmp_path / f"user of {name}"))
    assert outputs[0] == outputs[1]


@pytest.mark.slow
def test_a_prefix_may_have_a_comma(build, tmp_path):
    run(["cmake", "--install", build, "--prefix", tmp_path / "a,b"])
    build_and_call(tmp_path / "a,b", tmp_path / "user")


@pytest.mark.slow
def test_a_moved_prefix_works(build, tmp_path):
    run(["cmake", "--install", build, "--prefix", tmp_path / "old"])
    (tmp_path / "old").rename(tmp_path / "new")
    build_and_call(tmp_path / "new", tmp_path / "user", "--define-prefix")


@pytest.mark.slow
def test_a_moved_prefix_protects_session_keys(build, tmp_path):
    """The provider shows itself by the suites that it leaves."""
    run(["cmake", "--install", build, "--prefix", tmp_path / "old"])
    (tmp_path / "old").rename(tmp_path / "a prefix")
    start, env = [tmp_path / "a prefix/bin/privcall", "run"], {"OPENSSL_CONF": "/dev/null"}
    suites = ["--", "openssl", "ciphers", "-s"]
    assert "AES128-SHA256" in run([*start, *suites], env=env).stdout
    left = run([*start, "--session-keys", *suites], env=env).stdout
    assert "AES128-GCM-SHA256" in left and "AES128-SHA256" not in left


def test_the_manifest_lists_every_installed_file(build, tmp_path):
    # A manifest of its own, since other tests install from this build too.
    script = tmp_path / "install.cmake"
    text = (build / "cmake_install.cmake").read_text()
    script.write_text(text.replace(f'WRITE "{build}/', f'WRITE "{tmp_path}/'))
    run(["cmake", f"-DCMAKE_INSTALL_PREFIX={tmp_path}/a prefix", "-P", script])

    run(["xargs", "-d", "\\n", "rm"], stdin=(tmp_path / "install_manifest.txt").read_text())

    assert not [path for path in (tmp_path / "a prefix").rglob("*") if not path.is_dir()]


@pytest.mark.long
@pytest.mark.mechanisms
def test_a_staged_lib64_install_by_clang_outlives_its_source_and_build_folders(tmp_path):
    """The packages and the subproject are built by gcc, as is the vault here."""
    clone = installation.clone(tmp_path / "a clone")
    stage, prefix = tmp_path / "stage", tmp_path / "a prefix"
    make = ["make", "-C", clone, "BUILD=build", "SEALED=OFF", "LIBDIR=lib64"]
    result = run(
        [*make, "install", f"PREFIX={prefix}", f"DESTDIR={stage}", "CC=clang"], timeout=800
    )
    assert "warning:" not in result.stdout + result.stderr
    run([*make, "clean"])
    assert not prefix.exists() and not (clone / "build").exists()
    shutil.rmtree(clone)

    (stage / prefix.relative_to("/")).rename(prefix)
    assert not [path for path in stage.rglob("*") if not path.is_dir()]
    assert b"clang version" in (prefix / "lib64/privcall/x86_64/runtime.a").read_bytes()
    assert not (prefix / "lib").exists()
    assert "its module" not in run([prefix / "bin/privcall", "doctor"]).stdout
    installation.check_self_contained(prefix, clone, stage)
    installation.check_main_job(prefix, tmp_path / "user")


def test_make_clean_removes_only_a_build_folder(tmp_path):
    (tmp_path / "notes").touch()
    run(["make", "-C", SOURCE, "clean", f"BUILD={tmp_path}"])
    assert (tmp_path / "notes").exists()


def install_deps(folder, group, hidden):
    """Runs the script as if packages that match `hidden` were missing. Gives what it asked for."""
    log = folder / "log"
    log.touch()
    record = f'echo "${{0##*/}} $*" >>{shlex.quote(str(log))}'
    words = re.findall(r"[\w+.:-]+", (SOURCE / "scripts/install-deps").read_text())
    lines = [f"installed {word}{'' if ':' in word else ':amd64'}" for word in words]
    (folder / "status").write_text("\n".join(lines))
    for name, body in {
        "dpkg-query": f'grep -Ev {shlex.quote(hidden)} "${{0%/*}}/status"',
        "dpkg": f'if [ "$1" = --print-architecture ]; then echo amd64; else {record}; fi',
        "apt-get": record,
        "sudo": 'exec "$@"',
    }.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    run([SOURCE / "scripts/install-deps", group], env={"PATH": f"{folder}:/usr/bin:/bin"})
    return log.read_text().splitlines()


def test_the_demo_installs_nothing_that_only_tests_need(tmp_path):
    assert install_deps(tmp_path, "demo", "i386|multilib|qemu|clang|libssl|python") == []


@pytest.mark.x86
def test_only_missing_packages_are_installed(tmp_path):
    architecture, update, install = install_deps(tmp_path, "test", " libssl-dev:i386$")
    assert architecture == "dpkg --add-architecture i386"
    assert update.endswith(" update")
    assert install.endswith(" --no-remove libssl-dev:i386")
