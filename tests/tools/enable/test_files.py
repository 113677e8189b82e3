"""What `privcall enable` and `privcall disable` do to a machine's files."""

import os
import shutil
from pathlib import Path

import pytest

from support import cmocka
from support.programs import run
from tools.enable.machine import CONFIG, FOLDER, MODULE

START = "openssl_conf = start\n[start]\n"
UNITS = "/etc/systemd/system"
TEXTS = {
    "empty": "",
    "no final newline": f"{START}[req]\nx = 1",
    "a comment with no final newline": f"{START}# the end",
    "CRLF": f"{START}[req]\nx = 1\n".replace("\n", "\r\n"),
    "CRLF with no final newline": f"{START}[req]\nx = 1".replace("\n", "\r\n"),
    "a byte order mark": f"\ufeff{START}",
    "only a byte order mark": "\ufeff",
    "blank lines at the end": f"{START}\n\n \n",
    "the largest": START.ljust(2**20, "\n"),
    "its own line for Node.js": f"nodejs_conf = start\n{START}",
}


def is_on(machine):
    return "privcall-service" in machine.run("openssl", "list", "-providers").stdout


def assert_fails_and_changes_nothing(machine, cause, *before, **options):
    files = machine.files()
    result = machine.run(*before, machine.program, "enable", check=False, **options)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert machine.files() == files


@pytest.mark.parametrize("name", TEXTS)
def test_a_second_enable_changes_nothing_and_disable_restores_every_byte(machine, name):
    machine.write(CONFIG, TEXTS[name])
    machine.file(CONFIG).chmod(0o640)
    before = machine.files()

    machine.privcall("enable")
    assert is_on(machine)
    once = machine.files()
    machine.privcall("enable")
    assert machine.files() == once

    machine.privcall("disable")
    assert machine.files() == before
    assert machine.privcall("disable").stdout == "privcall was not enabled.\n"


def test_the_file_keeps_its_extended_attributes(machine):
    os.setxattr(machine.file(CONFIG), "user.note", b"kept")
    for command in ("enable", "disable"):
        machine.privcall(command)
        assert os.getxattr(machine.file(CONFIG), "user.note") == b"kept"


def test_every_user_can_read_what_is_added_whatever_the_umask(machine):
    machine.run("sh", "-c", 'umask 077 && exec "$0" enable', machine.program)
    assert machine.run("find", FOLDER, "!", "-perm", "-o=r").stdout == ""


def test_edits_between_enable_and_disable_are_kept(machine):
    machine.write(CONFIG, f"{START}[req]\nx = 1")
    machine.privcall("enable")
    text = machine.file(CONFIG).read_text().replace("x = 1", "x = 2")
    text = text.replace("privcall-service.\n", "privcall-service.\nbetween = 1\n")
    machine.write(CONFIG, f"# above\n{text}below = 1\n".replace("\n", "\r\n"))

    machine.privcall("disable")

    kept = f"# above\n{START}[req]\nx = 2\nbetween = 1\nbelow = 1\n"
    assert machine.file(CONFIG).read_bytes().decode() == kept.replace("\n", "\r\n")


def test_a_file_that_the_symbolic_link_no_longer_names_is_restored_too(machine):
    before = machine.file(CONFIG).read_bytes()
    machine.privcall("enable")
    machine.write("/etc/ssl/other.cnf", START)
    machine.run("ln", "-sf", "/etc/ssl/other.cnf", "/usr/lib/ssl/openssl.cnf")
    machine.privcall("enable")
    assert is_on(machine)

    machine.privcall("disable")

    assert machine.file(CONFIG).read_bytes() == before
    assert machine.file("/etc/ssl/other.cnf").read_text() == START


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("no equal sign\n", "missing equal sign, near line 1"),
        (f"{START}no_such_module = start\n", "module=no_such_module"),
        ("openssl_conf = missing\n", "has a line that OpenSSL fails on"),
        (f"{START}providers = p\n[p]\nbase = on\n[on]\nactivate = 1\n", "default provider off"),
        (f"{START}[privcall_enable_module]\n", "whose name is ours"),
        ("openssl_conf = two words\n[two words]\n", "a name of one word"),
        (f"{START}[req]\nx = '1 \\\n", "would change the section [req]"),
        ("x\0 \0=\0", "UTF-8"),
        ("#" * 2**20 + "\n", "at most 1 MiB"),
    ],
    ids=lambda each: each[-24:].encode("unicode_escape").decode(),
)
def test_a_file_that_cannot_safely_be_added_to_is_refused(machine, text, cause):
    machine.write(CONFIG, text)
    assert_fails_and_changes_nothing(machine, cause)


def test_a_missing_file_is_refused(machine):
    machine.file(CONFIG).unlink()
    assert_fails_and_changes_nothing(machine, "install the package openssl")


def test_only_root_may_enable(machine):
    assert_fails_and_changes_nothing(machine, "sudo privcall enable", "unshare", "--map-user=1")


def test_a_full_disk_leaves_nothing_behind(machine):
    assert_fails_and_changes_nothing(machine, "privcall.so", "prlimit", "--fsize=1000000")


def copy_installation(machine, build, prefix):
    """Makes the copy the machine's `privcall`."""
    patterns = ["bin/privcall", "lib/libprivcall.so.0", "lib/ossl-modules/*"]
    patterns += ["lib/privcall/privcall-*able", "lib/privcall/privcall-serve"]
    for pattern in [*patterns, "lib/privcall/systemd/*"]:
        for file in build.glob(pattern):
            copy = machine.file(prefix / file.relative_to(build))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
    machine.program = prefix / "bin/privcall"


