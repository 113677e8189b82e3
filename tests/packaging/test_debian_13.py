"""A user of a fresh Debian 13 can follow the docs word for word.

It needs root or sudo, and a mirror. To keep the root, name a new folder in PRIVCALL_TEST_ROOT.
"""

import os
import re
import socket
from pathlib import Path

import pytest

from support import installation
from support.programs import SOURCE, run

pytestmark = [pytest.mark.thorough, pytest.mark.slow]

AS_ROOT = [] if os.geteuid() == 0 else ["sudo"]
IN_DEBIAN = SOURCE / "scripts/in-debian-13"
KEY = "/etc/ssl/private/site.key"


class Debian:
    def __init__(self, root):
        self.root = root

    def shell(self, script, check=True):
        """Gives all that it printed."""
        command = [IN_DEBIAN, "--root", self.root, "bash", "-ec", f"exec 2>&1\ncd\n{script}"]
        return run(command, check=check, timeout=850).stdout

    def receive(self, folder):
        run([*AS_ROOT, "cp", "-r", folder, self.root / "home/user"])
        self.shell(f"sudo chown -R user: {folder.name}")


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debian")
    debian = Debian(Path(os.environ.get("PRIVCALL_TEST_ROOT", folder / "root")))
    assert not debian.root.exists()
    try:
        yield debian
    finally:
        run([*AS_ROOT, "rm", "-rf", "--one-file-system", folder / "root"])


@pytest.fixture(scope="module")
def demo(debian):
    """It comes first, so that it has only the packages that it installs itself."""
    return debian.shell("cd privcall\nmake demo")


@pytest.fixture(scope="module")
def installed(debian, demo):
    """What the tutorial's first step prints."""
    return debian.shell("cd privcall\n" + installation.blocks("tutorial.md", "sh")[0])


@pytest.fixture(scope="module")
def tutorial(debian, installed, tmp_path_factory):
    """The lines that take a new shell to the tutorial's folder."""
    debian.receive(installation.write_tutorial(tmp_path_factory.mktemp("user") / "tutorial"))
    export = re.search(r"^export .*\n", installation.blocks("tutorial.md", "sh")[0], re.MULTILINE)
    return export[0] + "cd tutorial\n"


def test_the_demo_finds_only_the_unprotected_password(demo):
    assert "Only the one without a vault has it in its memory." in demo


def test_it_installs_with_no_warning_and_says_what_it_leaves_out(installed):
    assert not re.search("warning:|CMake Warning|/ld:", installed)
    assert "Sealed fields are left out" in installed


def test_each_step_of_the_tutorial_prints_what_it_shows(debian, tutorial):
    sessions = "".join(installation.blocks("tutorial.md", "console"))
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", sessions, re.MULTILINE)
    assert len(steps) >= 5
    for command, shown in steps:
        assert debian.shell(tutorial + command, check=False) == shown, command


def test_the_tutorial_gets_the_flavour_for_ring(debian, tutorial):
    step = next(each for each in installation.blocks("tutorial.md", "sh") if ":i386" in each)
    before_the_emulator = step[: step.index("CLONE/")]
    debian.shell(f"{tutorial}yes | {{\n{before_the_emulator}}}")
    assert "flavour i386" in debian.shell(tutorial + "privcall inspect app")


@pytest.mark.parametrize("kind", ["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-256"])
def test_nginx_serves_and_reloads_with_a_key_that_it_does_not_hold(debian, installed, kind):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (steps,) = (each for each in installation.blocks("servers.md", "sh") if "privcall run" in each)
    link, start = steps.splitlines()
    settings = installation.blocks("servers.md", "nginx")[0]
    site = f"server {{ listen 127.0.0.1:{port} ssl; {settings} return 200 served; }}"
    visit = f"curl -sS --retry 5 --cacert /etc/ssl/site.crt https://localhost:{port}; echo"

    printed = debian.shell(f"""
        sudo make -C privcall install >/dev/null
        sudo apt-get install -y --no-install-recommends nginx openssl curl >/dev/null
        sudo openssl req -x509 -noenc -subj /CN=localhost -newkey {kind} -keyout {KEY} \\
            -out /etc/ssl/site.crt
        sudo {link}
        echo '{site}' | sudo tee /etc/nginx/sites-enabled/default
        sudo {start} -t
        sudo {start}
        {visit}
        sudo {start} -s reload
        sleep 2
        {visit}
        sudo privcall audit --pid "$(cat /run/nginx.pid)" --key {KEY}
    """)

    assert printed.splitlines().count("served") == 2
    assert "The key was not found." in printed
