"""Stands between a test's own client and server for one connection, and can alter a record."""

import contextlib
import socket
import threading

from keys.servers.clients import HOST, connect
from keys.servers.processes import PATIENCE


class Proxy:
    def __init__(self, server_port):
        self.listener = socket.create_server((HOST, 0))
        self.listener.settimeout(PATIENCE)
        self.port = self.listener.getsockname()[1]
        # For each side: the last record that it got, and what to do to its next one.
        self.last, self.alterations = {}, {}
        threading.Thread(target=self.join, args=[server_port], daemon=True).start()

    def join(self, server_port):
        with self.listener, self.listener.accept()[0] as client, connect(server_port) as server:
            back = threading.Thread(target=self.carry, args=[server, client, "client"], daemon=True)
            back.start()
            self.carry(client, server, "server")
            back.join()

    def carry(self, source, sink, side):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError), source.makefile("rb") as incoming:
            while header := incoming.read(5):
                record = header + incoming.read(int.from_bytes(header[3:]))
                sent = self.alterations.pop(side, bytes)(record)
                self.last[side] = record
                sink.sendall(sent)
                if len(sent) < 5 + int.from_bytes(sent[3:5]):
                    break  # The rest of that record never comes.
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
