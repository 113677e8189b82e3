"""The service and its clients take nothing on trust. Each refusal stands beside a success."""

import contextlib
import itertools
import os
import shutil
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest

from keys.servers.processes import wait_for
from keys.service import wire
from keys.service.wire import LOAD, USE, request
from support import cmocka
from support.key_links import link_text
from support.key_service import KeyService
from support.programs import run

pytestmark = pytest.mark.slow

ALICE, BOB = 60001, 60002
MACHINE_WIDE = """openssl_conf = start
start::providers = providers
providers::default = default_provider
providers::privcall = privcall
default_provider::activate = 1
privcall::module = {}/lib/ossl-modules/privcall.so
privcall::links = service
privcall::activate = 1
"""
IMPATIENT = {"PRIVCALL_TIMEOUT_MS": "200"}


def as_user(user):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]


@contextlib.contextmanager
def acting_as(user):
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize("name", cmocka.cases(cmocka.names_in(Path(__file__).parent / "clients.c")))
def test_shares(build, name):
    cmocka.assert_passes([build / "tests" / "keys-shares", name])


def test_a_link_with_any_byte_of_its_id_or_token_changed_is_refused(service, site, hold, folder):
    holder, proof, forged = hold(), wire.proof_in(site.link), folder / "forged"
    for at in range(len(proof)):
        forged.write_bytes(wire.link_text(service.socket, os.geteuid(), flipped(proof, at)))
        assert "revoked, or is forged" in holder.ask("load", forged)
    forged.write_bytes(wire.link_text(service.socket, os.geteuid(), proof))
    holder.do("load", forged)


def test_the_registry_holds_no_token(service, site):
    proof = wire.proof_in(site.link)
    entry = (service.registry / proof[: wire.ID_SIZE].hex()).read_text()
    assert str(site.key) in entry and proof[wire.ID_SIZE :].hex() not in entry


def test_a_changed_capability_is_refused(service, site):
    capability = wire.capability_of(service, site.link)
    changes = [flipped(capability, at) for at in range(len(capability))]
    for changed in [*changes, capability[:-1], capability + b"\0", b""]:
        with wire.Connection(service) as connection:
            assert connection.ask(request(USE, capability, b"hi")) == (
                True,
                site.secret.sign(b"hi"),
            )
            assert not connection.ask(request(USE, changed, b"hi"))[0]


def test_revoking_stops_a_loaded_key_at_once_and_for_good(service, site, hold, folder):
    other_link = service.link(site.key, to=folder / "other")
    holder, other = hold().do("load", site.link), hold().do("load", other_link)
    holder.assert_signs_with(site.secret)
    service.key("revoke", site.link)
    for _ in range(2):
        assert "it was revoked" in holder.ask("sign")
        assert "it was revoked" in hold().ask("load", site.link)
        other.assert_signs_with(site.secret)
        service.restart()


def test_a_request_that_began_before_the_revocation_is_refused_too(service, site):
    capability = wire.capability_of(service, site.link)
    with wire.Connection(service) as connection:
        assert connection.ask(request(USE, capability))[0]
        connection.sendall(request(USE, capability, sizes=(len(capability), 2, 0)))
        (service.registry / wire.proof_in(site.link)[: wire.ID_SIZE].hex()).unlink()
        assert not connection.ask(b"hi")[0]


def test_a_revoked_key_cannot_pass_under_a_live_link(service, site, make_site):
    live = wire.capability_of(service, service.link(make_site("Ed25519", "other").key))
    revoked, head = wire.capability_of(service, site.link), wire.TAG_SIZE + wire.ID_SIZE
    service.key("revoke", site.link)
    assert wire.ask(service, request(USE, live))[0]
    assert not wire.ask(service, request(USE, live[:head] + revoked[head:]))[0]


