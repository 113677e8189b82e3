"""The rotation example keeps its newest key, and draws new numbers, when its vault is killed."""

import contextlib
import os

import pytest

from keys.servers.processes import Family, wait_for
from support.programs import SOURCE
from support.toolchain import Project

pytestmark = pytest.mark.slow

EXAMPLE = SOURCE / "examples/rotation"


class Keyring:
    def __init__(self, program, folder):
        os.mkfifo(folder / "commands")
        self.log = folder / "answers"
        self.family = Family(["sh", "-c", 'exec "$0" <commands', program], self.log)
        self.commands = (folder / "commands").open("w", buffering=1)

    def ask(self, command):
        count = self.log.read_text().count("\n")
        self.commands.write(f"{command}\n")
        wait_for(lambda: self.log.read_text().count("\n") > count, "the answer")
        return self.log.read_text().splitlines()[-1].split()

    def kill_vault(self):
        self.ask("show")
        before = {helper: helper.nanoseconds() for helper in self.family.helpers()}
        for _ in range(20):
            self.ask("show")
        max(before, key=lambda helper: helper.nanoseconds() - before[helper]).kill()

    def close(self):
        self.commands.close()
        self.family.kill()


def observe(program, folder):
    """Whether the newest key outlives two restarts, and whether each draws its own numbers."""
    with contextlib.closing(Keyring(program, folder)) as keyring:
        key, _ = keyring.ask("rotate")
        challenges = set()
        for restarts in [1, 2]:
            keyring.kill_vault()
            challenge, count = keyring.ask("challenge")
            assert count == f"restarts={restarts}"
            challenges.add(challenge)
        return keyring.ask("show")[0] == key, len(challenges) == 2


def test_a_restart_keeps_the_new_key_and_replays_no_numbers(build, tmp_path):
    assert observe(build / "examples/rotation", tmp_path) == (True, True)


def test_without_the_checkpoint_and_the_fork_handler_it_does_neither(build, tmp_path):
    project = Project(build, tmp_path)
    vault = (EXAMPLE / "keyring.c").read_text().replace("NULL, reseed", "NULL, NULL")
    project.write("keyring.c", vault)
    project.write(
        "main.c",
        (EXAMPLE / "main.c").read_text().replace("privcall_checkpoint(vault, restarts)", "0"),
    )
    project.privcall("build", "-o", "out/keyring", "keyring.c", "--", "-lmbedcrypto")
    project.compile(["gcc"], "main.c", "out/keyring.o", *project.link_flags())

    assert observe(tmp_path / "a.out", tmp_path) == (False, False)
