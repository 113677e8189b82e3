"""usage: echo.py CERTIFICATE KEY thread|fork, or echo.py CERTIFICATE PORT.

A server that sends back what it gets, or clients that try it with records of all sizes. Each does
its handshakes in its first thread, and then moves the connection to another thread or process.
"""

import os
import socket
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

SIZES = [*range(1, 70), 255, 256, 257, 4096, 16383, 16384, 16385, *[50_000] * 20]


def echo(connection):
    while chunk := connection.recv(1 << 16):
        connection.sendall(chunk)


def serve(certificate, key, manner):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print("port", listener.getsockname()[1], flush=True)
    while True:
        connection = context.wrap_socket(listener.accept()[0], server_side=True)
        if manner == "thread":
            threading.Thread(target=echo, args=[connection]).start()
        elif os.fork() == 0:
            echo(connection)
            os._exit(0)


def try_sizes(connection):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with connection, connection.makefile("rb") as incoming:
        for message in map(os.urandom, SIZES):
            connection.sendall(message)
            assert incoming.read(len(message)) == message
        return connection.version()


def call(certificate, port):
    connections = []
    for version in [ssl.TLSVersion.TLSv1_3, ssl.TLSVersion.TLSv1_2] * 3:
        context = ssl.create_default_context(cafile=certificate)
        context.maximum_version = version
        plain = socket.create_connection(("127.0.0.1", int(port)))
        connections.append(context.wrap_socket(plain, server_hostname="site.test"))
    with ThreadPoolExecutor(len(connections)) as threads:
        print("echoed", *threads.map(try_sizes, connections))


(serve if len(sys.argv) == 4 else call)(*sys.argv[1:])