@pytest.mark.root
def test_only_its_users_load_a_link_and_they_cannot_read_the_key(service, site, hold, folder):
    link = service.link(site.key, "--user", str(ALICE), to=folder / "alice")
    alice, bob = hold().do("setuid", ALICE), hold().do("setuid", BOB)
    alice.do("load", link).assert_signs_with(site.secret)
    assert "no permission" in bob.ask("load", link)
    link.chmod(0o644)
    assert f"is not for user {BOB}" in bob.ask("load", link)

    (folder / "file-link").write_bytes(link_text(site.key))
    assert "no permission to read the key file" in alice.ask("load", folder / "file-link")
    hold().do("load", folder / "file-link")


def test_a_connection_that_outlives_its_user_can_load_nothing_more(service, site):
    load = request(LOAD, wire.proof_in(site.link))
    with wire.Connection(service) as connection:
        assert connection.ask(load)[0]
        assert not connection.ask(load)[0]


@pytest.mark.root
def test_a_user_cannot_point_its_keys_path_at_another_key(service, site, make_site, hold, folder):
    own, path = make_site("Ed25519", "alice"), folder / "current.key"
    os.chown(own.key, ALICE, ALICE)
    path.symlink_to(own.key.name)
    os.lchown(path, ALICE, ALICE)
    link = service.link(path, "--user", str(ALICE))
    hold().do("load", link).assert_signs_with(own.secret)

    path.unlink()
    path.symlink_to(site.key)
    hold().do("load", link).assert_signs_with(site.secret)  # root may
    os.lchown(path, ALICE, ALICE)
    assert f"leads through one of user {ALICE}" in hold().ask("load", link)


@pytest.mark.parametrize("mode", [0o620, 0o602])
def test_an_entry_that_others_could_have_written_is_refused(service, site, hold, mode):
    (service.registry / wire.proof_in(site.link)[: wire.ID_SIZE].hex()).chmod(mode)
    assert "only the registry's owner can write" in hold().ask("load", site.link)


@pytest.mark.root
@pytest.mark.parametrize("mark", ["", "\0"], ids=["path", "abstract name"])
def test_an_impostor_is_sent_nothing(service, site, hold, mark):
    service.kill()
    service.socket.unlink()
    with socket.socket(socket.AF_UNIX) as impostor:
        impostor.bind(f"{mark}{service.socket}")
        with acting_as(BOB):
            impostor.listen(1024)
        assert f"user {BOB} listens at" in hold(**IMPATIENT).ask("load", site.link)
        with impostor.accept()[0] as connection:
            assert connection.recv(1) == b""
        if mark:
            service.start()
            assert "no program in a chroot can connect" in service.log.read_text()
            hold().do("load", site.link)


@pytest.mark.root
def test_a_strangers_service_gets_no_passphrase_and_no_machine_wide_use(
    privcall, make_site, folder
):
    home, site = folder / "bob", make_site()
    home.mkdir()
    (home / "key").write_bytes(site.encoded(passphrase=b"horse"))
    (home / "words").write_text("horse\n")
    os.chown(home, BOB, BOB)
    with KeyService(privcall, home, as_user(BOB)) as service:
        link = service.link(home / "key", "--user=0", "--passphrase-file", home / "words")
        load = [privcall, "run", "openssl", "pkey", "-noout", "-passin", "pass:horse", "-in", link]
        run([*as_user(BOB), *load])
        assert "only root's key service" in run(load, check=False).stderr
        (folder / "machine.cnf").write_text(MACHINE_WIDE.format(privcall.parents[1]))
        env = {"OPENSSL_CONF": str(folder / "machine.cnf")}
        run([*as_user(BOB), *load[2:]], env=env)
        assert "another user's key service" in run(load[2:], check=False, env=env).stderr


@pytest.fixture
def mock(hold, folder):
    """A socket of the test's own, and a program that is loading a link to it."""
    (folder / "link").write_bytes(wire.link_text(folder / "socket", os.geteuid(), bytes(48)))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen()
        holder = hold()
        holder.tell("load", folder / "link")
        yield listener, holder.process.stdout


