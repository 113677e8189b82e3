"""Postfix and Dovecot, which load their key in a process that they start for a connection."""

import json

import pytest

from keys.servers import programs, test_programs
from tools.status.checking import has

pytestmark = [pytest.mark.slow, pytest.mark.root, pytest.mark.thorough]

installed, installing = test_programs.installed, test_programs.installing
NEW_KEY = {**programs.NEW_KEY, "Ed25519": "ed25519"}


def status(program):
    """No client is connected, so the command's own handshake must bring that process about."""
    target = program.unit if program.machine.has_systemd else program.pid()
    result = program.machine.run("privcall", "status", target, "--json", check=False)
    print(result.stdout, result.stderr)
    return json.loads(result.stdout)


@pytest.mark.parametrize("recipe", [programs.Postfix, programs.Dovecot])
def test_it_passes_only_while_its_link_loads(installing, monkeypatch, recipe):
    monkeypatch.setattr(programs, "NEW_KEY", NEW_KEY)
    with installing(recipe) as program:
        for program.kind in NEW_KEY:
            # systemd refuses a sixth start within 10 s.
            if program.machine.has_systemd:
                program.machine.shell("systemctl reset-failed")
            program.make_key()
            program.set_up(plain=True)
            assert has(status(program), "unprotected", "in its memory")
            program.set_up()
            report = status(program)
            assert report["result"] == "protected"
            assert {row["result"] for row in report["ports"]} == {"signed"}
            program.machine.run("privcall", "key", "revoke", program.link)
            assert status(program)["result"] == "unprotected"

        program.machine.shell(f"systemctl restart {program.heading.lower()}")
        cause = "TLS is off" if recipe is programs.Postfix else "no key through a vault"
        assert has(status(program), "unprotected", cause)
