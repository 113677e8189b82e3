"""How `privcall status` gets a handshake, and what it never connects to."""

import select
import socket

import pytest

from keys.servers.clients import HOST
from keys.servers.recipes import Nginx, Redis
from tools.status.checking import Mock, has, key_of, keys_in, ports, status_of

pytestmark = [pytest.mark.slow, pytest.mark.tracer]

OWN_NETWORK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.mark.parametrize("manner", ["smtp-late", "imap", "pop3"])
def test_it_starts_tls_in_each_mail_protocol(make_site, manner):
    with Mock(make_site(), manner) as server:
        report = status_of(server)
    assert report["result"] == "protected" and ports(report) == ["signed"]


def test_a_mail_server_whose_tls_is_not_available_fails(make_site):
    with Mock(make_site(), "smtp-off") as server:
        assert has(status_of(server), "unprotected", "TLS is off")


def test_a_process_that_lives_only_for_a_connection_is_searched(make_site):
    site = make_site()
    with Mock(site, "tls-forking") as server:
        assert status_of(server)["result"] == "protected"
    with Mock(site, "tls-forking", key=site.key) as server:
        report = status_of(server)
    assert keys_in(report["keys_in_memory"]) == {key_of(site)}
    assert server.master_pid not in report["keys_in_memory"][0]["pids"]


@pytest.mark.parametrize("setting", ["proxy_protocol", "strict", "client", "TLSv1.2"])
def test_a_server_that_is_particular_about_its_clients_passes(make_site, setting):
    site = make_site()
    server = Nginx(site)
    listen = f"listen {HOST}:{server.port} ssl"
    more = f"ssl_verify_client on; ssl_client_certificate {site.certificate};"
    if setting == "proxy_protocol":
        server.blocks = lambda: Nginx.blocks(server).replace(listen, f"{listen} proxy_protocol")
    elif setting == "strict":
        server.extra = f"server {{ {listen} default_server; ssl_reject_handshake on; }}"
    else:
        more += "ssl_protocols TLSv1.2;" if setting == "TLSv1.2" else ""
        server.blocks = lambda: Nginx.blocks(server).replace("return", f"{more} return")
    with server:
        report = status_of(server)
    assert report["result"] == "protected"
    assert ports(report) == ["refused"] * (setting == "strict") + ["signed"]


@pytest.mark.thorough
def test_redis_passes_though_it_hangs_up_on_a_client_with_no_certificate(make_site):
    server = Redis(make_site())
    server.extra = "tls-protocols TLSv1.2"
    with server:
        assert status_of(server)["result"] == "protected"


def test_a_port_that_waits_for_a_line_has_no_tls(make_site):
    with Mock(make_site(), "mute") as server:
        assert ports(status_of(server)) == ["no-tls"]


@pytest.mark.thorough
def test_a_server_that_takes_one_client_at_a_time_passes_on_two_ports(make_site):
    with Mock(make_site(), "tls-twice") as server:
        assert ports(status_of(server)) == ["signed"] * 2


def test_a_server_that_never_finishes_its_greeting_gets_no_verdict(make_site):
    with Mock(make_site(), "endless") as server:
        report = status_of(server, "--time-limit=1")
    assert report["result"] == "unknown" and ports(report) == ["silent"]


def test_it_does_not_connect_where_another_program_may_answer(make_site):
    server = Mock(make_site(), "tls-sharing")
    with server, socket.create_server((HOST, server.port), reuse_port=True) as rival:
        report = status_of(server)
        assert select.select([rival], [], [], 0)[0] == []
    assert report["result"] == "unknown" and "another program listens" in report["next_step"]


@pytest.mark.root
@pytest.mark.parametrize(("manner", "port"), [("tls", "signed"), ("tls-elsewhere", "not-tried")])
def test_it_connects_only_to_addresses_of_the_servers_own_network(make_site, manner, port):
    """That network has only loopback, so a wrong connection could reach nothing."""
    server = Mock(make_site(), manner)
    server.launcher = [*OWN_NETWORK, *server.launcher]
    with server:
        report = status_of(server)
    assert ports(report) == [port] and (report["result"] == "protected") == (port == "signed")
    assert port == "signed" or "does not have that address" in report["next_step"]
