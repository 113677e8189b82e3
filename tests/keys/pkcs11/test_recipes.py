"""Each recipe of docs/pkcs11.md, on Debian's own program in a throw-away machine.

The program starts with a plain key, which is the control.
"""

import contextlib
import json
import re
import ssl
from pathlib import Path

import pytest

from keys.servers import machines
from keys.servers.processes import PYTHON, wait_for
from support.programs import SOURCE, run

pytestmark = [pytest.mark.slow, pytest.mark.root]

PAGE = (SOURCE / "docs/pkcs11.md").read_text()
MODULE = "/usr/local/lib/pkcs11/privcall-pkcs11.so"
KEY, CERTIFICATE = "/etc/ssl/private/site.key", "/etc/ssl/site.crt"
NEW_KEY = {"RSA": "rsa:2048", "EC": "ec -pkeyopt ec_paramgen_curve:P-256"}
HOST_KEY = "/etc/ssh/ssh_host_ecdsa_key"
AGENT = "SSH_AUTH_SOCK=~/agent"
# Runs a command with a /dev/log of its own, and prints what arrives there.
WITH_SYSLOG = """
import socket, subprocess, sys
subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/dev"], check=True)
log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
log.bind("/dev/log")
subprocess.run(sys.argv[1].split(), stdout=sys.stderr, check=True)
print(log.recv(4096).decode())
"""
# This machine's programs under their init scripts, and then each Debian's under their units.
SYSTEMS = ["here", *(pytest.param(each, marks=pytest.mark.thorough) for each in machines.RELEASES)]


def blocks(heading):
    text = re.search(rf"^#+ {re.escape(heading)}\n(.*?)^##", PAGE, re.DOTALL | re.MULTILINE)[1]
    return re.findall(r"^```\S+\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def installed(build, top):
    run(
        ["cmake", "--install", build, "--prefix", "/usr/local"], env={"DESTDIR": f"{top}/installed"}
    )
    return top / "installed"


@pytest.fixture
def booting(installed, top, build):
    """Gives a machine with the key service. That needs root, so it is left to the test."""

    @contextlib.contextmanager
    def boot(system="here", packages=()):
        root = Path("/") if system == "here" else machines.make_system(system, top, build)
        with machines.running(root, installed, packages) as machine:
            if machine.has_systemd:
                machine.run("privcall", "enable")
            else:
                machine.start("privcall", "privcall serve")
                machine.wait_for_log("privcall", "listening at")
            yield machine

    return boot


def as_user(user, script):
    return f"runuser -u {user} -- bash -eo pipefail <<'END'\ncd\n{script}\nEND\n"


def make_key(machine, kind):
    """Its certificate's file has the chain up to /tmp/root.crt."""
    new, by_root = "openssl req -x509 -noenc -newkey", "-CA root.crt -CAkey root.key"
    by_middle = "-CA middle.crt -CAkey middle.key"
    machine.shell(f"""cd /tmp
        {new} {NEW_KEY["EC"]} -subj /CN=root -keyout root.key -out root.crt
        {new} {NEW_KEY["EC"]} -subj /CN=middle -keyout middle.key -out middle.crt {by_root}
        {new} {NEW_KEY[kind]} -subj /CN=localhost -keyout {KEY} -out {CERTIFICATE} {by_middle}
        cat middle.crt >>{CERTIFICATE}""")


def audit(machine, pid, key=KEY):
    command = ["privcall", "audit", "--pid", pid.strip(), "--key", key, "--json"]
    result = machine.run(*command, check=False)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)["result"]


def signatures(machine):
    """How many the service has made, with the machine's one link."""
    return int(machine.run("privcall", "key", "list").stdout.split()[-3])


def can_read(machine, user, path):
    return machine.run("runuser", "-u", user, "--", "cat", path, check=False).returncode == 0


def connect(machine, port):
    def attempt():
        with contextlib.suppress(ConnectionRefusedError):
            return machine.connect(port)
        return None

    return wait_for(attempt, f"port {port}")


def start_tls(machine, connection, version=ssl.TLSVersion.TLSv1_3, trusted="/tmp/root.crt"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=machine.read(trusted))
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.minimum_version = context.maximum_version = version
    return context.wrap_socket(connection, server_hostname="localhost")


