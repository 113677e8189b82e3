"""What people have tripped over with keys that are held outside nginx."""

import os
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from keys.servers import key_exchange
from keys.servers.clients import gnutls, hang_up_midway, trusting
from keys.servers.processes import despite_exits, wait_for
from keys.servers.recipes import BACKEND, IS_ROOT, Haproxy, Nginx

pytestmark = pytest.mark.slow


class ManySites(Nginx):
    def __init__(self, sites):
        super().__init__(sites[0])
        self.sites = sites

    def blocks(self):
        return "".join(self.block(site, site.link) for site in self.sites)


def test_a_daemon_with_four_unprivileged_workers_outlives_a_killed_one(make_site):
    server = Nginx(make_site())
    server.worker_count = 4
    with server:
        assert "env " not in server.config.read_text()
        for _ in range(2):
            workers = server.workers()
            for worker in workers:
                with server.only(worker):
                    server.visit()
                assert worker.status("Uid") != 0
                assert ("/dev/privcall" in worker.read("maps")) == (BACKEND == "ring")
            workers[0].kill()
            wait_for(server.has_workers, "a new worker")
        # It reports each child that it reaps.
        assert "unknown process" not in server.log()


@pytest.mark.parametrize("recipe", [Nginx, Haproxy])
@pytest.mark.parametrize("order", [1, -1], ids=["certificate_first", "key_first"])
@pytest.mark.parametrize("inside", ["link", "key"])
def test_the_key_is_found_in_one_file_with_its_certificate(make_site, recipe, order, inside):
    site = make_site()
    file = getattr(site, inside)
    file.write_bytes(b"".join([site.certificate.read_bytes(), file.read_bytes()][::order]))
    with recipe(site, certificate=file if inside == "link" else None) as server:
        server.visit()
        assert server.has_vault()


def test_clients_that_hang_up_midway_do_not_harm_later_ones(make_site):
    site = make_site("RSA")
    with Nginx(site) as server, ThreadPoolExecutor(12) as pool:
        helpers = server.settled_helpers()

        def client(number):
            return (
                hang_up_midway(server.port, site, number % 4) if number % 4 < 3 else server.visit()
            )

        list(pool.map(client, range(400)))
        gnutls(server.port, site)
        assert server.settled_helpers() == helpers


@pytest.mark.long
def test_a_thousand_sites_each_get_their_own_key_at_a_linear_cost(make_site):
    sites = [make_site(name=f"site{number}").write_link() for number in range(1000)]
    costs = []
    for count in [100, 1000]:
        server = ManySites(sites[:count])
        server.launch_options = ["-g", "daemon off;"]
        with server:
            helpers = server.settled_helpers()
            costs.append(sum(process.nanoseconds() for process in [server.master(), *helpers]))
            for site in server.sites:
                server.visit(site=site)
    # CPU time, which other work hardly moves. Linear is 10 times, and quadratic 100.
    assert costs[1] < 25 * costs[0]


def footprint(server):
    processes = [server.master(), *server.workers(), *server.settled_helpers()]
    counts = [len(processes), len(os.listdir(f"/proc/{server.master().pid}/fd"))]
    kibibytes = [process.status("VmData") for process in processes]
    return counts, kibibytes


@pytest.mark.long
def test_two_hundred_reloads_with_rotated_keys_leave_nothing_behind(make_site):
    sites = [make_site(name=f"site{number}") for number in range(8)]
    with ManySites(sites) as server:
        for number in range(200):
            for site in sites:
                site.rotate()
            server.reload()
            if number == 20:
                counts, kibibytes = despite_exits(lambda: footprint(server))
        later_counts, later_kibibytes = despite_exits(lambda: footprint(server))
    assert later_counts == counts
    # 1,400 keys came and went in between, so this is under 200 bytes for each.
    assert all(now - then < 270 for then, now in zip(kibibytes, later_kibibytes, strict=True))


def with_password_file(site, *lines):
    server = Nginx(site)
    passwords = server.folder / "passwords"
    passwords.write_text("".join(f"{line}\n" for line in lines))
    server.extra = f"ssl_password_file {passwords};"
    return server


@pytest.mark.parametrize("lines", [["right horse"], ["wrong mule", "right horse"]], ids=len)
def test_an_encrypted_key_loads_from_a_password_file_with_no_terminal(encrypted, lines):
    with with_password_file(encrypted, *lines) as server:
        server.visit()
        server.reload()


