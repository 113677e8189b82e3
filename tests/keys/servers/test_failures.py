"""A vault's process is killed or stalled under a running server."""

import contextlib
import resource
import ssl

import pytest

from keys.servers.clients import Traffic, trusting
from keys.servers.processes import despite_exits, wait_for
from keys.servers.recipes import IS_ROOT, Apache, Haproxy, Nginx, Postgres, Python
from support.programs import run

pytestmark = pytest.mark.slow

CLIENTS = 3
# A refusal by the server. A client that gave up waiting would raise TimeoutError.
REFUSED = (ssl.SSLError, ConnectionResetError)


def assert_has_dropped_root(server):
    assert 0 not in despite_exits(lambda: [worker.status("Uid") for worker in server.workers()])


def kill_helpers_under_load(server):
    context = trusting(server.site.certificate)
    server.visit()
    workers = server.workers()
    assert_has_dropped_root(server)
    for _ in range(5):
        helper = server.signing_helper()
        with Traffic(lambda: server.visit(context), CLIENTS) as traffic:
            traffic.let_pass()
            helper.kill()
            traffic.let_pass(20)
        assert len(traffic.failures) <= CLIENTS
        server.visit()
    assert server.workers() == workers


@pytest.mark.parametrize("recipe", [Nginx, Apache, Python])
def test_a_killed_helper_costs_at_most_the_handshakes_in_flight(make_site, recipe):
    with recipe(make_site("RSA")) as server:
        kill_helpers_under_load(server)


@pytest.mark.root
def test_a_killed_helper_costs_no_more_in_a_chroot(make_site):
    with Haproxy(make_site("RSA")) as server:
        kill_helpers_under_load(server)
        assert server.is_in_its_chroot()


@contextlib.contextmanager
def without_key_file(server):
    """So that only a vault that lives can help, whichever user runs the test."""
    away = server.site.key.rename(server.site.key.with_suffix(".away"))
    yield
    away.rename(server.site.key)


def assert_recovers(server):
    wait_for(server.serves, "the server to recover")
    for _ in range(3):
        server.visit()


def test_postgres_outlives_the_loss_of_each_of_its_helpers_in_turn(make_site):
    with Postgres(make_site()) as server, without_key_file(server):
        for _ in range(6):
            server.family.helpers()[0].kill()
            server.visit()


def test_postgres_reads_its_key_again_once_when_every_helper_is_lost(make_site):
    with Postgres(make_site()) as server:
        for helper in server.family.helpers():
            helper.kill()
        server.visit()
        with without_key_file(server):
            server.visit()


@pytest.mark.parametrize("spared", range(3))
def test_whichever_one_helper_is_left_old_and_new_nginx_workers_serve(make_site, spared):
    with Nginx(make_site()) as server:
        helpers = server.settled_helpers()
        with without_key_file(server):
            for helper in set(helpers) - {helpers[spared]}:
                helper.kill()
            server.visit()
        # A worker's own helpers go with it. The master then reads the file again.
        server.workers()[0].kill()
        server.visit()


def test_a_haproxy_worker_outlives_the_loss_of_two_helpers_again_and_again(make_site):
    with Haproxy(make_site()) as server, without_key_file(server):
        active = server.signing_helper()
        for helper in {active, max(set(server.family.helpers()) - {active})}:
            helper.kill()
        for _ in range(3):
            server.signing_helper().kill()
        server.visit()


def test_an_nginx_worker_recovers_from_the_helper_of_another(make_site):
    server = Nginx(make_site())
    server.worker_count = 2
    with server, without_key_file(server):
        lucky, unlucky = server.workers()
        with server.only(lucky):
            spared = server.signing_helper()
        with server.only(unlucky):
            server.visit()
            for helper in set(server.family.helpers()) - {spared}:
                helper.kill()
            server.visit()


@pytest.mark.root
def test_with_every_helper_lost_a_worker_says_why_and_the_next_one_serves(make_site):
    # With this time-out, a handshake that waited for it would outlast the client.
    with Nginx(make_site(), env={"PRIVCALL_TIMEOUT_MS": "600000"}) as server:
        for helper in server.settled_helpers():
            helper.kill()
        with pytest.raises(REFUSED):
            server.visit()
        cause = "this user has no permission to read the key file"
        wait_for(lambda: cause in server.log(), "the cause in the log")
        server.workers()[0].kill()
        server.visit()


def test_with_every_helper_lost_a_worker_that_may_read_the_key_file_serves(make_site):
    with Nginx(make_site()) as server:
        server.site.key.chmod(0o644)
        workers = server.workers()
        for helper in server.settled_helpers():
            helper.kill()
        server.visit()
        assert server.workers() == workers


def test_a_worker_that_is_forked_in_a_shortage_of_processes_recovers(make_site):
    def limit_processes(helpers, limit):
        for helper in helpers:
            # Only their own user may change a limit without a capability.
            user = [f"--reuid={helper.status('Uid')}", f"--regid={helper.status('Gid')}"]
            as_helper = ["setpriv", *user, "--clear-groups"] if IS_ROOT else []
            run([*as_helper, "prlimit", f"--pid={helper.pid}", f"--nproc={limit}:"])

    with Nginx(make_site()) as server, without_key_file(server):
        *standbys, active = server.settled_helpers()
        limit_processes([*standbys, active], 1)
        server.workers()[0].kill()
        wait_for(lambda: active not in server.family.helpers(), "the old worker's helper to end")
        with pytest.raises(REFUSED):
            server.visit()
        workers = server.workers()
        wait_for(lambda: "ulimit -u" in server.log(), "the cause in the log")
        limit_processes(standbys, resource.getrlimit(resource.RLIMIT_NPROC)[0])
        server.visit()
        assert server.workers() == workers


@pytest.mark.parametrize("recipe", [Nginx, Haproxy])
def test_a_stalled_helper_fails_one_handshake_at_the_default_time_out(make_site, recipe):
    with recipe(make_site()) as server:
        helper, workers = server.signing_helper(), server.workers()
        assert_has_dropped_root(server)
        helper.stall()
        with pytest.raises(REFUSED):
            server.visit()
        server.visit()
        assert server.workers() == workers
        # The worker may not signal it, so it stays until it can see that it was given up.
        helper.resume()
        wait_for(lambda: helper not in server.family.helpers(), "the stalled helper to end")
        if recipe is Nginx:
            assert "5000 ms" in server.log()


@pytest.mark.parametrize("recipe", [Nginx, Haproxy])
def test_a_worker_recovers_after_every_helper_was_stopped_for_several_time_outs(make_site, recipe):
    with recipe(make_site(), env={"PRIVCALL_TIMEOUT_MS": "1500"}) as server:
        server.signing_helper()
        workers, stalled = server.workers(), server.family.helpers()
        with without_key_file(server):
            for helper in stalled:
                helper.stall()
            for _ in range(3):
                with pytest.raises(REFUSED):
                    server.visit()
            for helper in stalled:
                helper.resume()
            assert_recovers(server)
        assert server.workers() == workers


@pytest.mark.parametrize("daemon", ["on", "off"])
def test_four_nginx_workers_take_at_most_four_tasks_each(make_site, daemon):
    def tasks():
        return sum(len(process.read_threads("stat")) for process in server.family.members())

    server = Nginx(make_site())
    server.worker_count = 4
    server.launch_options = ["-g", f"daemon {daemon};"]
    with server:
        wait_for(lambda: tasks() == 1 + 4 + 2, "the master, idle workers and the standbys alone")
        for worker in server.workers():
            with server.only(worker):
                for _ in range(20):
                    server.visit()
        assert tasks() <= 4 * 4