@pytest.mark.parametrize(
    "reply",
    [struct.pack("=II", 0, 1 << 30), wire.reply(b"abc"), wire.reply(8000 * b"\xff")],
    ids=["outsize", "short", "bad report"],
)
def test_a_bad_reply_is_an_error(mock, reply):
    listener, answers = mock
    with listener.accept()[0] as connection:
        connection.sendall(wire.reply(wire.GREETING))
        assert len(connection.recv(4096)) == len(request(LOAD, bytes(48)))
        connection.sendall(reply)
        assert "Protocol error" in answers.readline()


@pytest.mark.parametrize("banner", [b"220 ready\r\n", wire.reply(b"another service")])
def test_a_link_makes_its_program_write_to_no_other_kind_of_socket(mock, banner):
    listener, answers = mock
    with listener.accept()[0] as connection:
        connection.sendall(banner)
        assert "Protocol error" in answers.readline() and connection.recv(1) == b""


def test_a_link_makes_its_program_write_to_no_file_that_another_socket_sends(mock, folder):
    listener, answers = mock
    (folder / "file").write_bytes(bytes(4096))
    with listener.accept()[0] as connection, (folder / "file").open("r+b") as file:
        socket.send_fds(connection, [b"some other protocol"], [file.fileno()])
        assert "Protocol error" in answers.readline() and not any(file.read())


def test_a_request_beyond_a_limit_is_sent_again(mock):
    listener, answers = mock
    for reason in (wire.BUSY, wire.BUSY, 1):
        with listener.accept()[0] as connection:
            connection.sendall(wire.reply(f"reason {reason}".encode(), reason))
    assert answers.readline().endswith(": reason 1\n")


def test_a_malformed_or_outsize_request_ends_only_its_connection(service, site):
    capability, proof = wire.capability_of(service, site.link), wire.proof_in(site.link)
    size, most = len(capability), 16 << 20
    for bad in [
        b"GET / HTTP/1.0\r\n\r\n",
        request(USE, capability, version=wire.VERSION + 1),
        request(4, capability),
        request(USE, capability, action=5),
        request(USE, capability, sizes=(1 << 16, 0, 0)),
        request(USE, capability, sizes=(size, most + 1, 0)),
        request(USE, capability, sizes=(size, most, 1)),
        request(USE, capability, sizes=(size, 1, 2**32 - 1)),
        request(USE, bytes(size), sizes=(size, most, 0)),
        request(USE, capability) + b"more",
        request(LOAD, proof[:-1]),
        request(wire.LOAD_SECRET, proof, b"more"),
        request(wire.LOAD_WITH_PASSPHRASE, proof, bytes(1025)),
    ]:
        with wire.Connection(service) as connection:
            is_answered, cause = connection.ask(bad)
            assert not is_answered and b"in time" not in cause and connection.is_closed()
    assert wire.ask(service, request(USE, capability))[0]


@pytest.mark.root
@pytest.mark.parametrize("users", [[BOB], [*range(BOB, BOB + 5)]], ids=["one", "five"])
def test_users_who_take_all_they_can_leave_the_others_served(
    privcall, make_site, hold, folder, users
):
    site = make_site("Ed25519")
    with (
        KeyService(privcall, folder, ["prlimit", "--nofile=256"]) as service,
        contextlib.ExitStack() as stack,
    ):
        link = service.link(site.key, "--user", str(ALICE))
        capability = wire.capability_of(service, link)
        never_finished = request(USE, capability, sizes=(len(capability), 1 << 20, 0))
        for data, user in itertools.product([b"", never_finished], 50 * users):
            with acting_as(user):
                connection = stack.enter_context(wire.Connection(service))
            with contextlib.suppress(BrokenPipeError):
                connection.sendall(data)
        hold(PRIVCALL_TIMEOUT_MS="30000").do("setuid", ALICE).do("load", link).assert_signs_with(
            site.secret
        )
        assert len(os.listdir(f"/proc/{service.process.pid}/fd")) < 32 * len(users) + 32


