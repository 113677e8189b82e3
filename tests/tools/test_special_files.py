"""Given a pipe, a device or a folder, a command works or names what is wrong. None hangs."""

import os
import shutil
import subprocess

import pytest

from support.keys import Keys
from support.programs import run
from support.toolchain import PING, Project

PATIENCE = 60
PASSPHRASE = "right horse"

# PATH stands for the special file, and PID for a process that does not hold the key.
COMMANDS = [
    "audit --pid PID --key PATH",
    "audit --pid PID --key link-to-special",
    "audit --pid PID --key encrypted --passphrase-file PATH",
    "key link PATH -o out",
    "key link plain -o PATH",
    "key link encrypted -o out --passphrase-file PATH",
    "inspect PATH",
    "build -o out PATH",
    "build -o out v.c -- PATH",
    "build -o special v.c",
    "build -o out --depfile PATH v.c",
    "run -- true",
]
REWRITES = ["rewrite PATH -o out", "rewrite /bin/true -o PATH"]
MAKERS = {
    "pipe": os.mkfifo,
    "device": lambda path: path.symlink_to("/dev/zero"),
    "folder": os.mkdir,
}


@pytest.fixture
def privcall(build, tmp_path):
    keys = Keys(build, tmp_path)
    plain = keys.key("P-256").rename(tmp_path / "plain")
    encrypt = ["-aes128", "-passout", f"pass:{PASSPHRASE}", "-out", tmp_path / "encrypted"]
    run(["openssl", "pkey", "-in", plain, *encrypt])
    Project(build, tmp_path).source(PING)

    with subprocess.Popen(["sleep", str(PATIENCE * 2)]) as sleeper:

        def privcall(line, before=(), env=None):
            words = line.replace("PID", str(sleeper.pid)).split()
            command = [*before, keys.privcall, *words]
            return run(command, check=False, timeout=PATIENCE, cwd=tmp_path, env=env)

        yield privcall
        sleeper.kill()


def cases():
    for line in COMMANDS + REWRITES:
        for kind in MAKERS:
            marks = [pytest.mark.slow] if kind == "pipe" or "depfile" in line else []
            marks += [pytest.mark.mechanisms] if line in REWRITES else []
            yield pytest.param(line, kind, marks=marks, id=f"{line}, {kind}")


@pytest.mark.parametrize(("line", "kind"), cases())
def test_a_special_file_is_refused_by_name(privcall, tmp_path, line, kind):
    special = tmp_path / ("special.o" if "-o special" in line else "special.c")
    shutil.copy(tmp_path / "plain", special)
    assert privcall(f"key link {special.name} -o link-to-special").returncode == 0
    special.unlink()
    MAKERS[kind](special)

    env = {"OPENSSL_CONF": special.name} if line.startswith("run") else None
    result = privcall(line.replace("PATH", special.name), env=env)

    assert result.returncode in (1, 2)
    assert ("/dev/zero" if env and kind == "device" else special.name) in result.stderr
    assert any(cause in result.stderr for cause in ("regular file", "pipe", "not just a link"))
    assert special.exists() and not special.is_file()


@pytest.mark.mechanisms
@pytest.mark.parametrize("kind", MAKERS)
def test_scan_refuses_a_special_file_but_passes_over_those_in_a_folder(privcall, tmp_path, kind):
    (tmp_path / "tree").mkdir()
    shutil.copy("/bin/true", tmp_path / "tree")
    MAKERS[kind](tmp_path / "tree/special")
    assert privcall("scan tree").returncode == privcall("scan tree/true").returncode
    if kind != "folder":
        result = privcall("scan tree/special")
        assert result.returncode != 0 and "not a regular file" in result.stdout + result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        '"$@" <(cat input)',
        'cat input | "$@" /dev/stdin',
        'mkfifo named; (sleep 3; cat input) >named & exec "$@" named',
    ],
    ids=["substitution", "standard input", "slow writer"],
)
def test_a_key_may_come_through_a_pipe(privcall, tmp_path, script):
    shutil.copy(tmp_path / "plain", tmp_path / "input")
    result = privcall("audit --pid PID --key", before=["bash", "-c", script, "bash"])
    assert result.returncode == 0, result.stderr