def prepare_ssh(machine):
    """The user `deploy` may log in to its own account with deploy.key, and trusts one host key."""
    machine.shell(f"""
        useradd --create-home --home-dir /var/lib/deploy --password '*' deploy
        rm -f /etc/ssh/ssh_host_* /etc/ssh/sshd_not_to_be_run
        ssh-keygen -q -t ecdsa -N '' -f {HOST_KEY}
        echo "localhost $(cat {HOST_KEY}.pub)" >/etc/ssh/ssh_known_hosts
        openssl genpkey -algorithm RSA -out /etc/ssl/private/deploy.key
        install -d -o deploy ~deploy/.ssh
        ssh-keygen -y -f /etc/ssl/private/deploy.key >~deploy/.ssh/authorized_keys
        systemctl restart ssh""")
    connect(machine, 22).close()


def log_in(machine, options="", before=""):
    command = f"{before} ssh -n -o BatchMode=yes {options} localhost echo logged in"
    assert machine.shell(as_user("deploy", command)) == "logged in\n"


def audit_of_ssh_with_a_plain_key(machine, key):
    """ssh wipes a key once it has signed, so it is held up before that, at a question."""
    machine.shell(f"install -m 600 -o deploy {key} ~deploy/plain")
    machine.write("/usr/local/bin/ask", "#!/bin/sh\necho $PPID >/tmp/asker\nexec sleep 900\n")
    machine.run("chmod", "755", "/usr/local/bin/ask")
    asking = "SSH_ASKPASS_REQUIRE=force SSH_ASKPASS=/usr/local/bin/ask ssh -o AddKeysToAgent=ask"
    machine.shell(as_user("deploy", f"{AGENT} {asking} -N -i ~/plain localhost &>/dev/null &"))
    pid = wait_for(lambda: machine.run("cat", "/tmp/asker", check=False).stdout, "ssh to ask")
    machine.shell("rm ~deploy/plain")
    return audit(machine, pid, key)


@pytest.mark.parametrize("system", SYSTEMS)
def test_ssh_logs_in_with_a_key_that_its_user_cannot_read(booting, system):
    link, print_key, settings, add_to_agent = blocks("ssh")
    key = "/etc/ssl/private/deploy.key"
    with booting(system, [] if system == "here" else ["openssh-server"]) as machine:
        prepare_ssh(machine)
        machine.shell(as_user("deploy", "ssh-agent -a ~/agent"))
        assert audit_of_ssh_with_a_plain_key(machine, key) == "found"

        machine.shell(link)
        printed = machine.shell(as_user("deploy", print_key))
        assert printed.split() == [*machine.shell("cat ~deploy/.ssh/auth*").split(), "deploy"]
        machine.shell(as_user("deploy", f"{AGENT} {add_to_agent.strip()} </dev/null"))
        log_in(machine, before=AGENT)
        assert "Protected." in machine.shell("privcall status $(pidof ssh-agent)")

        script = f"""echo '{settings}' >.ssh/config; chmod 600 .ssh/config
            ssh -f -N -M -S ~/control localhost &>/dev/null
            ssh -S ~/control -O check localhost"""
        pid = re.search(r"pid=(\d+)", machine.shell(as_user("deploy", script)))[1]
        assert audit(machine, pid, key) == "clean"
        assert signatures(machine) == 2 and not can_read(machine, "deploy", key)


def start_unit_by_hand(machine, unit):
    values = dict(re.findall(r"^(\w+)=(.*)", unit, re.MULTILINE))
    machine.shell(f"""mkdir /run/{values["RuntimeDirectory"]}; export {values["Environment"]}
        {values["ExecStart"]}; {values["ExecStartPost"]}""")


