"""Real servers that are protected, and each way in which one only seems to be."""

import os
import shutil

import pytest

from keys.servers.clients import HOST
from keys.servers.processes import wait_for
from keys.servers.recipes import USER, Apache, Haproxy, Nginx, Postgres, Python, Redis
from support.programs import run
from tools.status.checking import (
    Mock,
    Node,
    has,
    key_of,
    keys_in,
    kinds,
    ports,
    status,
    status_of,
)

pytestmark = [pytest.mark.slow, pytest.mark.tracer]

LONG = pytest.mark.long
IN_CI = {Nginx: "RSA", Haproxy: "P-256", Apache: "Ed25519", Postgres: "RSA", Node: "P-256"}
each_server = pytest.mark.parametrize(
    ("recipe", "kind"),
    [
        pytest.param(recipe, *each.values, marks=each.marks or ([] if recipe is Nginx else LONG))
        for recipe in [*IN_CI, Redis, Python]
        for each in kinds(IN_CI.get(recipe))
    ],
)
# The others keep nothing over a reload, or have none.
each_that_reloads = pytest.mark.parametrize(
    "recipe",
    [Nginx, *(pytest.param(each, marks=pytest.mark.thorough) for each in (Apache, Postgres))],
)


@each_server
def test_a_server_with_a_link_passes(make_site, recipe, kind):
    site = make_site(kind)
    with recipe(site) as server:
        report = status_of(server)
    assert report["result"] == "protected" and report["keys_in_memory"] == []
    assert keys_in(report["links"]) == keys_in(report["ports"]) == {key_of(site)}
    (link,) = report["links"]
    assert link["file"] == str(site.key) and link["presented"] and link["uses"] > 0


@each_server
def test_a_plain_key_is_found_though_its_file_was_replaced_or_deleted(make_site, recipe, kind):
    site = make_site(kind)
    server = recipe(site, key=site.key)
    server.launcher = server.launcher[:-3]  # with no trace of privcall
    with server:
        site.rotate()
        if kind != "RSA":
            site.key.unlink()
        report = status_of(server)
    assert has(report, "unprotected", "in its memory") and report["links"] == []
    assert keys_in(report["keys_in_memory"]) == {key_of(site)}


@LONG
@pytest.mark.root
def test_haproxy_passes_in_its_chroot_with_a_service_link(make_site, service):
    site = make_site("RSA")
    site.link = service.link(site.key)
    with Haproxy(site) as server:
        assert status_of(server)["result"] == "protected" and server.is_in_its_chroot()


@each_that_reloads
@pytest.mark.parametrize("is_same_key", [True, False], ids=["the same key", "another key"])
@pytest.mark.parametrize("kind", kinds("Ed25519"))
def test_a_server_only_reloaded_from_a_plain_key_fails(make_site, recipe, kind, is_same_key):
    site = make_site(kind)
    link, named = site.link.read_bytes(), site.key.with_name("named.pem")
    shutil.copy(site.key, named)
    with recipe(site, key=named) as server:
        if not is_same_key:
            site.rotate()
        named.write_bytes(link)
        server.reload()
        report = status_of(server)
    assert report["result"] == "unprotected" and "reload leaves" in report["next_step"]


def test_a_service_link_under_a_keys_label_is_not_taken_for_a_plain_key(make_site, service):
    site = make_site()
    site.link = service.link(site.key)
    site.link.write_text(site.link.read_text().replace("PRIVCALL KEY LINK", "EC PRIVATE KEY"))
    with Nginx(site) as server:
        assert status_of(server)["result"] == "protected"


def test_a_reload_from_one_link_to_another_passes(make_site):
    site = make_site()
    with Nginx(site) as server:
        site.rotate()
        server.reload()
        report = status_of(server)
    assert report["result"] == "protected" and len(report["links"]) == 1


@each_that_reloads
@pytest.mark.parametrize("is_key_first", [True, False], ids=["key first", "key last"])
@pytest.mark.parametrize("kind", kinds("P-256"))
def test_a_key_that_came_in_with_the_certificate_fails(make_site, recipe, kind, is_key_first):
    site = make_site(kind)
    both, parts = site.key.with_name("both.pem"), [site.certificate, site.key]
    both.write_bytes(b"".join(each.read_bytes() for each in parts[:: -1 if is_key_first else 1]))
    with recipe(site, certificate=both) as server:
        report = status_of(server)
    assert report["result"] == "unprotected" and "certificate" in report["next_step"]


