"""Debian's servers with file links, set as docs/servers.md says, on free ports of 127.0.0.1."""

import contextlib
import functools
import os
import re
import shutil
import signal
import socket
from pathlib import Path

from keys.servers.clients import HOST, connect, trusting
from keys.servers.processes import HELPER, PYTHON, Family, wait_for
from support.programs import SOURCE, run

IS_ROOT = os.geteuid() == 0
# Not the "nobody" that root's vaults become, so a worker may not signal its own.
USER = "www-data"
BACKEND = os.environ.get("PRIVCALL_TEST_BACKEND", "process")


def recipe(language, certificate, key):
    page = (SOURCE / "docs/servers.md").read_text()
    text = re.search(f"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1]
    text = text.replace("/etc/ssl/site.crt", str(certificate))
    return re.sub(r"/etc/ssl/site\.\w+\.pem", str(key), text)


class Server:
    """`key` is the file that the settings name: the site's link, unless a test says otherwise."""

    reload_signal = signal.SIGHUP
    stop_signal = signal.SIGTERM
    gnutls_options = ()
    has_lasting_workers = True
    extra = ""  # more settings

    def __init__(self, site, key=None, certificate=None, env=None):
        self.site, self.key = site, key or site.link
        self.certificate = certificate or site.certificate
        self.folder = site.key.parent
        self.config, self.log_file = self.folder / "server.conf", self.folder / "server.log"
        self.pid_file = self.folder / "server.pid"
        self.launcher = [site.privcall, "run", "--"]
        self.env = {"PRIVCALL_BACKEND": BACKEND, **(env or {})}
        if BACKEND == "ring":
            self.env["PRIVCALL_TIMEOUT_MS"] = "60000"  # for the emulator
        # Bound but not listening, it keeps the port from all but a server that names it.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind((HOST, 0))
        self.port = self.reservation.getsockname()[1]

    def __enter__(self):
        self.pid_file.unlink(missing_ok=True)
        self.configure()
        self.family = Family([*self.launcher, *self.command()], self.log_file, self.env)
        try:
            wait_for(lambda: self.family.has_ended() or self.is_up(), "the server to start")
            assert not self.family.has_ended(), "the server did not start"
            assert self.master()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, failure, *_):
        """A server that is told to stop must leave no process, so no vault."""
        try:
            if failure is None:
                self.master().signal(self.stop_signal)
                wait_for(self.family.has_ended, "the server and its vaults to end")
                assert not re.search("signal (6|11)|Segmentation", self.log())
        finally:
            self.close()

    def close(self):
        self.family.kill()
        self.reservation.close()
        print(self.log()[-5000:])

    def log(self):
        return self.log_file.read_text(errors="replace")

    def is_up(self):
        with contextlib.suppress(OSError), connect(self.port):
            return self.pid_file.read_text().strip() != "" and self.has_workers()
        return False

    def has_workers(self):
        return not self.has_lasting_workers or bool(self.workers())

    @functools.cached_property
    def master_pid(self):
        """Read once, since HAProxy removes the file for a moment at each reload."""
        return int(self.pid_file.read_text().split()[0])

    def master(self):
        return next(each for each in self.family.members() if each.pid == self.master_pid)

    def workers(self):
        return [each for each in self.family.members() if each.parent == self.master_pid]

    def has_vault(self):
        if BACKEND == "ring":
            return "/dev/privcall" in self.master().read("maps") and not self.family.helpers()
        return bool(self.family.helpers())

    def open(self, context=None, site=None):
        site = site or self.site
        context = context or trusting(site.certificate)
        return context.wrap_socket(connect(self.port), server_hostname=site.name)

    def visit(self, context=None, site=None):
        """A full handshake, and a request that the server answers."""
        with self.open(context, site) as connection:
            request = f"GET / HTTP/1.0\r\nHost: {connection.server_hostname}\r\n\r\n"
            connection.sendall(request.encode())
            answer = connection.recv(4096)
        assert re.match(rb"HTTP/1\.\d 200 ", answer), answer

    def serves(self):
        with contextlib.suppress(OSError):
            self.visit()
            return True
        return False

    def reload(self):
        """Returns when the old workers have gone and the new ones serve."""
        old = set(self.workers()) if self.has_lasting_workers else set()
        self.master().signal(self.reload_signal)
        wait_for(lambda: not old & set(self.workers()) and self.has_workers(), "new workers")
        wait_for(self.serves, "the new settings")

    def signing_helper(self):
        """Of a server with one worker: the vault that its handshakes keep busy."""
        self.visit()
        before = {helper: helper.nanoseconds() for helper in self.family.helpers()}
        for _ in range(5):
            self.visit()
        helper = max(before, key=lambda each: each.nanoseconds() - before[each])
        assert helper.name == HELPER and helper.nanoseconds() > before[helper]
        return helper


