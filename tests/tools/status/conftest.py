"""The fixtures of the servers' tests."""

from keys.servers import conftest as servers

top, privcall, folder, make_site = servers.top, servers.privcall, servers.folder, servers.make_site
service = servers.service
pytest_itemcollected, pytest_pyfunc_call = servers.pytest_itemcollected, servers.pytest_pyfunc_call