@pytest.mark.parametrize("system", SYSTEMS)
def test_sshd_proves_a_host_key_that_it_does_not_hold(booting, system):
    link, unit, settings, start = blocks("sshd")
    with booting(system, [] if system == "here" else ["openssh-server"]) as machine:

        def audit_of_sshd():
            connect(machine, 22).close()
            log_in(machine, "-i ~/plain")
            with connect(machine, 22) as stranger:
                assert stranger.recv(4) == b"SSH-"
                return audit(machine, machine.read("/run/sshd.pid"), HOST_KEY)

        prepare_ssh(machine)
        machine.shell("install -m 600 -o deploy /etc/ssl/private/deploy.key ~deploy/plain")
        # sshd hides a key in OpenSSH's own format from the search, but leaves PEM behind.
        machine.shell(f"""cp -p {HOST_KEY} /tmp/original
            ssh-keygen -q -p -N '' -m PEM -f {HOST_KEY}
            systemctl restart ssh""")
        assert audit_of_sshd() == "found"

        machine.shell(f"cp /tmp/original {HOST_KEY}; {link}")
        machine.write("/etc/systemd/system/ssh-host-keys.service", unit)
        machine.write("/etc/ssh/sshd_config.d/privcall.conf", settings)
        if not machine.has_systemd:
            start_unit_by_hand(machine, unit)
            start = start.partition("\n")[2]
        machine.shell(start)

        assert audit_of_sshd() == "clean" and signatures(machine) >= 1
        assert "Protected." in machine.shell("privcall status $(pidof ssh-agent)")


@pytest.mark.long
@pytest.mark.parametrize(
    ("system", "kind"),
    [
        ("here", "RSA"),
        pytest.param("here", "EC", marks=pytest.mark.thorough),
        pytest.param("trixie", "RSA", marks=pytest.mark.thorough),
    ],
)
def test_java_serves_with_a_key_that_it_does_not_hold(booting, system, kind):
    set_up, command = blocks("Java")
    plain = "java -Djavax.net.ssl.keyStore{=plain.p12,Password=secret} Server.java"
    with booting(system, ["default-jre-headless"]) as machine:

        def audit_of(server):
            # The search reads all that Java reserves.
            small = (
                "-Xmx64m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:CompressedClassSpaceSize=32m"
            )
            machine.shell(
                as_user(
                    "app", f"JDK_JAVA_OPTIONS='{small}' {server.strip()} &>>/var/log/java.log &"
                )
            )
            for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
                with start_tls(machine, connect(machine, 8443), version) as connection:
                    assert connection.recv(99) == b"served\n"
            pid = machine.shell("pidof java").strip()
            result = audit(machine, pid)
            machine.shell(f"kill {pid}; tail --pid {pid} -s 0.02 -f /dev/null")
            return result

        make_key(machine, kind)
        machine.write(
            "/var/lib/app/Server.java", Path(__file__).with_name("Server.java").read_text()
        )
        machine.shell(f"""useradd --home-dir /var/lib/app app; cd ~app
            openssl pkcs12 -export -inkey {KEY} -in {CERTIFICATE} -passout pass:secret >plain.p12
            touch /var/log/java.log; chown -R app . /var/log/java.log""")
        assert audit_of(plain) == "found"

        machine.shell(f"rm ~app/plain.p12; {set_up}")
        assert audit_of(command) == "clean"
        assert signatures(machine) == 2 and not can_read(machine, "app", KEY)


@contextlib.contextmanager
def visiting_exim(machine, version=ssl.TLSVersion.TLSv1_3):
    with connect(machine, 25) as connection, connection.makefile("rb") as replies:
        for request, last in [(b"", b"220 "), (b"EHLO a\r\n", b"250 "), (b"STARTTLS\r\n", b"220 ")]:
            connection.sendall(request)
            while (reply := replies.readline())[3:4] == b"-":
                pass
            assert reply.startswith(last), reply
        with start_tls(machine, connection, version) as secured:
            secured.sendall(b"NOOP\r\n")
            assert secured.recv(99).startswith(b"250 ")
            yield


@pytest.mark.long
@pytest.mark.parametrize("system", SYSTEMS)
def test_exim_serves_with_a_key_that_it_does_not_hold_across_a_renewal(booting, system):
    link, settings, restart = blocks("Exim")
    macros, copy = "/etc/exim4/exim4.conf.localmacros", "/etc/exim4/plain.key"
    with booting(system, ["exim4-daemon-light"]) as machine:

        def audit_of_exim():
            with visiting_exim(machine):
                return audit(machine, machine.read("/run/exim4/exim.pid"))

        make_key(machine, "RSA")
        machine.shell(f"install -m 600 -o Debian-exim {KEY} {copy}")
        machine.write(macros, re.sub(r"pkcs11:.*", copy, settings))
        machine.shell(restart)
        assert audit_of_exim() == "found"

        machine.write(macros, settings)
        machine.shell(f"rm {copy}\n{blocks('p11-kit')[0]}{link}{restart}")
        assert audit_of_exim() == "clean"
        assert "Protected." in machine.shell("privcall status $(cat /run/exim4/exim.pid)")
        make_key(machine, "EC")
        with visiting_exim(machine, ssl.TLSVersion.TLSv1_2):
            assert signatures(machine) >= 2 and not can_read(machine, "Debian-exim", KEY)


