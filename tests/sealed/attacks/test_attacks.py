"""The kinds of attack in RegVault's Table 4, on our own examples with their deliberate bug.

Kind 7, on an interrupt context, has no counterpart in a Linux program: see tests/riscv.
"""

import functools
import re
import resource
import secrets
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from sealed import sealing

pytestmark = pytest.mark.slow

OPTIONS = {"accounts": [], "handlers": ["function-pointers", "return-addresses"]}
CRASHED = "crashed"


class Console:
    """A running example. See examples/console.h."""

    def __init__(self, process):
        self.process = process

    def ask(self, command):
        """The answer, or else why there is none."""
        print(command, file=self.process.stdin, flush=True)
        if answer := self.process.stdout.readline():
            return answer.strip()
        status = self.process.wait()
        if status in (-signal.SIGSEGV, -signal.SIGBUS):
            return CRASHED
        assert status == -signal.SIGABRT
        return self.process.stderr.read()

    def where(self, name):
        return int(self.ask(f"where {name}"), 16)

    def read(self, name, offset=0):
        return int(self.ask(f"read {self.where(name) + offset:x}"), 16)

    def write(self, name, word, offset=0):
        assert self.ask(f"write {self.where(name) + offset:x} {word:x}") == "written"

    def writable_memory(self):
        """All but its empty pages."""
        folder = Path("/proc", str(self.process.pid))
        spans = re.findall(r"^(\w+)-(\w+) rw", (folder / "maps").read_text(), re.M)
        with (folder / "mem").open("rb", buffering=0) as memory:
            pages = []
            for start, end in spans:
                memory.seek(int(start, 16))
                pages += (memory.read(4096) for _ in range(int(start, 16), int(end, 16), 4096))
        return b"".join(page for page in pages if page != bytes(4096))


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def compiled(request, build, source, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")

    @functools.cache
    def program(name, kind):
        plug_in = sealing.cflags(build, *OPTIONS[name])
        flags = {
            "sealed": [*plug_in, *sealing.libs(build)],
            "exposed keys": [*plug_in, build / "tests" / "libsealed-exposed-keys.a"],
            "unsealed": sealing.UNSEALED,
        }[kind]
        file = source / "examples/sealed" / f"{name}.c"
        run([sealing.CLANG, request.param, file, *flags, "-o", folder / f"{name}, {kind}"])
        return folder / f"{name}, {kind}"

    return program


@pytest.fixture
def start(compiled):
    with ExitStack() as stack:

        def console(name, kind):
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            process = subprocess.Popen([compiled(name, kind)], text=True, **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
            return Console(process)

        yield console


def forge_a_return_address(console):
    console.write("return address", console.where("grant"))
    return console.ask("quit")


def forge_a_function_pointer(console):
    console.write("for_guest", console.where("grant"))
    return console.ask("open")


def substitute_a_function_pointer(console):
    console.write("for_guest", console.read("for_admin"))
    return console.ask("open")


def corrupt_a_balance(console):
    console.write("guest.balance", 9999)
    return console.ask("balance")


def leak_a_token(console):
    console.ask(f"set-token {secrets.token_hex(8)}")
    return console.ask(f"check-token {console.read('guest.token'):x}")


def overwrite_an_unchecked_token(console):
    console.write("guest.token", 0x1234)
    return console.ask("check-token 1234")


def become_root(console):
    console.write("guest.uid", 0)
    return console.ask("open")


def swap_two_user_ids(console):
    admin, guest = console.read("admin.uid"), console.read("guest.uid")
    console.write("admin.uid", guest)
    console.write("guest.uid", admin)
    return console.ask("open")


def switch_off_the_policy(console):
    console.write("policy.is_enforcing", 0)
    return console.ask("open")


def tampered(field):
    return rf"privcall: sealed field .*\b{field} was tampered with: .*\n"


ATTACKS = [
    (1, forge_a_return_address, "handlers", "granted", CRASHED),
    (2, forge_a_function_pointer, "handlers", "granted", CRASHED),
    (3, corrupt_a_balance, "accounts", "9999", tampered("balance")),
    (3, overwrite_an_unchecked_token, "accounts", "granted", "denied"),
    (4, leak_a_token, "accounts", "granted", "denied"),
    (5, become_root, "accounts", "granted", tampered("uid")),
    (5, swap_two_user_ids, "accounts", "granted", tampered("uid")),
    (6, switch_off_the_policy, "accounts", "granted", tampered("is_enforcing")),
    (8, substitute_a_function_pointer, "handlers", "granted", CRASHED),
]


@pytest.mark.parametrize(
    ("attack", "example", "unsealed", "sealed"),
    [pytest.param(*row, id=f"{kind}-{row[0].__name__}") for kind, *row in ATTACKS],
)
def test_an_attack_succeeds_unsealed_and_fails_sealed(start, attack, example, unsealed, sealed):
    assert attack(start(example, "unsealed")) == unsealed
    assert re.fullmatch(sealed, attack(start(example, "sealed")))


@pytest.mark.parametrize("kind", ["unsealed", "sealed"])
def test_the_examples_work_when_left_alone(start, kind):
    accounts, handlers = start("accounts", kind), start("handlers", kind)
    script = {"open": "denied", "balance": "100", "set-token 7": "set", "check-token 7": "granted"}

    assert {command: accounts.ask(command) for command in script} == script
    assert [handlers.ask("open"), handlers.ask("quit")] == ["denied", "goodbye"]


@pytest.mark.parametrize(("kind", "keys_found"), [("exposed keys", True), ("sealed", False)])
def test_the_key_is_not_in_the_programs_memory(start, build, run, tmp_path, kind, keys_found):
    console = start("accounts", kind)
    assert console.ask("open") == "denied"
    known = [f"{word:x}" for word in (1000, console.where("guest.uid"), console.read("guest.uid"))]
    (tmp_path / "memory").write_bytes(console.writable_memory())

    found = run([build / "tests" / "sealed-key-search", tmp_path / "memory", *known]).stdout
    assert (int(found) > 0) == keys_found


def test_a_hole_remains_an_old_value_can_be_replayed_at_the_same_address(start):
    console = start("accounts", "sealed")
    old = {offset: console.read("guest.balance", offset) for offset in (0, 8)}
    assert [console.ask("spend"), console.ask("balance")] == ["spent", "0"]

    for offset, word in old.items():
        console.write("guest.balance", word, offset)
    assert console.ask("balance") == "100"
