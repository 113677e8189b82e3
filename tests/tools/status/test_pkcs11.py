"""Programs that have their keys from the PKCS#11 module."""

import contextlib

import pytest

from keys.servers.processes import Family, wait_for
from support.programs import run
from tools.status.checking import has, key_of, keys_in, kinds, status
from tools.status.test_ports import OWN_NETWORK

pytestmark = [pytest.mark.long, pytest.mark.root]


@pytest.fixture
def module(build):
    return next(build.glob("lib*/**/privcall-pkcs11.so"))


@contextlib.contextmanager
def running(site, command, is_ready):
    token, log = site.key.with_name("token"), site.key.with_name("log")
    token.mkdir(exist_ok=True)
    (token / "site.pem").write_bytes(site.link.read_bytes() + site.certificate.read_bytes())
    log.write_text("")
    family = Family(command, log, {"PRIVCALL_PKCS11_DIR": str(token)})
    try:
        wait_for(lambda: family.has_ended() or is_ready(log.read_text()), command)
        assert not family.has_ended(), log.read_text()
        yield family.members()[0].pid
    finally:
        family.kill()


@pytest.mark.parametrize("kind", kinds("Ed25519"))
def test_gnutls_passes_with_the_module_and_fails_with_a_plain_key(make_site, module, kind):
    """GnuTLS has test keys of its own. It listens on every address, so it gets its own network."""
    site = make_site(kind)
    command = [
        *OWN_NETWORK,
        "gnutls-serv",
        "--provider",
        module,
        "--x509certfile",
        site.certificate,
    ]

    def check(key):
        with running(site, [*command, "--x509keyfile", key], lambda log: "IPv6" in log) as pid:
            return status(site.privcall, pid)

    assert check("pkcs11:token=privcall;object=site")["result"] == "protected"
    assert keys_in(check(site.key)["keys_in_memory"]) == {key_of(site)}


def test_an_agent_passes_once_it_has_used_its_link_and_only_with_no_plain_key(
    make_site, module, service, folder
):
    site, socket = make_site(), folder / "agent"
    site.link = service.link(site.key)
    agent = {"SSH_AUTH_SOCK": str(socket), "SSH_ASKPASS": "echo", "SSH_ASKPASS_REQUIRE": "force"}
    command = ["ssh-agent", "-D", "-a", socket, "-P", module]
    with running(site, command, lambda _: socket.exists()) as pid:
        run(["ssh-add", "-s", module], env=agent)
        assert has(status(site.privcall, pid), "unknown", "has not used its linked key")
        (folder / "public").write_text(run(["ssh-add", "-L"], env=agent).stdout)
        run(["ssh-add", "-T", folder / "public"], env=agent)
        assert has(status(site.privcall, pid), "protected", "no TCP port")
        for kind, name in {"ed25519": "Ed25519", "ecdsa": "EC", "rsa": "RSA"}.items():
            options = ["-b", "1024"] if kind == "rsa" else []
            run(["ssh-keygen", "-N", "", "-t", kind, *options, "-f", folder / kind])
            run(["ssh-add", folder / kind], env=agent)
            report = status(site.privcall, pid)
            assert has(report, "unprotected", "in its memory")
            assert keys_in(report["keys_in_memory"]) == {(name, None)}
            run(["ssh-add", "-d", folder / kind], env=agent)
        service.key("revoke", site.link)
        assert has(status(site.privcall, pid), "unprotected", "revoked")