def test_many_threads_each_get_their_own_answer(service, site):
    capability, answers = wire.capability_of(service, site.link), {}

    def sign_some(number):
        with wire.Connection(service) as connection:
            for message in (f"{number} {count}".encode() for count in range(20)):
                answers[message] = connection.ask(request(USE, capability, message))

    threads = [threading.Thread(target=sign_some, args=[number]) for number in range(50)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert answers == {message: (True, site.secret.sign(message)) for message in answers}
    assert service.key("list").stdout.splitlines()[1].split()[3] == str(len(answers)) == "1000"


def test_a_connections_thread_follows_its_client_but_only_to_the_services_cpus(service, site):
    capability, allowed = wire.capability_of(service, site.link), os.sched_getaffinity(0)
    first, last, pid = min(allowed), max(allowed), service.process.pid

    def cpus_after(cpu):
        time.sleep(0.01)  # for which a thread stays where it is
        assert connection.ask(request(USE, capability, cpu=cpu))[0]
        return os.sched_getaffinity(int(thread))

    wait_for(lambda: len(os.listdir(f"/proc/{pid}/task")) == 1, "the first connection to end")
    with wire.Connection(service) as connection:
        (thread,) = set(os.listdir(f"/proc/{pid}/task")) - {str(pid)}
        assert [cpus_after(cpu) for cpu in (last, 1 << 30, -7)] == [{last}, allowed, allowed]
        os.sched_setaffinity(pid, {first})
        assert cpus_after(last) == {first}


def test_a_request_whose_input_never_comes_loses_its_turn(service, site):
    capability = wire.capability_of(service, site.link)
    unfinished = request(USE, capability, sizes=(len(capability), 1, 0))
    assert wire.ask(service, unfinished) == (False, b"its input did not arrive in time")


@pytest.mark.root
def test_one_users_refusals_neither_fill_the_log_nor_hide_anothers(service):
    for user in [*[BOB] * 300, ALICE]:
        with acting_as(user):
            assert not wire.ask(service, request(LOAD, bytes(48)))[0]
    log = service.log.read_text()
    assert 0 < log.count(f"user {BOB}:") < 300 and f"user {ALICE}:" in log


def test_with_its_streams_closed_the_service_logs_into_no_secret(privcall, make_site, hold, folder):
    site, service = make_site("Ed25519"), KeyService(privcall, folder)
    link = service.link(site.key)
    command = [privcall, "serve", "--registry", service.registry]
    with subprocess.Popen(["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *command]) as silent:
        try:
            holder = hold().do("load", link)
        finally:
            silent.kill()
    with service:
        holder.assert_signs_with(site.secret)


def test_a_second_service_on_one_registry_does_not_start(privcall, service, site, hold):
    outcome = run([privcall, "serve", "--registry", service.registry], check=False)
    assert outcome.returncode == 1 and "another key service has this registry" in outcome.stderr
    hold().do("load", site.link)


def test_a_registry_that_others_can_write_to_is_refused(privcall, folder):
    folder.chmod(0o775)
    outcome = run([privcall, "serve", "--registry", folder], check=False)
    assert outcome.returncode == 1 and "others can write to the registry" in outcome.stderr


def test_the_service_takes_a_socket_that_is_passed_to_it(privcall, make_site, hold, folder):
    site, service = make_site("Ed25519"), KeyService(privcall, folder)
    link = service.link(site.key)
    activate = [shutil.which("systemd-socket-activate"), "-l", service.socket]
    service.prefix, holder = activate, hold()
    holder.tell("load", link)
    with service:
        assert holder.process.stdout.readline() == "ok \n"
        assert f"@{service.socket}" not in Path("/proc/net/unix").read_text()