def test_the_machine_does_not_depend_on_a_prefix_outside_usr_lib(machine, build, tmp_path):
    prefix = tmp_path / "Ann's tools #2 %n"
    copy_installation(machine, build, prefix)
    machine.privcall("enable")
    shutil.rmtree(prefix)
    assert is_on(machine)


def test_an_installation_below_usr_lib_is_used_in_place(machine, build):
    machine.privcall("enable")
    copy_installation(machine, build, Path("/usr/lib/opt"))
    machine.privcall("enable")
    assert is_on(machine) and not machine.file(f"{FOLDER}/lib").exists()


@pytest.mark.parametrize("was_enabled", [False, True])
def test_a_provider_that_does_not_load_is_not_committed(machine, build, tmp_path, was_enabled):
    if was_enabled:
        machine.privcall("enable")
    copy_installation(machine, build, tmp_path / "prefix")
    (tmp_path / "prefix/lib/ossl-modules/privcall.so").write_text("damaged")
    assert_fails_and_changes_nothing(machine, f"{MODULE}: file too short")


def test_without_systemd_it_says_how_to_start_the_service(machine):
    assert "\n  privcall serve &\n" in machine.privcall("enable").stdout
    assert not machine.file(f"{UNITS}/privcall.service").exists()


class Systemd:
    """A stand-in for systemctl, which fails for the verb in FAIL."""

    def __init__(self, machine, folder):
        self.log = folder / "log"
        self.env = {"PATH": f"{folder}:{os.environ['PATH']}"}
        script = folder / "systemctl"
        script.write_text(f'#!/bin/sh\nshift\necho "$*" >>{self.log}\n[ "$1" != "$FAIL" ]\n')
        script.chmod(0o755)
        machine.file("/run/systemd/system").mkdir(parents=True)

    def calls(self):
        return self.log.read_text().splitlines()


@pytest.fixture
def systemd(machine, tmp_path):
    """The service runs by itself here, since `enable` waits for its answer."""
    with machine.service():
        yield Systemd(machine, tmp_path)


def test_under_systemd_the_units_are_added_and_removed(machine, systemd):
    before = machine.files()
    machine.privcall("enable", env=systemd.env)
    assert {"enable privcall.socket", "restart privcall.service"} <= set(systemd.calls())
    unit = machine.file(f"{UNITS}/privcall.service").read_text()
    assert f"\nExecStart={FOLDER}/lib/privcall/privcall-serve\n" in unit

    assert any(machine.file("/run/privcall-state").iterdir())
    machine.privcall("disable", env=systemd.env)
    assert "stop privcall.socket privcall.service" in systemd.calls()
    assert machine.files() == before and not machine.file("/run/privcall-state").exists()


@pytest.mark.parametrize("verb", ["daemon-reload", "enable", "start", "restart"])
def test_a_failure_of_systemd_leaves_nothing_behind(machine, systemd, verb):
    assert_fails_and_changes_nothing(machine, verb, env={**systemd.env, "FAIL": verb})
    assert "disable privcall.socket" in systemd.calls()


def test_a_failure_of_a_second_enable_leaves_the_service_up(machine, systemd):
    machine.privcall("enable", env=systemd.env)
    assert_fails_and_changes_nothing(machine, "restart", env={**systemd.env, "FAIL": "restart"})
    assert not [call for call in systemd.calls() if call.startswith(("stop", "disable"))]


def test_a_file_that_cannot_be_replaced_stops_the_service_again(machine, systemd):
    machine.run("mount", "--bind", CONFIG, CONFIG)
    assert_fails_and_changes_nothing(machine, f"cannot replace {CONFIG}", env=systemd.env)
    assert "stop privcall.socket privcall.service" in systemd.calls()


def test_somebody_elses_unit_is_left_alone(machine, systemd):
    machine.write(f"{UNITS}/privcall.service", "[Service]\n")
    assert_fails_and_changes_nothing(machine, "somebody else's unit", env=systemd.env)
    machine.privcall("disable", env=systemd.env)
    assert machine.file(f"{UNITS}/privcall.service").exists()


def test_systemd_finds_no_fault_in_the_units_and_rates_the_service_as_confined(source):
    unit = source / "packaging/systemd/privcall.service"
    result = run(["systemd-analyze", "security", "--offline=true", "--threshold=20", unit])
    assert "privcall." not in result.stderr


@pytest.mark.root
def test_the_file_keeps_its_owner(build):
    """Only `disable` runs here, since it needs no /usr/lib to write to. Both write in one way."""
    script = """
        for folder in /run /usr/lib/ssl /etc/systemd /usr/lib/privcall-enabled; do
            [ ! -d $folder ] || mount -t tmpfs none $folder
        done
        echo "privcall_enable::.include = /usr/lib/privcall-enabled/last.cnf" >$1
        chown 1:2 $1
        "$0" disable >&2 || true
        stat -c "%u:%g %s" $1
    """
    command = ["sh", "-ec", script, build / "bin/privcall", "/usr/lib/ssl/openssl.cnf"]
    assert run([*cmocka.as_root(), "unshare", "--mount", *command]).stdout == "1:2 0\n"


def test_make_install_renews_only_the_installation_that_was_enabled(machine, source, tmp_path):
    again = source / "packaging/enable-again"
    machine.run(again, machine.program)
    assert not is_on(machine)
    machine.privcall("enable")
    machine.write(MODULE, "an old version")
    machine.run(again, tmp_path / "another/bin/privcall")
    assert not is_on(machine)
    machine.run(again, machine.program)
    assert is_on(machine)
