"""scripts/guest passes a command through faithfully, and never passes a failed kernel."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from support.programs import SOURCE, run

GUEST = SOURCE / "scripts/guest"
TIMED_OUT = 124
GUEST_FAILED = 125

DESCRIBE_MACHINE = """
    uname -r
    id -u
    nproc
    grep -m1 vendor_id /proc/cpuinfo | cut -d' ' -f2
    grep -m1 flags /proc/cpuinfo | grep -owE 'fsgsbase|la57|ospke|pti|smap|smep|xsave' |
        sort | xargs
    ls /sys/class/net | xargs
    cat /sys/class/net/lo/flags
    test -c /dev/privcall && echo loaded || echo unloaded
"""


def in_guest(script, *options, **settings):
    return run([GUEST, *options, "--", "sh", "-ec", script], timeout=800, **settings)


@pytest.mark.guest
def test_streams_arguments_and_status_pass_unchanged(tmp_path):
    folder = tmp_path / "a folder's name"
    folder.mkdir()
    noise = random.Random(1).randbytes(300_000)
    (folder / "noise").write_bytes(noise[::-1])
    arguments = ["two words", "", "'\"\\", "$HOME `id` *", "line\nbreak", "--", "é"]
    script = 'cat; printf "%s\\0" "$@"; cat noise >/dev/stderr; rm noise; touch new; exit 42'

    result = subprocess.run(
        [GUEST, "--", "sh", "-c", script, "sh", *arguments],
        input=noise,
        capture_output=True,
        cwd=folder,
        check=False,
    )

    assert result.returncode == 42, result.stderr[-2000:]
    assert result.stdout == noise + "".join(f"{word}\0" for word in arguments).encode()
    # On a machine's first run, a note about fetching the kernel comes before it.
    assert result.stderr.endswith(noise[::-1])
    assert [path.name for path in folder.iterdir()] == ["noise"]


@pytest.mark.guest
@pytest.mark.parametrize(
    ("kernel", "series", "cpu", "vendor"),
    [
        ("6.1", "6.1.", "amd", "AuthenticAMD"),
        ("6.12", "6.12.", "intel", "GenuineIntel"),
        pytest.param("backports", "7.", "intel", "GenuineIntel", marks=pytest.mark.thorough),
    ],
)
def test_guest_is_the_machine_that_ring_needs(kernel, series, cpu, vendor):
    result = in_guest(DESCRIBE_MACHINE, "--kernel", kernel, "--cpu", cpu)

    release, *facts = result.stdout.splitlines()
    assert release.startswith(series)
    flags = "fsgsbase ospke pti smap smep xsave"
    assert facts == ["0", "2", vendor, flags, "lo", "0x9", "loaded"]
    assert result.stderr == "" or result.stderr.startswith("guest-kernel: fetching")


@pytest.mark.guest
@pytest.mark.thorough
def test_options_can_take_each_of_those_away():
    script = DESCRIBE_MACHINE + 'modinfo -F name "$PRIVCALL_MODULE"'

    result = in_guest(script, "--no-module", "--append", "pti=off", "--cpu", "amd,smep=off")

    flags = "fsgsbase ospke smap xsave"
    assert result.stdout.splitlines()[4:] == [flags, "lo", "0x9", "unloaded", "privcall"]


@pytest.mark.guest
@pytest.mark.thorough
def test_a_hardened_guest_keeps_the_kernels_own_defences():
    script = "cat /sys/devices/system/cpu/vulnerabilities/spectre_v2; dmesg | grep auto-init"

    result = in_guest(script, "--hardened")

    assert result.stdout.startswith("Mitigation: ")
    assert "heap alloc:on" in result.stdout


@pytest.mark.guest
@pytest.mark.thorough
def test_what_a_command_leaves_running_does_not_hold_the_guest():
    result = in_guest("sleep 1000 </dev/privcall & echo started; kill -KILL $$", check=False)

    assert (result.returncode, result.stdout, result.stderr) == (137, "started\n", "")


@pytest.mark.guest
@pytest.mark.parametrize(
    ("script", "cause", "logged"),
    [
        ("echo 'WARNING: planted' >/dev/kmsg", "the kernel warned", "WARNING: planted"),
        ("echo 512 >/proc/sys/kernel/tainted", "the kernel warned", "privcall"),
        ("echo c >/proc/sysrq-trigger", "before the end", "Kernel panic"),
        pytest.param(
            "echo o >/proc/sysrq-trigger; sleep 100",
            "before the end",
            "Power down",
            marks=pytest.mark.thorough,
        ),
    ],
    ids=["warning", "taint", "panic", "power-off"],
)
def test_kernel_trouble_fails_the_run_and_shows_the_log(script, cause, logged):
    result = in_guest(script, check=False)

    assert result.returncode == GUEST_FAILED
    assert cause in result.stderr
    assert logged in result.stderr


@pytest.mark.guest
def test_time_out_fails_the_run():
    result = in_guest("sleep 1000", "--timeout", "2", check=False)

    assert result.returncode == TIMED_OUT
    assert "--timeout" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "no command"),
        (["--"], "no command"),
        (["--fast", "--", "true"], "--fast"),
        (["--cpu", "arm", "--", "true"], "amd or intel"),
        (["--kernel", "5.4", "--", "true"], "6.1, 6.12 or backports"),
        (["--timeout", "soon", "--", "true"], "soon"),
        (["--append"], "needs a value"),
    ],
)
def test_mistaken_option_is_named(arguments, named):
    result = run([GUEST, *arguments], check=False)

    assert result.returncode == GUEST_FAILED
    assert named in result.stderr


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize("kernel", ["6.1", "6.12", "backports"])
def test_sparse_finds_a_planted_fault_and_nothing_else_in_the_module(kernel, tmp_path):
    for folder in ("scripts", "src/abi", "src/backends/ring/kernel"):
        shutil.copytree(SOURCE / folder, tmp_path / folder)
    with (tmp_path / "src/backends/ring/kernel/vault.c").open("a") as source:
        source.write("int peek(int __user *at);\nint peek(int __user *at) { return *at; }\n")
    script = [tmp_path / "scripts/guest-kernel", "--kernel", kernel]

    module = Path(run([*script, "module"], timeout=600).stdout.strip())
    result = run([*script, "sparse"], check=False, timeout=600)
    shutil.rmtree(module.parents[4])  # the cache has a folder for each copy of the project

    finding, verdict = result.stderr.splitlines()
    assert "vault.c" in finding and "dereference of noderef expression" in finding
    assert result.returncode == 1 and "sparse has findings" in verdict