class Nginx(Server):
    worker_count = 1
    launch_options = ()

    def block(self, site, key, certificate=None):
        listen = f"listen {HOST}:{self.port} ssl; server_name {site.name};"
        files = recipe("nginx", certificate or site.certificate, key)
        return f"server {{ {listen} {files} return 200; }}\n"

    def blocks(self):
        return self.block(self.site, self.key, self.certificate)

    def configure(self):
        kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        self.config.write_text(f"""
            {f"user {USER};" if IS_ROOT else ""}
            worker_processes {self.worker_count};
            pid {self.pid_file};
            error_log {self.log_file} info;
            events {{}}
            http {{
                access_log off;
                {"".join(f"{kind}_temp_path {self.folder}/temp;" for kind in kinds)}
                ssl_protocols TLSv1.2 TLSv1.3;
                server_names_hash_max_size 8192;
                {self.extra}
                {self.blocks()}
            }}""")

    def command(self):
        return ["/usr/sbin/nginx", "-e", "stderr", "-c", self.config, *self.launch_options]

    def has_workers(self):
        with contextlib.suppress(OSError):
            titles = [worker.read("cmdline").strip("\0 ") for worker in self.workers()]
            return titles == ["nginx: worker process"] * self.worker_count
        return False

    @contextlib.contextmanager
    def only(self, worker):
        """Stops the other workers meanwhile, so that this one must take each connection."""
        others = set(self.workers()) - {worker}
        for other in others:
            other.stall()
        yield
        for other in others:
            other.resume()

    def settled_helpers(self):
        """Of a server with one worker, after a visit: the two standbys and the worker's own."""
        self.visit()
        # A master has its own too, if it has loaded keys itself.
        count = 3 + ("daemon off;" in self.launch_options or "reconfiguring" in self.log())

        def exactly_those():
            helpers = self.family.helpers()
            return len(helpers) == count and helpers

        return wait_for(exactly_those, f"{count} helpers")

    def check(self):
        """`nginx -t`, with no terminal."""
        self.configure()
        with self.reservation:
            return run([*self.launcher, *self.command(), "-t"], check=False, env=self.env)


class Haproxy(Server):
    """As root, its worker drops root in an empty chroot."""

    reload_signal = signal.SIGUSR2

    def configure(self):
        both, jail = self.folder / "site.both.pem", self.folder / "jail"
        parts = dict.fromkeys([self.certificate, self.key])
        both.write_bytes(b"".join(part.read_bytes() for part in parts))
        jail.mkdir(exist_ok=True)
        bind = recipe("haproxy", self.certificate, both).replace(":443", f"{HOST}:{self.port}")
        self.config.write_text(f"""
            global
                maxconn 100
                nbthread 4
                {f"chroot {jail}" if IS_ROOT else ""}
                {f"user {USER}" if IS_ROOT else ""}
            frontend site
                mode http
                timeout client 90s
                {bind}
                http-request return status 200\n""")

    def command(self):
        return ["/usr/sbin/haproxy", "-W", "-f", self.config, "-p", self.pid_file]

    def is_in_its_chroot(self):
        (worker,) = self.workers()
        top = Path(f"/proc/{worker.pid}/root")
        return worker.status("Uid") != 0 and top.readlink() == self.folder / "jail"

    def loads(self):
        return self.log().count("Loading success")

    def is_up(self):
        return self.loads() > 0 and super().is_up()

    def reload(self):
        """The master ignores the signal until it has said that it is ready."""
        loads = self.loads()
        self.configure()
        wait_for(lambda: self.catches(self.reload_signal), "the master to take signals")
        super().reload()
        wait_for(lambda: self.loads() > loads, "the master to be ready")

    def catches(self, number):
        mask = re.search(r"SigCgt:\s*(\w+)", self.master().read("status"))[1]
        return int(mask, 16) >> (number - 1) & 1