def test_gnutls_serves_and_keeps_nothing_of_a_stray_private_key(booting):
    """It reads every file, in its search for the issuer."""
    uri = "'pkcs11:token=privcall;object=site'"
    with booting() as machine:

        def audit_with(key, certificate, port):
            files = f"--x509keyfile {key} --x509certfile {certificate}"
            machine.start("gnutls", f"gnutls-serv --echo --port {port} {files}")
            with start_tls(machine, connect(machine, port), trusted="/tmp/middle.crt"):
                return audit(machine, machine.read("/run/gnutls.pid"))

        make_key(machine, "EC")
        machine.shell(f"""privcall key link {KEY} -o /tmp/link --service
            mkdir /etc/privcall/pkcs11
            cat /tmp/link {CERTIFICATE} >/etc/privcall/pkcs11/site.pem
            cp {KEY} /etc/privcall/pkcs11/stray.pem
            {blocks("p11-kit")[0]}""")

        assert audit_with(KEY, CERTIFICATE, 443) == "found"
        assert audit_with(uri, uri, 444) == "clean"


def test_the_machines_folder_refuses_a_file_link_and_a_set_uid_program_takes_no_other(booting):
    listing = f"--module {MODULE} --list-objects --type privkey"
    with booting() as machine:
        make_key(machine, "EC")
        machine.shell(f"""useradd --home-dir /tmp holder; mkdir -p /etc/privcall/pkcs11 /tmp/own
            privcall key link {KEY} -o /etc/privcall/pkcs11/service.pem --service --user holder
            privcall key link {KEY} -o /etc/privcall/pkcs11/file.pem
            install -m 644 /etc/privcall/pkcs11/file.pem /tmp/own/chosen.pem
            install -m 2755 /usr/bin/pkcs11-tool /usr/local/bin/set-gid-tool
            install -m 4755 /usr/bin/pkcs11-tool /usr/local/bin/set-uid-tool""")
        chosen = "PRIVCALL_PKCS11_DIR=/tmp/own"

        def labels(script):
            return re.findall(r"label: +(.*)", machine.shell(script))

        assert labels(f"{chosen} pkcs11-tool {listing}") == ["chosen"]
        assert labels(as_user("holder", f"{chosen} set-gid-tool {listing}")) == ["service"]
        assert labels(as_user("holder", f"{chosen} set-uid-tool {listing}")) == []
        on_terminal = machine.shell(f"script -qec 'pkcs11-tool {listing}' /dev/null")
        assert "file.pem: this folder takes only service links" in on_terminal
        output = machine.run(
            "unshare", "--mount", PYTHON, "-c", WITH_SYSLOG, f"pkcs11-tool {listing}"
        )
        assert re.match(r"<84>.*file.pem: this folder takes only", output.stdout)
        assert "takes only" not in output.stderr


def test_the_owner_of_a_link_in_the_machines_folder_cannot_lead_others_to_its_own_service(booting):
    listing = f"script -qec 'pkcs11-tool --module {MODULE} --list-objects' /dev/null"
    link = "/etc/privcall/pkcs11/site.pem"
    with booting() as machine:
        make_key(machine, "EC")
        machine.shell(f"""useradd --home-dir /tmp holder; mkdir -p /etc/privcall/pkcs11
            privcall key link {KEY} -o {link} --service --user holder""")
        machine.start("own", "runuser -u holder -- privcall serve --registry /tmp/registry")
        machine.wait_for_log("own", "listening at")
        replace = f"""privcall key generate -o own.key
            privcall key link own.key -o own.pem --service --registry registry
            cat own.pem >{link}"""
        machine.shell(as_user("holder", replace))

        assert "Private Key" in machine.shell(as_user("holder", f"SHELL=/bin/sh {listing}"))
        by_root = machine.shell(listing)
        assert "Private Key" not in by_root and "only links to root's key service" in by_root