@pytest.mark.parametrize("name", ["site.bundle", "my site.pem"])
def test_such_a_file_fails_whatever_its_name_and_whatever_else_it_holds(make_site, name):
    site = make_site()
    both = site.key.with_name(name)
    both.write_bytes(site.certificate.read_bytes() + b"# UNENCRYPTED\n" + site.key.read_bytes())
    with Nginx(site, certificate=f'"{both}"') as server:
        assert has(status_of(server), "unprotected", f"names {both}")


@LONG
def test_such_a_file_is_not_lost_among_many_names(make_site):
    site = make_site()
    both = site.key.with_name("both.pem")
    both.write_bytes(site.certificate.read_bytes() + site.key.read_bytes())
    # The shell is searched before the server that it starts, and has only these names.
    names = {part: " ".join(f"{part}{number}.key" for number in range(6000)) for part in "ab"}
    server = Nginx(site, certificate=both, env=names)
    server.launcher = ["sh", "-c", '"$@"; exit', "sh", *server.launcher]
    server.launch_options = ("-g", "daemon off;")
    with server:
        assert has(status(site.privcall, server.master().parent), "unprotected", f"names {both}")


def test_a_linked_file_with_both_passes_only_if_the_certificate_comes_from_another(make_site):
    site = make_site()
    site.key.write_bytes(site.key.read_bytes() + site.certificate.read_bytes())
    with Nginx(site, certificate=site.key) as server:
        report = status_of(server)
    assert report["result"] != "protected" and "certificate" in report["next_step"]
    with Nginx(site) as server:
        assert status_of(server)["result"] == "protected"


def with_second_site(site, other, key):
    server = Nginx(site)
    server.extra = f"server {{ listen {HOST}:{server.port} ssl default_server; server_name d; "
    server.extra += f"ssl_certificate {site.certificate}; ssl_certificate_key {site.link}; }}"
    server.extra += server.block(other, key)
    return server


@pytest.mark.parametrize("kind", kinds("Ed25519"))
def test_one_plain_site_fails_a_server_whose_default_site_is_linked(make_site, kind):
    site, other = make_site(kind), make_site(kind, "other")
    with with_second_site(site, other, other.key) as server:
        report = status_of(server)
    assert has(report, "unprotected", "key of other.test in its memory")
    assert keys_in(report["keys_in_memory"]) == {key_of(other)}
    assert [row["linked"] for row in report["ports"]] == [True, False]


@pytest.mark.parametrize("kind", kinds("RSA"))
def test_a_server_that_loaded_a_link_but_serves_no_tls_fails(make_site, kind):
    server = Nginx(make_site(kind))
    server.blocks = lambda: Nginx.blocks(server).replace(" ssl;", ";")
    with server:
        report = status_of(server)
    assert has(report, "unprotected", "no port of it answers in TLS") and len(report["links"]) == 1


def test_a_link_that_is_loaded_does_not_vouch_for_another_program_with_its_key(make_site):
    site = make_site()
    with Python(site, key=site.key) as behind, Mock(site, f"relay-{behind.port}") as server:
        assert has(status_of(server), "unknown", "did not use the server's link")


def test_nor_does_it_when_that_program_answers_only_to_its_name(make_site):
    site = make_site()
    behind = Nginx(site, key=site.key)
    behind.extra = f"server {{ listen {HOST}:{behind.port} ssl; ssl_reject_handshake on; }}"
    with behind, Mock(site, f"relay-{behind.port}") as server:
        assert has(status_of(server), "unknown", "did not use the server's link")


