"""A service link does what its key does, whatever becomes of the program or the service."""

import os
import signal
from pathlib import Path

import pytest

from keys.servers.audit import audit
from keys.servers.clients import Traffic, trusting
from keys.servers.processes import Family, Process, processes_since, wait_for
from keys.servers.recipes import Nginx
from support.key_service import KeyService
from support.programs import run
from support.stack import PROVIDER_BOUND

pytestmark = pytest.mark.slow

CLIENTS = 3
NOBODY = 65534


@pytest.mark.parametrize("kind", ["RSA-2048", "P-256", "ED25519"])
def test_a_link_signs_as_its_key(keys, service, kind):
    me = keys.identity(kind)
    link, message, signature = service.link(me.key), keys.folder / "message", keys.folder / "sig"
    message.write_bytes(os.urandom(15 << 20))
    options = ["pkeyutl", "-rawin", "-in", message, "-inkey"]
    keys.openssl(*options, link, "-sign", "-out", signature)
    run(["openssl", *options, me.public, "-pubin", "-verify", "-sigfile", signature])
    assert keys.openssl("pkey", "-in", link, "-pubout").stdout == me.public.read_text()


def test_a_link_decrypts_with_a_label_and_derives(keys, service):
    me, sealed = keys.identity("RSA-2048"), keys.folder / "sealed"
    oaep = ["-pkeyopt", "rsa_padding_mode:oaep", "-pkeyopt", "rsa_oaep_label:0102"]
    run(["openssl", "pkeyutl", "-encrypt", "-inkey", me.key, *oaep, "-out", sealed], stdin="text")
    opened = keys.openssl(
        "pkeyutl", "-decrypt", "-inkey", service.link(me.key), *oaep, "-in", sealed
    )
    assert opened.stdout == "text"

    me = keys.identity("P-256")
    derive = ["pkeyutl", "-derive", "-hexdump", "-peerkey", me.public, "-inkey"]
    assert (
        keys.openssl(*derive, service.link(me.key)).stdout == keys.openssl(*derive, me.key).stdout
    )
    assert [line.split()[3:5] for line in service.key("list").stdout.splitlines()[1:]] == 2 * [
        ["0", "1"]
    ]


def test_an_encrypted_key_needs_its_passphrase_at_each_load(keys, service, make_site, folder):
    site = make_site()
    site.key.write_bytes(site.encoded(passphrase=b"right horse"))
    (folder / "words").write_text("right horse\n")
    load = [
        "pkey",
        "-check",
        "-noout",
        "-in",
        service.link(site.key, "--passphrase-file", folder / "words"),
    ]
    keys.openssl(*load, "-passin", "pass:right horse")
    assert "wrong passphrase" in keys.openssl(*load, "-passin", "pass:wrong", check=False).stderr


def test_a_link_loads_by_the_abstract_name_alone(keys, service, site):
    service.socket.unlink()
    keys.openssl("pkey", "-check", "-noout", "-in", site.link)


def test_the_program_starts_no_vault_and_needs_little_stack(site, hold):
    holder = hold().do("load", site.link).assert_signs_with(site.secret)
    assert [each for each in processes_since(set()) if each.parent == holder.process.pid] == []
    assert "memfd" not in Path(f"/proc/{holder.process.pid}/maps").read_text()
    assert int(holder.ask("stack").split()[1]) <= PROVIDER_BOUND


def test_freeing_the_last_key_closes_the_connection(site, hold):
    holder = hold().do("load", site.link).assert_signs_with(site.secret)
    descriptors = f"/proc/{holder.process.pid}/fd"
    assert len(os.listdir(descriptors)) == 4
    holder.do("free")
    assert len(os.listdir(descriptors)) == 3


@pytest.mark.parametrize("fork", ["fork", "fork-without-handlers"])
def test_a_child_and_its_parent_both_sign(site, hold, fork):
    holder = hold().do("load", site.link).assert_signs_with(site.secret)
    parents = os.readlink(f"/proc/{holder.process.pid}/fd/3")
    child = holder.do(fork).ask("pid").split()[1]
    holder.assert_signs_with(site.secret)
    assert len(os.listdir(f"/proc/{child}/fd")) == 4
    assert os.readlink(f"/proc/{child}/fd/3") != parents
    holder.do("exit").assert_signs_with(site.secret)


def test_threads_share_a_key_and_may_be_cancelled(site, hold):
    holder = hold().do("load", site.link).do("threads", 100).assert_signs_with(site.secret)
    assert len(os.listdir(f"/proc/{holder.process.pid}/fd")) <= 3 + 64


def test_a_fork_handler_may_wait_for_a_thread_that_signs(site, hold):
    holder = hold().do("load", site.link).do("sign-at-fork").do("fork")
    holder.assert_signs_with(site.secret).do("exit").assert_signs_with(site.secret)


