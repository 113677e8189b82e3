"""A program's other cryptography is untouched, and no setup of its own loses the protection."""

import shutil
from pathlib import Path

import pytest

from keys.servers.processes import wait_for
from keys.sessions.peers import VERSIONS, both_ways, cases, on_each_openssl, on_each_openssl_in_ci
from keys.sessions.schedule import Schedule, assert_found_only_if_plain
from support.keys import generation_options
from support.programs import run

pytestmark = [pytest.mark.slow, pytest.mark.tracer]

PYTHON = "/usr/bin/python3"
MANNERS = ["library context", "configured library context", "property query"]
MANNERS += ["default properties", "later default properties", "security callback"]


# As with a wheel that brings its own OpenSSL, which starts before Python's.
TWO_COPIES = """
import ctypes, socket, sys
own = ctypes.CDLL(sys.argv[1], mode=8)  # RTLD_DEEPBIND
own.OPENSSL_init_crypto(ctypes.c_uint64(0x40), None)  # OPENSSL_INIT_LOAD_CONFIG
each = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
take = each(lambda group, _: 1)  # libssl asks each provider so, and stops if one refuses.
get = own.OSSL_PROVIDER_get_capabilities
ask = each(lambda it, _: get(ctypes.c_void_p(it), b"TLS-GROUP", take, None))
print("the copy has groups:", own.OSSL_PROVIDER_do_all(None, ask, None), flush=True)
import ssl
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
connection = context.wrap_socket(socket.create_connection(("127.0.0.1", int(sys.argv[2]))))
connection.sendall(b"connected\\n")
input()
"""
MANY_CONNECTIONS = """
import ctypes, ssl, sys
class Heap(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]
measure = ctypes.CDLL(None).mallinfo2
measure.restype = Heap
server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
server.load_cert_chain(*sys.argv[1:])
client.check_hostname, client.verify_mode = False, ssl.CERT_NONE
for count in range(300):
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = client.wrap_bio(down, up), server.wrap_bio(up, down, server_side=True)
    for end in ends * 3:
        try:
            end.read()
        except ssl.SSLWantReadError:
            pass
    assert ends[1].version() == "TLSv1.3"
    if count in (99, 299):
        print(measure().counts[7])  # the bytes in use
"""


@pytest.fixture
def program(tls, top):
    program = top / f"program-{tls.openssl.version}"
    if not program.exists():
        run(["cc", Path(__file__).with_name("program.c"), "-o", program, *tls.openssl.flags])
    return program


def has_connected(client, server):
    wait_for(lambda: "connected\n" in server.output() or client.has_ended(), "the handshake")
    return not client.has_ended()


@on_each_openssl_in_ci
@cases("version", VERSIONS)
def test_ciphers_kdfs_and_key_agreement_give_the_same_results_even_within_a_handshake(
    tls, program, version
):
    results = []
    for protected in False, True:
        server = tls.server(version, "-groups", "X25519:P-256")
        client = tls.start(program, str(server.port), protected=protected)
        assert has_connected(client, server)
        assert_found_only_if_plain(client.pid, Schedule(server).secrets(), protected)
        # The number of steps in a handshake may differ.
        results.append(set(client.finish().splitlines()))
    assert results[0] == results[1] and len(results[0]) > 25


@on_each_openssl
@cases("kind", ["X25519", "X448", "P-256"], in_ci=["X25519"])
def test_openssls_commands_make_and_use_keys_as_before_and_links_too(tls, keys, kind):
    def command(*words, protected=True):
        return run([*tls.launcher(protected), tls.openssl.program, *words], cwd=keys.folder).stdout

    command("genpkey", *generation_options(kind), "-out", "new")
    command("pkey", "-in", "new", "-pubout", "-out", "new.pub")
    key = keys.key(kind)
    derive = ["pkeyutl", "-derive", "-hexdump", "-peerkey", "new.pub", "-inkey"]
    for words in ["pkey", "-in", "new", "-text", "-check"], [*derive, key]:
        assert command(*words) == command(*words, protected=False) != ""
    assert command(*derive, keys.link(key)) == command(*derive, key, protected=False)


@both_ways
@on_each_openssl
@cases("version", VERSIONS, in_ci=["-tls1_3"])
@cases("manner", MANNERS)
def test_a_program_with_its_own_setup_is_protected_or_refused_with_the_cause(
    tls, program, manner, version, protected
):
    server = tls.server(version)
    client = tls.start(program, str(server.port), manner, protected=protected)
    if has_connected(client, server):
        assert_found_only_if_plain(client.pid, Schedule(server).secrets(), protected)
    else:
        # After such a late change, libssl no longer calls privcall, and the error is OpenSSL's.
        cause = "EVP lib" if manner.startswith("later") else "privcall session keys: "
        assert protected and cause in client.output()


@both_ways
@on_each_openssl
@cases("suite", ["ECDHE-RSA-AES128-SHA256", "AES128-GCM-SHA256", "DHE-RSA-AES128-GCM-SHA256"])
def test_its_own_security_callback_lets_no_unprotected_suite_in(
    tls, rsa_site, program, suite, protected
):
    tls.use(rsa_site)
    server = tls.server("-tls1_2", "-cipher", suite)
    client = tls.start(program, str(server.port), "security callback", protected=protected)
    assert has_connected(client, server) != protected


@both_ways
def test_a_private_copy_of_openssl_is_refused_and_the_programs_own_is_protected(tls, protected):
    copy = shutil.copy(tls.openssl.lib / "libcrypto.so.3", tls.folder / "libcrypto-own.so.3")
    # Under its old name, the loader would take it for the system's.
    Path(copy).write_bytes(Path(copy).read_bytes().replace(b"libcrypto.so.3", b"libcrypt0.so.3"))
    server = tls.server()
    client = tls.start(PYTHON, "-c", TWO_COPIES, copy, str(server.port), protected=protected)
    assert has_connected(client, server)
    assert_found_only_if_plain(client.pid, Schedule(server).secrets(), protected)
    assert f"the copy has groups: {int(not protected)}" in client.output()
    assert ("copy of OpenSSL cannot be protected" in client.output()) == protected


def test_connections_leave_no_memory_behind(tls):
    command = [PYTHON, "-c", MANY_CONNECTIONS, tls.site.certificate, tls.key]
    before, after = map(int, run([*tls.launcher(True), *command]).stdout.split())
    assert after - before < 200 * 32  # The smallest block has 32 bytes.


@cases("query", ["?provider=default", "fips=yes"])
def test_settings_that_prefer_another_provider_stop_the_command(tls, query):
    settings = tls.folder / "openssl.cnf"
    settings.write_text(f"openssl_conf=a\n[a]\nalg_section=b\n[b]\ndefault_properties={query}")
    command = ["env", f"OPENSSL_CONF={settings}", tls.privcall, "run"]
    assert run([*command, "true"]).returncode == 0
    result = run([*command, "--session-keys", "true"], check=False)
    assert result.returncode == 1 and f"default_properties = {query}" in result.stderr
