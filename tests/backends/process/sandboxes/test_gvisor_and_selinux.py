"""Open names gVisor and SELinux. The quick tests put false files in /proc, and inject a denial."""

import json
from pathlib import Path

import pytest

from backends.process.sandboxes.filters import facts_in
from support import cmocka
from support.programs import run

pytestmark = [pytest.mark.slow, pytest.mark.root]

HTTPD = "system_u:system_r:httpd_t:s0"
WITH_FALSE_PROC = """
    mount -t tmpfs none /proc
    mount -t tmpfs none /sys/fs
    mkdir -p /proc/thread-self/attr /sys/fs/selinux
    touch /proc/thread-self/status
    echo "$VERSION" >/proc/version
    printf %s "$LABEL" >/proc/thread-self/attr/current
    [ -z "$MODE" ] || printf %s "$MODE" >/sys/fs/selinux/enforce
    exec strace -f -o /dev/null -e "inject=execveat:error=${ERROR:-EACCES}" "$0"
"""


def error_with(build, **settings):
    variables = [f"{name}={value}" for name, value in settings.items()]
    script = ["sh", "-ec", WITH_FALSE_PROC, build / "tests/process-filtered"]
    facts = facts_in(run([*cmocka.as_root(), "unshare", "-m", "env", *variables, *script]).stdout)
    assert facts["end"] == "refused"
    return facts["error"]


@pytest.mark.parametrize(
    ("version", "is_gvisor"),
    [
        ("4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016", True),
        ("4.19.0-gvisor #1 SMP", True),
        ("6.1.0-40-amd64 (debian-kernel@lists.debian.org) #1 SMP PREEMPT_DYNAMIC", False),
    ],
)
def test_gvisor_is_known_by_its_version(build, version, is_gvisor):
    assert ("gVisor" in error_with(build, VERSION=f"Linux version {version}")) == is_gvisor


@pytest.mark.thorough
def test_the_real_gvisor_is_refused_by_open_and_by_the_doctor(build, tmp_path):
    runsc = [*cmocka.as_root(), "runsc", f"--root={tmp_path}", "--network=none", "--ignore-cgroups"]
    facts = facts_in(run([*runsc, "do", build / "tests/process-filtered"]).stdout)
    command = ["env", "CC=false", build / "bin/privcall", "doctor", "--json"]
    doctor = run([*runsc, "do", *command], check=False)

    assert facts["end"] == "refused"
    assert "this is gVisor" in facts["error"] and "run the program on Linux" in facts["error"]
    assert doctor.returncode == 1
    assert json.loads(doctor.stdout)["backends"][0]["problem"] == facts["error"]


@pytest.mark.parametrize("mode", ["1", ""], ids=["enforcing", "hidden"])
def test_a_denial_names_selinux_the_domain_and_the_next_step(build, mode):
    error = error_with(build, LABEL=HTTPD, MODE=mode)
    assert "cannot run the vault's program" in error
    assert "SELinux confines this program as httpd_t " in error and "audit2allow" in error


@pytest.mark.parametrize(
    "settings",
    [
        {"LABEL": HTTPD, "MODE": "0"},
        {"LABEL": HTTPD, "MODE": "1", "ERROR": "ENOMEM"},
        {"LABEL": "kernel"},
        {"LABEL": ":namespace:profile (enforce)"},
        {"LABEL": ""},
    ],
    ids=["permissive", "another errno", "no policy", "AppArmor", "no label"],
)
def test_selinux_is_not_blamed_where_it_cannot_be_the_cause(build, settings):
    error = error_with(build, **settings)
    assert "cannot run the vault's program" in error and "SELinux" not in error


@pytest.mark.thorough
@pytest.mark.guest
def test_the_real_selinux_is_named_and_a_vault_lives_once_it_is_allowed(build, tmp_path):
    policy = tmp_path / "policy"
    run(["secilc", "-o", policy, "-f", "/dev/null", Path(__file__).with_name("policy.cil")])
    script = """
        mount -t selinuxfs none /sys/fs/selinux
        dd if="$1" of=/sys/fs/selinux/load bs=1M status=none
        echo 1 >/sys/fs/selinux/enforce
        for domain in server_t allowed_t; do
            (printf "system_u:system_r:$domain" >/proc/self/attr/exec && exec "$0")
            echo ---
        done
    """
    guest = [cmocka.GUEST, "--no-module", "--append", "security=selinux", "--"]
    printed = run([*guest, "sh", "-ec", script, build / "tests/process-filtered", policy]).stdout
    denied, allowed, _ = map(facts_in, printed.split("---"))

    assert denied["end"] == "refused"
    assert "SELinux confines this program as server_t " in denied["error"]
    assert (allowed["end"], allowed["error"]) == ("lived", "")