def test_a_wrong_password_fails_the_check_and_says_so(encrypted):
    result = with_password_file(encrypted, "wrong mule").check()
    assert result.returncode == 1
    assert "wrong passphrase" in result.stderr and "mule" not in result.stderr


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda site: site.key.unlink(), "does not exist"),
        (lambda site: site.key.write_bytes(site.encoded()[:100]), "cut off"),
        (lambda site: site.key.write_bytes(site.certificate.read_bytes()), "no private key"),
        (lambda site: site.key.write_bytes(bytes(2 << 20)), "limit"),
    ],
    ids=["missing", "cut-off", "certificate", "too-big"],
)
def test_a_bad_key_file_is_named_with_its_cause_in_the_log(make_site, damage, cause):
    site = make_site()
    assert site.link.exists()
    damage(site)
    result = Nginx(site).check()
    assert result.returncode == 1
    assert cause in result.stderr.partition("(SSL:")[2] and str(site.key) in result.stderr


def test_pss_in_tls_13_has_the_salt_length_that_gnutls_demands(make_site):
    with Nginx(make_site("RSA")) as server:
        for digest in ["SHA256", "SHA384", "SHA512"]:
            scheme = f"RSA-PSS-RSAE-{digest}"
            assert scheme in gnutls(server.port, server.site, "1.3", f":-SIGN-ALL:+SIGN-{scheme}")


def test_rsa_key_exchange_works_and_answers_bad_padding_like_good(make_site):
    site = make_site("RSA")
    server = Nginx(site)
    server.extra = "ssl_ciphers AES128-GCM-SHA256;"
    with server:
        assert "(RSA)-(AES-128-GCM)" in gnutls(server.port, site, "1.2")
        for name, block in key_exchange.blocks().items():
            answer = key_exchange.answer_to(server.port, site.secret.public_key(), block)
            assert answer == key_exchange.BAD_RECORD_MAC, name
        gnutls(server.port, site, "1.2")


@pytest.mark.parametrize("kind", ["P-384", "P-521", "Ed25519"])
def test_the_less_usual_keys_work_on_tls_12_and_13(make_site, kind):
    with Nginx(make_site(kind)) as server:
        for version in ["1.2", "1.3"]:
            gnutls(server.port, server.site, version)


def test_an_unsupported_type_is_named_in_the_error(make_site):
    result = Nginx(make_site("secp224r1").write_link()).check()
    assert result.returncode == 1
    assert "is not supported" in result.stderr and "is secp224r1" in result.stderr


@pytest.mark.parametrize("order", [("default", "privcall"), ("privcall", "default")], ids="-".join)
def test_file_keys_and_client_certificates_never_touch_the_vault(make_site, folder, order):
    linked, plain = make_site("RSA", "linked"), make_site("P-256", "plain")
    users = [make_site(kind, f"user-{kind}") for kind in ["RSA", "P-256", "Ed25519"]]
    (folder / "users").write_text("".join(user.certificate.read_text() for user in users))
    (folder / "openssl.cnf").write_text(f"""
        openssl_conf = start
        [start]
        providers = providers
        [providers]
        {order[0]} = {order[0]}_settings
        {order[1]} = {order[1]}_settings
        [default_settings]
        activate = 1
        [privcall_settings]
        module = {linked.privcall.parents[1]}/lib/ossl-modules/privcall.so
        activate = 1\n""")
    server = Nginx(linked, env={"OPENSSL_CONF": str(folder / "openssl.cnf")})
    server.launcher = []
    server.extra = f"ssl_verify_client on; ssl_client_certificate {folder}/users;"
    server.extra += server.block(plain, plain.key)

    def visit_as_each_user(site):
        for user in users:
            for version in [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]:
                context = trusting(site.certificate)
                context.maximum_version = version
                context.load_cert_chain(user.certificate, user.key)
                server.visit(context, site)

    with server:
        visit_as_each_user(linked)
        visit_as_each_user(plain)
        for group in ["SECP256R1", "SECP384R1", "X25519"]:
            assert group in gnutls(server.port, linked, "1.3", f":-GROUP-ALL:+GROUP-{group}")
        linked.key.unlink()
        for helper in server.family.helpers():
            helper.kill()
        visit_as_each_user(plain)
        with pytest.raises(ssl.SSLError):
            visit_as_each_user(linked)


@pytest.mark.parametrize("kibibytes", [64, 0])
def test_a_low_lock_limit_is_refused_by_name_only_where_there_is_swap(make_site, kibibytes):
    site = make_site().write_link()

    def limited(**env):
        server = Nginx(site, env={"PRIVCALL_BACKEND": "process", **env})
        server.launcher = ["prlimit", f"--memlock={kibibytes * 1024}", *server.launcher]
        if IS_ROOT:  # whose vault would lift the limit
            server.launcher = ["setpriv", "--bounding-set=-sys_resource", *server.launcher]
        return server

    has_swap = len(Path("/proc/swaps").read_text().splitlines()) > 1
    if has_swap:
        result = limited().check()
        assert result.returncode == 1 and "ulimit -l" in result.stderr, result.stderr
    with limited(PRIVCALL_ACCEPT="swap" if has_swap else "") as server:
        server.visit()
