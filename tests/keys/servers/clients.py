"""TLS clients for 127.0.0.1. Each accepts only the certificate that it is told to expect."""

import socket
import ssl
import threading

from keys.servers.processes import PATIENCE, wait_for
from support.programs import run

HOST = "127.0.0.1"
MAX_HANDSHAKES = 50_000


def connect(port):
    return socket.create_connection((HOST, port), timeout=PATIENCE)


def trusting(*certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata="".join(path.read_text() for path in certificates))
    return context


def gnutls(port, site, version="1.3", priority="", options=()):
    """A handshake that no part of OpenSSL checks. Gives GnuTLS's description of it."""
    priority = f"NORMAL:-VERS-ALL:+VERS-TLS{version}{priority}"
    names = [f"--sni-hostname={site.name}", f"--verify-hostname={site.name}"]
    command = ["gnutls-cli", f"--priority={priority}", f"--x509cafile={site.certificate}", *names]
    output = run([*command, *options, f"--port={port}", HOST]).stdout
    assert "- Handshake was completed" in output and f"(TLS{version}-X.509)" in output, output
    return output


def hang_up_midway(port, site, stage):
    """Leaves in the middle of the hello, straight after it, or once the server has answered."""
    hello = ssl.MemoryBIO()
    client = trusting(site.certificate).wrap_bio(ssl.MemoryBIO(), hello, server_hostname=site.name)
    try:
        client.do_handshake()
    except ssl.SSLWantReadError:
        message = hello.read()
    with connect(port) as connection:
        connection.sendall(message[: len(message) // 2] if stage == 0 else message)
        if stage == 2:
            assert connection.recv(1) == b"\x16"


class Traffic:
    """Clients that repeat `action` for as long as the block lasts, and note each failure."""

    def __init__(self, action, clients=3):
        self.action, self.successes, self.failures = action, [], []
        self.is_over = threading.Event()
        self.threads = [threading.Thread(target=self.repeat) for _ in range(clients)]

    def repeat(self):
        while not self.is_over.is_set() and self.count() < MAX_HANDSHAKES:
            try:
                self.successes.append(self.action())
            except (OSError, AssertionError) as error:
                self.failures.append(error)

    def count(self):
        return len(self.successes) + len(self.failures)

    def let_pass(self, count=10):
        goal = self.count() + count
        wait_for(lambda: self.count() >= goal, f"{count} more handshakes")

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.is_over.set()
        for thread in self.threads:
            thread.join()
