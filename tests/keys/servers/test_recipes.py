"""Each server of docs/servers.md, with a linked key."""

import pytest

from keys.servers.clients import Traffic, gnutls, trusting
from keys.servers.recipes import Apache, ApachePrefork, Haproxy, Nginx, Postgres, Python

pytestmark = pytest.mark.slow

SERVERS = [Nginx, Haproxy, Apache, ApachePrefork, Postgres, Python]


@pytest.mark.parametrize("kind", ["RSA", "P-256", "Ed25519"])
@pytest.mark.parametrize("recipe", SERVERS)
def test_it_serves_tls_12_and_13_and_a_reload_picks_up_a_rotated_key(make_site, recipe, kind):
    site = make_site(kind)
    with recipe(site) as server:
        server.visit()
        assert server.has_vault()
        site.rotate()
        assert not server.serves()
        server.reload()
        for version in ["1.2", "1.3"]:
            gnutls(server.port, site, version, options=server.gnutls_options)


@pytest.mark.root
def test_haproxy_in_a_chroot_fails_no_handshake_when_reloaded_under_load(make_site):
    site = make_site()
    context = trusting(site.certificate)
    with Haproxy(site) as server, Traffic(lambda: server.visit(context)) as traffic:
        for _ in range(10):
            traffic.let_pass()
            server.reload()
        traffic.let_pass()
        assert server.is_in_its_chroot()
    assert traffic.failures == []


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [(Postgres, "ssl_passphrase_command = 'echo right horse'"), (Python, ", 'right horse'")],
)
def test_an_encrypted_key_takes_the_servers_own_passphrase_setting(encrypted, recipe, setting):
    server = recipe(encrypted)
    server.extra = setting
    with server:
        server.visit()


def test_apache_does_not_start_with_an_encrypted_key_which_it_would_export(encrypted, folder):
    asker = folder / "passphrase"
    asker.write_text("#!/bin/sh\necho right horse\n")
    asker.chmod(0o755)
    server = Apache(encrypted)
    server.extra = f"SSLPassPhraseDialog exec:{asker}"
    with pytest.raises(AssertionError, match="did not start"), server:
        pass
    last_words = ['assertion "derlen > 0" failed', "Memory allocation failed, aborting"]
    assert any(words in server.log() for words in last_words), server.log()
