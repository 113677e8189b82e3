"""Servers with a linked key on `pkey`: here, or else in the guest."""

import os

import pytest

from keys.servers.audit import audit, results
from keys.servers.clients import gnutls
from keys.servers.processes import wait_for
from keys.servers.recipes import Apache, Haproxy, Nginx, Postgres, Python
from support.pkeys import KEYED_MARKS, has_keys, with_keys
from support.programs import PYTEST_IN_GUEST, SOURCE, run

# In the guest each takes minutes. There, CI has the provider on pkey in tests/host/stack.
pytestmark = [pytest.mark.slow, *KEYED_MARKS, *([] if has_keys() else [pytest.mark.thorough])]

# The time-out is for the emulator.
ON_PKEY = {
    "PRIVCALL_BACKEND": "pkey",
    "PRIVCALL_ACCEPT": "code-gaps",
    "PRIVCALL_TIMEOUT_MS": "60000",
}


def run_in_the_guest(build, request):
    again = [*PYTEST_IN_GUEST, request.node.nodeid]
    command = [*with_keys(), "env", "-u", "PRIVCALL_TEST_WITHOUT_KEYS", *again]
    output = run(command, env={"PRIVCALL_BUILD": str(build)}, cwd=SOURCE, timeout=600).stdout
    assert "\n1 passed in " in output, output


def test_nginx_serves_outlives_a_worker_and_picks_up_a_rotated_key(build, request, make_site):
    if not has_keys():
        run_in_the_guest(build, request)
        return
    site = make_site("P-256")
    server = Nginx(site, env=ON_PKEY)
    server.worker_count = 2
    with server:
        for worker in server.workers():
            with server.only(worker):
                server.visit()
        server.workers()[0].kill()
        wait_for(server.has_workers, "a new worker")
        site.rotate()
        assert not server.serves()
        server.reload()
        for version in ["1.2", "1.3"]:
            gnutls(server.port, site, version)
        assert server.family.helpers() == [] and "[alert]" not in server.log().split("SIGHUP")[-1]
        assert server.master().status("Seccomp") == 2
        # The guard lets no other user read the program.
        if os.geteuid() == 0:
            everyone = [server.master(), *server.workers()]
            report = audit(site, server.master().pid, server.key)
            assert results(report) == {process.pid: "clean" for process in everyone}


@pytest.mark.parametrize("recipe", [Haproxy, Apache, Postgres, Python])
def test_the_other_servers_serve_with_no_helper(build, request, make_site, recipe):
    if not has_keys():
        run_in_the_guest(build, request)
        return
    with recipe(make_site("RSA"), env=ON_PKEY) as server:
        server.visit()
        assert server.family.helpers() == []
