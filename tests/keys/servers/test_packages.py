"""Installing the servers leaves none running or enabled. All of it happens in a mock root."""

import os

import pytest

from support.programs import SOURCE, run

# What Debian's packages do, in short. `status` is how apt-get ends.
INSTALL = """
for service in nginx postgresql other; do
    touch "$DPKG_ROOT/etc/init.d/$service"
    "$DPKG_ROOT/usr/sbin/policy-rc.d" --quiet "$service" start
    echo "$service $?"
done
cat "$DPKG_ROOT"/etc/postgresql-common/createcluster.d/*.conf
exit "$status"
"""
OWN_POLICY = "#!/bin/sh\nexit 104\n"


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


@pytest.mark.parametrize("status", [0, 100])
@pytest.mark.parametrize("has_policy", [False, True])
def test_only_new_servers_are_held_back_and_the_policy_is_put_back(tmp_path, has_policy, status):
    programs, scripts = tmp_path / "usr/sbin", tmp_path / "etc/init.d"
    programs.mkdir(parents=True)
    scripts.mkdir(parents=True)
    (scripts / "postgresql").touch()
    (programs / "pg_updatedicts").touch()
    (scripts / "nginx").touch()  # left by an earlier removal
    write_program(programs / "update-rc.d", '#!/bin/sh\necho update-rc.d "$@"\n')
    if has_policy:
        write_program(programs / "policy-rc.d", OWN_POLICY)
    before = {path: path.read_text() for path in programs.iterdir()}

    env = {"DPKG_ROOT": str(tmp_path), "PATH": f"{programs}:{os.defpath}", "status": str(status)}
    command = ["sh", "-c", INSTALL, "install", "nginx", "postgresql"]
    result = run([SOURCE / "scripts/without-services", *command], env=env, check=False)

    usual = 104 if has_policy else 0
    assert result.returncode == status
    assert result.stdout.splitlines() == [
        "nginx 101",
        f"postgresql {usual}",
        f"other {usual}",
        "create_main_cluster = false",
        "update-rc.d nginx disable",
    ]
    assert {path: path.read_text() for path in programs.iterdir()} == before
    assert not list(tmp_path.rglob("*.conf"))