@LONG
@pytest.mark.root
def test_the_host_key_that_sshd_encrypts_in_its_memory_fails_a_linked_server_beside_it(make_site):
    site = make_site()
    server, host_key = Nginx(site), site.key.with_name("host")
    run(["ssh-keygen", "-N", "", "-t", "ed25519", "-f", host_key])
    # As in a container that runs both. sshd takes the same port of another loopback address.
    sshd = f"/usr/sbin/sshd -De -f /dev/null -h {host_key} -o ListenAddress=127.0.0.2:{server.port}"
    script = f'mount -t tmpfs none /run; mkdir /run/sshd; "$@" & exec {sshd}'
    server.launcher = ["unshare", "--mount", "sh", "-ec", script, "sh", *server.launcher]
    server.launch_options = ("-g", "daemon off;")
    with server:
        wait_for(lambda: "Server listening" in server.log(), "sshd")
        parent = next(each for each in server.family.members() if each.name == "sshd")
        report = status(site.privcall, parent.pid)
        parent.kill()
    assert has(report, "unprotected", f"Process {parent.pid} has an unnamed Ed25519 key")
    assert sorted(ports(report)) == ["no-tls", "signed"]


def test_a_server_with_no_key_at_all_fails(make_site):
    server = Nginx(make_site())
    server.blocks = lambda: f"server {{ listen {HOST}:{server.port}; }}"
    with server:
        report = status_of(server)
    assert has(report, "unprotected", "no key through a vault") and ports(report) == ["no-tls"]


@pytest.mark.parametrize("kind", kinds("P-256"))
def test_a_dead_service_and_a_revoked_link_each_fail(make_site, service, kind):
    site, other = make_site(kind), make_site(kind, "other")
    site.link, other.link = service.link(site.key), service.link(other.key)
    server = with_second_site(site, other, other.link)
    server.env["PRIVCALL_TIMEOUT_MS"] = "3000"
    with server:
        report = status_of(server)
        assert report["result"] == "protected" and ports(report) == ["signed"] * 2
        for link in report["links"]:
            assert link["service"] == str(service.socket) and link["readable_by"] is None
            assert (service.registry / link["id"]).exists()

        service.kill()
        assert has(status_of(server), "unprotected", "cannot be reached")
        service.start()
        assert status_of(server)["result"] == "protected"

        service.key("revoke", other.link)
        report = status_of(server)
        assert has(report, "unprotected", "other.test does not work")
        assert "revoked" in report["cause"]
        assert ports(report) == ["signed", "broken"]


def test_a_key_that_was_lost_with_its_vaults_fails(make_site):
    site = make_site()
    with Python(site) as server:
        for helper in server.family.helpers():
            helper.stall()
        site.key.unlink()
        for helper in server.family.helpers():
            helper.kill()
        report = status_of(server)
    assert has(report, "unprotected", "does not work") and ports(report) == ["broken"]


@pytest.mark.root
def test_it_says_when_the_servers_user_can_read_the_key_file(make_site, privcall):
    site = make_site()
    with Nginx(site) as server:
        assert status_of(server)["links"][0]["readable_by"] is None
        shutil.chown(site.key, group=USER)
        site.key.chmod(0o640)
        assert status_of(server)["links"][0]["readable_by"] == USER
        text = run([privcall, "status", str(server.master_pid)]).stdout
    assert f"The server's user, {USER}, can read that file" in text and "--service" in text


def test_a_worker_or_a_vault_is_not_taken_for_the_server(make_site, privcall):
    with Nginx(make_site()) as server:
        report = status(privcall, server.workers()[0].pid)
        assert has(report, "unknown", "only a worker")
        assert f"privcall status {server.master_pid}" in report["next_step"]
        assert has(status(privcall, server.family.helpers()[0].pid), "unknown", "is a vault")


@LONG
def test_nor_is_a_worker_that_has_closed_its_masters_ports(make_site, privcall):
    with Postgres(make_site()) as server:
        worker = wait_for(
            lambda: [each for each in server.workers() if "writer" in each.read("cmdline")],
            "a worker",
        )[0]
        assert has(status(privcall, worker.pid), "unknown", "only a worker")


@LONG
def test_ephemeral_keys_and_authorities_raise_no_alarm(make_site):
    site, authorities = make_site(), "/etc/ssl/certs/ca-certificates.crt"
    server = Nginx(site)
    server.extra = f"ssl_ecdh_curve prime256v1; ssl_trusted_certificate {authorities};"
    assert os.path.exists(authorities)
    with server, server.open(), server.open():
        assert status_of(server)["result"] == "protected"
