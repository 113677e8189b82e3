"""The processes of one server. Only these ever get a signal."""

import contextlib
import itertools
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

PYTHON = "/usr/bin/python3"
HELPER = "privcall-vault"
# Reached only when a test fails, so it can be long enough for an emulator on a busy machine.
PATIENCE = 90
# What a look at a process raises once that has ended.
GONE = (FileNotFoundError, ProcessLookupError)


def wait_for(condition, what):
    """Gives the first true value of `condition`."""
    deadline = time.monotonic() + PATIENCE
    for attempt in itertools.count(1):
        if value := condition():
            return value
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        # Less and less often: in an emulator, looking takes the time that the server needs.
        time.sleep(min(0.004 * attempt, 0.25))


def despite_exits(look):
    """Gives what `look` does. It runs again if a process ends between its listing and reading."""

    def attempt():
        with contextlib.suppress(*GONE):
            return [look()]
        return None

    return wait_for(attempt, "processes that stay")[0]


@dataclass(frozen=True, order=True)
class Process:
    """Sorts the oldest first. To a signal, one that has ended is no error."""

    start: int
    pid: int
    name: str
    parent: int

    def read(self, name):
        return Path(f"/proc/{self.pid}/{name}").read_text()

    def status(self, field):
        """The first number on that line of /proc/PID/status."""
        text = self.read("status")
        if "\nVmData:" not in text:
            raise ProcessLookupError(f"{self} is ending")
        return int(text.split(f"\n{field}:")[1].split()[0])

    def read_threads(self, name):
        """That file of each thread that is still there."""
        texts = []
        with contextlib.suppress(*GONE):
            for thread in os.listdir(f"/proc/{self.pid}/task"):
                with contextlib.suppress(*GONE):
                    texts.append(self.read(f"task/{thread}/{name}"))
        return texts

    def nanoseconds(self):
        """CPU time, of all threads."""
        return sum(int(text.split()[0]) for text in self.read_threads("schedstat"))

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def thread_states(self):
        return {text.rpartition(") ")[2][0] for text in self.read_threads("stat")}

    def kill(self):
        self.signal(signal.SIGKILL)
        wait_for(lambda: not os.path.exists(f"/proc/{self.pid}"), f"{self} to end")

    def resume(self):
        self.signal(signal.SIGCONT)

    def stall(self):
        self.signal(signal.SIGSTOP)
        wait_for(lambda: self.thread_states() == {"T"}, f"{self} to stop")


def census():
    """Each process's number, with an inode that tells it from an earlier one of that number."""
    with os.scandir("/proc") as entries:
        return {(int(entry.name), entry.inode()) for entry in entries if entry.name.isdigit()}


def processes_since(earlier_census):
    for pid, _ in sorted(census() - earlier_census):
        with contextlib.suppress(OSError):
            head, _, rest = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(") ")
            if fields := rest.split():
                yield Process(int(fields[19]), pid, head.partition("(")[2], int(fields[1]))


class Family:
    """A command and all that descends from it."""

    def __init__(self, command, log, env=None):
        self.strangers = census()
        with log.open("ab") as output:
            self.supervisor = subprocess.Popen(
                [PYTHON, "-IS", Path(__file__).with_name("supervise.py"), *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
                cwd=log.parent,
                start_new_session=True,
            )

    def has_ended(self):
        return self.supervisor.poll() is not None

    def members(self):
        if self.has_ended():
            return []
        everyone, found, parents = list(processes_since(self.strangers)), [], {self.supervisor.pid}
        while children := [process for process in everyone if process.parent in parents]:
            found += children
            parents = {child.pid for child in children}
        return found

    def helpers(self):
        """The oldest first."""
        return sorted(process for process in self.members() if process.name == HELPER)

    def kill(self):
        def strike():
            for process in self.members():
                process.signal(signal.SIGKILL)
            return self.has_ended()

        wait_for(strike, "the server's processes to end")
