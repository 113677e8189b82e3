"""nginx on loopback, with its key in a file, a vault, the key service or SoftHSM."""

import contextlib
import http.client
import os
import socket
import ssl
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rig import Cores, Rig, confined, require_vault, run, serving

SOFTHSM = "/usr/lib/softhsm/libsofthsm2.so"
P11_KIT_CLIENT = f"/usr/lib/{os.uname().machine}-linux-gnu/pkcs11/p11-kit-client.so"
PIN = "1234"

ENGINE_CONF = f"""
openssl_conf = start
[start]
engines = engines
[engines]
pkcs11 = pkcs11
[pkcs11]
MODULE_PATH = {P11_KIT_CLIENT}
init = 1
"""

NGINX_CONF = """
daemon off;
{user}
worker_processes {workers};
pid nginx.pid;
error_log stderr;
env P11_KIT_SERVER_ADDRESS;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    keepalive_requests 1000000000;
    server {{
        listen 127.0.0.1:{port} ssl reuseport;
        ssl_certificate certificate;
        ssl_certificate_key "{key}";
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_ecdh_curve X25519:P-256;
        ssl_prefer_server_ciphers on;
        ssl_ciphers ECDHE+AES128;
        ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
        ssl_session_cache off;
        ssl_session_tickets off;
        ssl_conf_command NumTickets {tickets};
        root ../files;
        location = /nothing {{ return 204; }}
        location = /worker {{ return 200 $pid; }}
    }}
}}
"""


@dataclass(frozen=True)
class Server:
    port: int
    certificate: Path

    def worker(self) -> int:
        """Asks who answers, with a real client that checks the certificate and the signature."""
        context = ssl.create_default_context(cafile=self.certificate)
        context.check_hostname = False
        client = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=20, context=context)
        with contextlib.closing(client):
            client.request("GET", "/worker")
            return int(client.getresponse().read())

    def takes_cbc(self) -> bool:
        """The settings allow it, so only a server that protects its session keys refuses it."""
        context = ssl.create_default_context(cafile=self.certificate)
        context.check_hostname = False
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers("ECDHE+AES128+SHA256")
        address = ("127.0.0.1", self.port)
        with contextlib.suppress(ssl.SSLError):
            context.wrap_socket(socket.create_connection(address, timeout=20)).close()
            return True
        return False

    def listens(self) -> bool:
        """Makes no handshake, so that no worker has used its key afterwards."""
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def softhsm(key_file: Path, home: Path, cores: Cores) -> Iterator[dict[str, str]]:
    """Gives the environment in which OpenSSL's pkcs11 engine finds the key."""
    (home / "tokens").mkdir()
    (home / "softhsm2.conf").write_text(f"directories.tokendir = {home}/tokens\n")
    env = {"SOFTHSM2_CONF": f"{home}/softhsm2.conf"}
    tool = ["softhsm2-util", "--label", "bench", "--pin", PIN]
    run([*tool, "--init-token", "--free", "--so-pin", PIN], env)
    run([*tool, "--import", key_file, "--token", "bench", "--id", "01"], env)
    (home / "openssl.cnf").write_text(ENGINE_CONF)
    address = home / "socket"
    server = ["p11-kit", "server", "--foreground", "--provider", SOFTHSM]
    command = confined(cores, [*server, "--name", address, "pkcs11:token=bench"])
    with serving(command, env, address.exists, home / "p11-kit.log"):
        yield {
            "OPENSSL_CONF": f"{home}/openssl.cnf",
            "P11_KIT_SERVER_ADDRESS": f"unix:path={address}",
        }


@contextlib.contextmanager
def key_service(rig: Rig, key_file: Path, home: Path, cores: Cores) -> Iterator[None]:
    """Writes the link to home/key."""
    privcall, registry = rig.build / "bin/privcall", ["--registry", str(home / "registry")]
    run([privcall, "key", "link", key_file, "-o", home / "key", "--service", *registry])
    command = confined(cores, [privcall, "serve", *registry])
    with serving(command, {}, (home / "registry/socket").exists, home / "service.log"):
        yield


@contextlib.contextmanager
def nginx(
    rig: Rig, key: str, subject: str, cores: Cores, *, workers: int, tickets: int
) -> Iterator[Server]:
    """`subject` is plain, linked, service, softhsm, or the back end of a vault for session keys.

    Whatever holds a key gets the same cores.
    """
    home = Path(tempfile.mkdtemp(dir=rig.folder))
    server = Server(free_port(), rig.file(key, "certificate"))
    (home / "certificate").symlink_to(server.certificate)
    env: dict[str, str] = {}
    key_name = "key"
    with contextlib.ExitStack() as stack:
        if subject == "softhsm":
            env = stack.enter_context(softhsm(rig.file(key, "plain"), home, cores))
            key_name = f"engine:pkcs11:pkcs11:token=bench;object=bench;pin-value={PIN}"
        elif subject == "service":
            stack.enter_context(key_service(rig, rig.file(key, "plain"), home, cores))
        else:
            kind = "linked" if subject == "linked" else "plain"
            (home / key_name).symlink_to(rig.file(key, kind))
        # The folder is private, so workers must stay its owner.
        user = "user root;" if os.geteuid() == 0 else ""
        settings = NGINX_CONF.format(
            user=user, workers=workers, port=server.port, key=key_name, tickets=tickets
        )
        (home / "nginx.conf").write_text(settings)
        command = [*rig.launcher(subject), "nginx", "-e", "stderr", "-p", home, "-c", "nginx.conf"]
        stack.enter_context(serving(confined(cores, command), env, server.listens, home / "log"))
        if subject in ("linked", "process"):
            require_vault("nginx")
        yield server
