"""usage: python_server.py RECIPE PORT PID_FILE. It runs the recipe again at each SIGHUP."""

import contextlib
import os
import runpy
import signal
import socket
import ssl
import sys
import threading
from pathlib import Path

recipe, port, pid_file = sys.argv[1:]


def load(*_):
    global context
    context = runpy.run_path(recipe, {"ssl": ssl})["context"]


def serve(client):
    with contextlib.suppress(OSError), context.wrap_socket(client, server_side=True) as connection:
        connection.recv(4096)
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        connection.unwrap()


load()
signal.signal(signal.SIGHUP, load)
listener = socket.create_server(("127.0.0.1", int(port)))
Path(pid_file).write_text(f"{os.getpid()}\n")
while True:
    threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()
