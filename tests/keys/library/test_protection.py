"""What a secret keeps from its program, and what it outlasts."""

import base64
import contextlib
import hmac
import os
import re
import time
from pathlib import Path

import pytest

from keys.servers.processes import Family, wait_for
from support import memory_search
from support.stack import LIBRARY_BOUND

pytestmark = pytest.mark.slow

USER = 60001


def new_key():
    return base64.b64encode(os.urandom(32))


def mac_under(key):
    return hmac.digest(key, b"data", "sha256").hex()


class Holder:
    """See holder.c."""

    def __init__(self, build, folder, origin, source, env=None):
        self.log, commands = folder / f"{origin}.log", folder / f"{origin}.commands"
        os.mkfifo(commands)
        self.commands = commands.open("r+b", buffering=0)
        command = [build / "tests/keys-secret-holder", origin, source, commands]
        self.family, self.asked = Family(command, self.log, env), 0

    def ask(self, command):
        self.commands.write(f"{command}\n".encode())
        self.asked += 1

        def answers():
            return re.findall(r"answer: (.*)\n", self.log.read_text())[self.asked - 1 :]

        return wait_for(answers, "an answer")[0]

    def pid(self):
        return next(each.pid for each in self.family.members() if each.name.startswith("keys-"))

    def close(self):
        self.family.kill()
        self.commands.close()


@pytest.fixture
def hold(build, folder):
    with contextlib.ExitStack() as stack:
        yield lambda *words: stack.enter_context(contextlib.closing(Holder(build, folder, *words)))


@pytest.fixture
def file(folder):
    (folder / "app.key").touch(0o600)
    (folder / "app.key").write_bytes(new_key())
    return folder / "app.key"


def forms_of(key):
    raw = base64.b64decode(key)
    return memory_search.forms_of("text", key) | memory_search.forms_of("bytes", raw)


@pytest.mark.tracer
def test_no_key_of_a_file_is_in_the_programs_memory(hold, file, name_for):
    old, new = file.read_bytes(), new_key()
    holder, twin = hold("file", name_for(file)), hold("plain", "KEY", {"KEY": new.decode()})
    assert holder.ask("load") == mac_under(old)
    file.write_bytes(new + b"\n" + old)
    assert holder.ask("use") == twin.ask("load") == mac_under(new)

    for key in (old, new):
        assert memory_search.search(holder.pid(), forms_of(key)) == set()
    assert "text" in memory_search.search(twin.pid(), forms_of(new))


@pytest.mark.tracer
def test_a_variable_is_gone_from_memory_and_from_proc_once_it_has_loaded(hold):
    key = new_key()
    for origin, is_found in [("env", False), ("plain", True)]:
        holder = hold(origin, "KEY", {"KEY": key.decode()})
        assert holder.ask("load") == mac_under(key)
        assert bool(memory_search.search(holder.pid(), forms_of(key))) == is_found
        assert (key in Path(f"/proc/{holder.pid()}/environ").read_bytes()) == is_found


def test_a_load_fits_a_small_stack(hold, file, name_for):
    holder = hold("file", name_for(file))
    assert holder.ask("load") == mac_under(file.read_bytes())
    assert int(re.search(r"(\d+) to load", holder.log.read_text())[1]) <= LIBRARY_BOUND


def test_a_service_link_needs_no_vault_beside_the_program(hold, file, service):
    holder = hold("file", service.link(file), {"PRIVCALL_BACKEND": "none"})
    assert holder.ask("load") == mac_under(file.read_bytes())
    assert holder.family.helpers() == []


def test_a_file_outlasts_every_copy_of_the_vault_and_a_variable_says_that_it_is_lost(hold, file):
    key = file.read_bytes()
    for holder, expected in [
        (hold("file", file), mac_under(key)),
        (hold("env", "KEY", {"KEY": key.decode()}), "the vault that loaded this key is gone"),
    ]:
        assert holder.ask("load") == mac_under(key)
        for helper in holder.family.helpers():
            helper.kill()
        assert holder.ask("use").startswith(expected)


@pytest.mark.root
def test_with_a_service_link_a_user_rotates_to_keys_that_it_cannot_read(hold, file, service, run):
    holder, new = hold("file", service.link(file, "--user", str(USER))), new_key()
    holder.ask("setuid")
    assert holder.ask("load") == mac_under(file.read_bytes())
    file.write_bytes(new)
    assert holder.ask("use") == mac_under(new)
    as_user = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
    assert "Permission denied" in run([*as_user, "cat", file], check=False).stderr


@pytest.mark.root
def test_a_worker_without_the_right_to_the_file_gets_the_keys_of_its_fork(hold, file):
    holder, second, third = hold("file", file), new_key(), new_key()
    holder.ask("load")
    file.write_bytes(second)
    time.sleep(0.05)  # Until then, a changed file is read at every call.
    assert holder.ask("worker") == mac_under(second)
    for helper in holder.family.helpers():
        helper.kill()
    assert holder.ask("worker") == holder.ask("setuid") == mac_under(second)

    file.write_bytes(third)
    wait_for(lambda: holder.ask("use") and "no permission" in holder.log.read_text(), "a warning")
    assert holder.ask("use") == mac_under(second)