def test_a_descriptor_that_the_program_has_reused_is_left_alone(site, hold, folder):
    holder = hold().do("load", site.link).assert_signs_with(site.secret)
    holder.do("reuse-descriptors", folder / "log").assert_signs_with(site.secret).do("free")
    assert (folder / "log").read_bytes() == b""
    assert len(os.listdir(f"/proc/{holder.process.pid}/fd")) == 3 + 16


@pytest.mark.root
@pytest.mark.parametrize("confinement", ["chroot", "leave-network"])
def test_a_confined_worker_keeps_its_key_over_a_restart(service, site, hold, folder, confinement):
    (folder / "empty").mkdir()
    holder = hold().do("load", site.link).do("fork").do(confinement, folder / "empty")
    holder.do("setuid", NOBODY).assert_signs_with(site.secret)
    service.restart()
    holder.assert_signs_with(site.secret)


def test_a_renewal_reaches_only_new_loads_even_over_a_restart(service, site, hold):
    early, old_secret = hold().do("load", site.link), site.secret
    site.rotate()
    service.restart()
    early.assert_signs_with(old_secret)
    hold().do("load", site.link).assert_signs_with(site.secret)


def test_a_request_waits_for_a_service_that_comes_back(service, site, hold):
    holder = hold().do("load", site.link)
    service.kill()
    holder.tell("sign", "text")
    service.start()
    assert holder.process.stdout.readline() == f"ok {site.secret.sign(b'text').hex()}\n"


def test_a_dead_or_stalled_service_gives_an_error_and_no_hang(service, site, hold):
    holder = hold(PRIVCALL_TIMEOUT_MS="1000")
    wait_for(lambda: holder.ask("load", site.link) == "ok", "the key")
    service.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: "timed out" in holder.ask("sign"), "a time-out")
    service.kill()
    for _ in range(1000):  # the test would time out if each of these waited
        assert f"`privcall serve`: {service.socket}: Connection refused" in holder.ask("sign")
    service.start()
    wait_for(lambda: holder.ask("sign").startswith("ok"), "a signature")


def test_a_dead_service_is_waited_for_once_even_beside_a_live_one(privcall, site, hold, folder):
    (folder / "dead").mkdir()
    dead, holder = KeyService(privcall, folder / "dead"), hold(PRIVCALL_TIMEOUT_MS="2000")
    link = dead.link(site.key, to=folder / "dead/link")
    for _ in range(500):  # the test would time out if each of these waited
        assert "cannot be reached" in holder.ask("load", link)
        wait_for(lambda: holder.ask("load", site.link) == "ok", "the live one")


def test_a_new_boot_ends_every_capability(service, site, hold):
    holder = hold().do("load", site.link)
    secrets = [service.registry / "state" / name for name in ("wrapping-key", "capability-key")]
    before = {each.read_bytes() for each in secrets}
    (service.registry / "state/boot-id").write_text(36 * "0")
    service.restart()
    assert not before & {each.read_bytes() for each in secrets}
    assert "load the key again" in holder.ask("sign")
    holder.do("load", site.link).assert_signs_with(site.secret)


def test_the_service_outlives_every_copy_of_its_vault(privcall, make_site, hold, folder):
    site, service = make_site("Ed25519"), KeyService(privcall, folder)
    link = service.link(site.key)
    family = Family([privcall, "serve", "--registry", service.registry], service.log)
    try:
        holder = hold().do("load", link).assert_signs_with(site.secret)
        site.key.unlink()
        helpers = family.helpers()
        assert len(helpers) >= 2
        for step in (Process.stall, Process.kill):
            for helper in helpers:
                step(helper)
        holder.assert_signs_with(site.secret)
    finally:
        family.kill()


def test_nginx_loses_no_handshake_when_the_service_is_killed(service, make_site):
    site = make_site("RSA")
    server = Nginx(site, key=service.link(site.key), env={"PRIVCALL_TIMEOUT_MS": "90000"})
    context = trusting(site.certificate)
    with server, Traffic(lambda: server.visit(context), CLIENTS) as traffic:
        for _ in range(5):
            traffic.let_pass(20)
            service.restart()
        traffic.let_pass(20)
    assert traffic.failures == []


@pytest.mark.tracer
def test_the_key_is_in_neither_the_server_nor_the_service(service, make_site):
    site = make_site("RSA")
    with Nginx(site, key=site.key) as control:
        assert audit(site, control.master_pid)["result"] == "found"
    with Nginx(site, key=service.link(site.key)) as server:
        server.visit()
        assert audit(site, server.master_pid)["result"] == "clean"
    assert audit(site, service.process.pid)["result"] == "clean"
