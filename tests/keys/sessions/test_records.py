"""A record that was altered on its way ends the connection, and none of it is delivered."""

import re

import pytest

from keys.servers.key_exchange import sized
from keys.servers.processes import wait_for
from keys.sessions.peers import (
    REQUEST,
    SERVER_HELLO,
    SIDES,
    SUITES,
    both_ways,
    cases,
    converse,
    on_each_openssl,
)
from keys.sessions.proxy import Proxy

pytestmark = pytest.mark.slow

REFUSAL = r":SSL routines:.*(?:bad record mac|unexpected eof|length|too long|record type|internal)"


def flip(at):
    return lambda record: record[:at] + bytes([record[at] ^ 1]) + record[at:][1:]


def resize(size):
    return lambda record: record[:3] + sized(2, record[5:].ljust(size, b"x")[:size])


def alterations(proxy, side):
    other = SIDES[side == "server"]
    return {
        "first byte": flip(5),
        "last byte of the text": flip(-17),
        "tag": flip(-1),
        "replayed": lambda record: proxy.last[side] + record,
        "reflected": lambda record: proxy.last[other] + record,
        "a byte short": resize(-1),
        "shorter than a tag": resize(15),
        "only a tag": resize(16),
        "only a nonce and a tag": resize(24),
        "the longest that TLS 1.3 allows": resize(2**14 + 256),
        "cut off": lambda record: record[:-1],
    }


@cases("protected", [False, True], in_ci=[True])
@on_each_openssl
@cases("side", SIDES, in_ci=["server"])
@cases("suite", SUITES, in_ci=["1.3-AES128", "1.3-CHACHA20", "1.2-AES128"])
def test_a_tampered_replayed_or_truncated_record_is_refused(tls, suite, side, protected):
    server = tls.server(*SUITES[suite], protected=protected and side == "server")
    for name in [*alterations(None, side), None]:
        proxy = Proxy(server.port)
        client = tls.client(proxy.port, protected=protected and side == "client")
        converse(client, server)
        if name is None:
            break
        sender, receiver = (client, server) if side == "server" else (server, client)
        lines, refusals = (len(re.findall(each, receiver.output())) for each in ("line ", REFUSAL))
        proxy.alterations[side] = alterations(proxy, side)[name]
        sender.say("line that is altered\n")
        wait_for(client.has_ended, f"the client to end: {name}")
        receiver.expect(REFUSAL, refusals + 1)
        assert receiver.output().count("line ") == lines, name


def test_nginx_answers_no_such_request_and_goes_on_serving(tls):
    with tls.daemon() as server:
        workers, bystander = server.workers(), tls.client(server.port).ask()
        for name in alterations(None, "server"):
            proxy = Proxy(server.port)
            client = tls.client(proxy.port).ask()
            proxy.alterations["server"] = alterations(proxy, "server")[name]
            client.say(REQUEST)
            wait_for(client.has_ended, f"the client to end: {name}")
            assert client.output().count("HTTP/1.1 ") == 1, name
        bystander.ask()
        assert server.workers() == workers


@both_ways
@pytest.mark.parametrize(
    ("group", "size"), [("X25519", 32), ("X448", 56), ("P-256", 64), ("ffdhe2048", 256)]
)
def test_a_key_share_of_small_order_or_off_the_curve_is_refused(tls, group, size, protected):
    server = tls.server("-tls1_3", protected=protected)
    proxy = Proxy(server.port)
    # The share is at the end of the hello.
    proxy.alterations["server"] = lambda hello: hello[:-size] + bytes(size)
    client = tls.client(proxy.port, "-tls1_3", "-groups", group)
    client.expect("SSL alert number")
    assert client.messages(SERVER_HELLO) == []
    converse(tls.client(server.port, "-groups", group), server)