class Apache(Server):
    reload_signal = signal.SIGUSR1
    module = "event"

    def configure(self):
        modules = [f"mpm_{self.module}", "authz_core", "dir", "ssl"]
        folder = "/usr/lib/apache2/modules"
        lines = [f"LoadModule {name}_module {folder}/mod_{name}.so" for name in modules]
        lines += [f"User {USER}", f"Group {USER}"] if IS_ROOT else []
        if self.module == "event":
            lines += ["ServerLimit 2", "ThreadsPerChild 8", "MaxRequestWorkers 8"]
        (self.folder / "pages").mkdir(exist_ok=True)
        (self.folder / "pages/index.html").touch()
        self.config.write_text(
            "\n".join(lines)
            + f"""
            StartServers 1
            ServerName {self.site.name}
            Listen {HOST}:{self.port}
            PidFile {self.pid_file}
            ErrorLog {self.log_file}
            DocumentRoot {self.folder}/pages
            {self.extra}
            {recipe("apache", self.certificate, self.key)}"""
        )

    def command(self):
        return ["/usr/sbin/apache2", "-d", self.folder, "-f", self.config, "-k", "start"]


class ApachePrefork(Apache):
    module = "prefork"


class Postgres(Server):
    """It refuses to run as root, and forks for each connection."""

    stop_signal = signal.SIGINT
    has_lasting_workers = False
    gnutls_options = ("--starttls-proto=postgres",)

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin/postgres")).parent
        self.data = self.folder / "data"
        self.pid_file = self.data / "postmaster.pid"
        self.as_owner = []
        if IS_ROOT:
            self.as_owner = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
        self.launcher = [*self.as_owner, *self.launcher]

    def empty_cluster(self):
        """Made once for all tests, beside their folders."""
        folder = self.folder.with_name("empty-cluster")
        if not folder.exists():
            folder.mkdir()
            if IS_ROOT:
                shutil.chown(folder, USER)
            options = ["--no-sync", "--no-locale", "--auth=reject", "--username=tester"]
            run([*self.as_owner, self.programs / "initdb", *options, folder], cwd=self.folder)
        return folder

    def configure(self):
        run(["cp", "-a", self.empty_cluster(), self.data])
        for path in [self.site.key, self.key] if IS_ROOT else []:
            shutil.chown(path, USER)
        # Any local user can reach the port, so the superuser must show the site's own certificate.
        self.client_key = self.folder / "client.key"
        self.client_key.touch(0o600)
        self.client_key.write_bytes(self.site.encoded())
        self.client_certificate = Path(shutil.copy(self.site.certificate, self.data / "client.crt"))
        rule = f"hostssl all all {HOST}/32 trust clientcert=verify-ca\n"
        (self.data / "pg_hba.conf").write_text(rule)
        (self.data / "postgresql.conf").write_text(f"""
            listen_addresses = '{HOST}'
            port = {self.port}
            unix_socket_directories = ''
            shared_buffers = 2MB
            fsync = off
            ssl_ca_file = '{self.client_certificate}'
            {self.extra}
            {recipe("postgresql", self.certificate, self.key)}""")

    def command(self):
        return [self.programs / "postgres", "-D", self.data]

    def is_up(self):
        return "ready to accept connections" in self.log()

    def visit(self):
        settings = {
            "PGHOSTADDR": HOST,
            "PGHOST": self.site.name,
            "PGPORT": str(self.port),
            "PGSSLMODE": "verify-full",
            "PGSSLROOTCERT": str(self.site.certificate),
            "PGSSLCERT": str(self.client_certificate),
            "PGSSLKEY": str(self.client_key),
        }
        query = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"
        command = [self.programs / "psql", "-XAtc", query, "postgres", "tester"]
        result = run(command, env=settings, check=False)
        if result.stdout != "t\n":
            raise ConnectionError(result.stderr)


class Redis(Server):
    """It demands a client's certificate, as it does by default."""

    has_lasting_workers = False

    def configure(self):
        self.config.write_text(f"""
            bind {HOST}
            port 0
            save ""
            pidfile {self.pid_file}
            tls-port {self.port}
            tls-cert-file {self.certificate}
            tls-key-file {self.key}
            tls-ca-cert-file {self.site.certificate}
            {self.extra}\n""")

    def command(self):
        return ["/usr/bin/redis-server", self.config]


class Python(Server):
    """A thread for each connection."""

    has_lasting_workers = False

    def configure(self):
        text = recipe("python", self.certificate, self.key)
        self.config.write_text(text.replace('.pem")', f'.pem"{self.extra})'))

    def command(self):
        program = shutil.copy(Path(__file__).with_name("python_server.py"), self.folder)
        return [PYTHON, "-I", program, self.config, str(self.port), self.pid_file]
