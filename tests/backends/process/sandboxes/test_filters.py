"""Under a seccomp filter a vault works, or open names the call. The program lives either way."""

import collections
import errno
import platform
import re
import signal
from pathlib import Path

import pytest

from backends.process.sandboxes.filters import documented, facts_in, named_calls, service_filter
from support import cmocka
from support.programs import run
from support.toolchain import Project

pytestmark = pytest.mark.slow

ACTIONS = {"kill": [], "errno": ["-e", str(errno.EPERM)]}
HARDENED = "@privileged @resources"
NO_CAPABILITY = "0" * 16
AS_USER = cmocka.as_user()
WITHOUT_SWAP = cmocka.accepting_swap()
OF_OTHER_CPUS = set() if platform.machine() == "x86_64" else documented("On x86-64")

each_action = pytest.mark.parametrize("action", ACTIONS.values(), ids=list(ACTIONS))


@pytest.fixture(scope="module")
def program(build):
    with cmocka.public_copy(build, "process-filtered") as folder:
        yield folder / "process-filtered"


def live(program, *options, before=AS_USER):
    return facts_in(run([*before, *WITHOUT_SWAP, program, *options], cwd=Path("/")).stdout)


def as_root(*changes):
    return [*cmocka.as_root(), "setpriv", *changes]


def ambient(capability):
    return [f"--inh-caps=+{capability}", f"--ambient-caps=+{capability}"]


def with_ambient(capability):
    return as_root(*cmocka.DROP_PRIVILEGES[1:], *ambient(capability))


def assert_confined(facts):
    assert (facts["end"], facts["error"]) == ("lived", "")
    assert (facts["CapPrm"], facts["NoNewPrivs"]) == (NO_CAPABILITY, "1")


def refusal(facts):
    assert facts["end"] == "refused", facts
    return named_calls(facts["error"])


def calls_made(program, *options, before=AS_USER):
    """By all but the test's own first process, and the children of the trial."""
    log = run([*before, *WITHOUT_SWAP, "strace", "-f", program, *options], cwd=Path("/"))
    assert facts_in(log.stdout)["end"] == "lived"
    by_task = collections.defaultdict(list)
    for task, call in re.findall(r"\[pid +(\d+)\] (\w+\(.*)", log.stderr):
        by_task[task].append(call)
    return {
        call.partition("(")[0]
        for calls in by_task.values()
        if '/mem"' not in "".join(calls) and "PR_SET_DUMPABLE" not in calls[0]
        for call in calls
    }


@each_action
@pytest.mark.parametrize("variant", ["", "-k", "-s"], ids=["plain", "keeper", "swap"])
def test_a_vault_lives_under_systemds_hardened_filter(program, action, variant):
    facts = live(program, "-w", *service_filter(HARDENED), *action, *variant.split())

    assert_confined(facts)
    assert facts["memory"] == "closed"
    assert facts["VmLck"] != "0 kB"
    inherited = facts_in(Path("/proc/self/status").read_text())["Seccomp_filters"]
    assert int(facts["Seccomp_filters"]) == int(inherited) + 3  # the test's two, and the helper's


def test_that_filter_does_kill(program):
    pinning = [program, *service_filter(HARDENED), "--", "taskset", "-c", "0", "true"]
    assert run(pinning, check=False).returncode == -signal.SIGSYS


@pytest.mark.root
@each_action
@pytest.mark.parametrize("variant", ["", "-k"], ids=["plain", "keeper"])
def test_roots_helper_has_no_capability_under_that_filter(program, action, variant):
    facts = live(program, *service_filter(HARDENED), *action, *variant.split(), before=as_root())

    assert_confined(facts)
    assert (set(facts["Uid"].split()), set(facts["Gid"].split())) == ({"0"}, {"65534"})


@pytest.mark.root
@pytest.mark.parametrize("denied", ["capset", "setgroups sched_setaffinity"])
def test_roots_helper_still_becomes_nobody_where_it_may(program, denied):
    facts = live(program, "-d", denied, before=as_root())

    assert_confined(facts)
    assert set(facts["Uid"].split()) == {"65534"}


@pytest.mark.root
@each_action
def test_an_ambient_capability_is_dropped_without_capset(program, action):
    before = with_ambient("net_bind_service")
    assert_confined(live(program, *service_filter(HARDENED), *action, before=before))


@pytest.mark.root
@each_action
@pytest.mark.parametrize(
    ("before", "call"),
    [
        (["--bounding-set=-setpcap"], "capset"),
        (["--bounding-set=-setgid"], "capset"),
        (with_ambient("dac_read_search"), "capset"),
    ],
    ids=["root without setpcap", "root without setgid", "a user that reads any file"],
)
def test_a_helper_that_would_keep_a_privilege_does_not_start(program, action, before, call):
    before = before if "setpriv" in before else as_root(*before)
    assert call in refusal(live(program, *service_filter(HARDENED), *action, before=before))


@pytest.mark.root
@each_action
def test_a_helper_never_keeps_a_set_uid_programs_user(program, action):
    """Older kernels take that user away at the exec after the filter, and leave nothing to drop."""
    before = as_root("--ruid=54321", "--euid=54322")
    facts = live(program, *service_filter(HARDENED), *action, before=before)

    if facts["end"] == "lived":
        assert set(facts["Uid"].split()) == {"54321"}
    else:
        assert "setresuid" in refusal(facts)


@pytest.mark.root
@each_action
def test_a_helper_that_would_start_readable_does_not_start(program, action):
    options = ["-c", *service_filter(HARDENED), *action]
    assert "capset" in refusal(live(program, *options, before=with_ambient("dac_read_search")))


@pytest.mark.root
@pytest.mark.parametrize("is_root", [True, False], ids=["root", "a user that reads any file"])
def test_its_user_cannot_read_a_helper_that_has_only_just_started(program, is_root):
    """strace stops the helper at its exec, before it has made itself undumpable.

    It has a keeper, since the kernel continues a stopped process whose group becomes an orphan.
    """
    script = """
        log=$1
        read -ra powerless <<<"$2"
        strace -f -o "$log" -e trace=execveat -e inject=execveat:signal=STOP "${@:3}" &
        stopped() { grep -s 'stopped by SIGSTOP' "$log" | sed -n "$1s/ .*//p" | grep .; }
        until trial=$(stopped 1); do sleep 0.02; done
        kill -CONT "$trial"
        until helper=$(stopped 2); do sleep 0.02; done
        for pid in "$helper" self; do
            "${powerless[@]}" sh -c 'true <"/proc/$0/mem"' "$pid" && echo open || echo closed
        done
        grep -e State -e CapPrm "/proc/$helper/status"
        kill -KILL "$helper"
        wait
        rm "$log"
    """
    if is_root:
        powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        command = [program, "-k", *service_filter(HARDENED)]
    else:
        powerless = cmocka.DROP_PRIVILEGES
        command = [*powerless, *ambient("dac_read_search"), program, "-k", "-c", "-d", "reboot"]
    arguments = [program.with_name("stops"), " ".join(powerless), *command]
    printed = run([*cmocka.as_root(), "bash", "-ec", script, "bash", *arguments]).stdout
    facts = facts_in(printed)

    assert printed.split()[:2] == ["closed", "open"]
    assert (facts["State"], facts["CapPrm"]) == ("t (tracing stop)", NO_CAPABILITY)


@each_action
def test_each_forbidden_call_is_named_or_done_without(program, action):
    survivable = documented() - documented("Before") - OF_OTHER_CPUS
    # glibc would abort the test's own thread, where rseq had worked for the first and then failed.
    before = [*AS_USER, "env", "GLIBC_TUNABLES=glibc.pthread.rseq=0"]
    outcomes = {call: live(program, "-d", call, *action, before=before) for call in survivable}

    refused = {call for call, facts in outcomes.items() if facts["end"] != "lived"}
    assert {call: refusal(outcomes[call]) for call in refused} == {call: [call] for call in refused}
    needed = documented("Needed") | (documented("On x86-64") - OF_OTHER_CPUS)
    assert refused == (needed - {"readlink"} if action else needed | documented("May fail"))


@pytest.mark.parametrize("call", ["clone", "rt_sigprocmask", "wait4"])
def test_an_errno_for_a_call_of_the_trial_itself_is_named(program, call):
    assert refusal(live(program, "-d", call, *ACTIONS["errno"])) == [call]


@each_action
def test_rt_sigreturn_is_named_though_the_trial_cannot_make_it(program, action):
    assert refusal(live(program, "-d", "rt_sigreturn", *action)) == ["rt_sigreturn"]


@each_action
def test_all_the_missing_calls_of_a_group_are_named(program, action):
    assert refusal(live(program, *service_filter("@ipc"), *action)) == ["memfd_create", "pipe2"]


def test_the_doctor_names_them_too(program, build):
    doctor = [program, *service_filter("@ipc"), "--", build / "bin/privcall", "doctor"]
    report = run(doctor, env={"CC": "false"}, check=False)
    assert report.returncode == 1 and named_calls(report.stdout) == ["memfd_create", "pipe2"]


@each_action
def test_without_the_calls_that_lock_memory_a_vault_needs_consent_to_swap(program, action):
    options = [program, "-s", *service_filter("@memlock"), *action]
    refused = facts_in(run([*AS_USER, *options]).stdout)
    accepted = facts_in(run([*AS_USER, *options], env={"PRIVCALL_ACCEPT": "swap"}).stdout)

    assert refusal(refused) == ["mlock2", "mlockall", "munlock"]
    assert "PRIVCALL_ACCEPT=swap" in refused["error"]
    assert_confined(accepted)


def test_a_program_that_locks_its_memory_outlives_a_filter_on_munlock(program):
    before = [*AS_USER, "prlimit", f"--memlock={8 << 20}"]
    assert refusal(live(program, "-l", "-d", "munlock", before=before)) == ["munlock"]


def test_the_manuals_list_is_enough(program):
    assert_confined(live(program, "-s", "-k", "-a", " ".join(documented())))


@pytest.mark.root
def test_the_manuals_list_is_what_a_vault_calls(program):
    # These come only with a stopped helper, a terminal that stays, or no vDSO and no rseq.
    rare = {"nanosleep", "ioctl", "setsid", "clock_gettime", "getcpu", "restart_syscall"}
    # Whether glibc makes these depends on its version and on the CPU.
    foreign = documented("On x86-64") | {"clone3"}
    made = calls_made(program, "-t", "-s", "-k", before=as_root())

    assert made - documented() == set()
    assert documented() - made - rare - foreign == set()


def test_an_ordinary_users_vault_makes_no_call_that_it_has_no_use_for(program):
    useless = documented("Only to drop") | {"munlock", "mlockall"}
    assert calls_made(program) & useless == set()


def test_a_filter_that_allows_it_leaves_threads_pinned(program):
    assert "sched_setaffinity" in calls_made(program, *service_filter("@privileged"))
    assert "sched_setaffinity" not in calls_made(program, *service_filter(HARDENED))


def test_a_vault_that_dies_of_its_own_call_names_the_filter(program, build, tmp_path):
    project = Project(build, tmp_path)
    project.build("#include <sys/stat.h>\nPRIVCALL_DEFINE(ping) { umask(0); return 42; }")
    project.call()

    outcome = project.run(program, "-d", "umask", "--", "./a.out", check=False)
    assert "a system-call filter" in outcome.stdout


@pytest.mark.parametrize(
    "where",
    [[]] if cmocka.has_core_dumps() else [pytest.param(cmocka.IN_GUEST, marks=pytest.mark.guest)],
    ids=["where it could"],
)
def test_the_trial_leaves_no_core_dump(program, where):
    """The control is a filter that kills the child before it can make itself undumpable."""
    script = """
        cd "$(mktemp -d)"
        trap 'rm -r "$PWD"' EXIT
        ulimit -c "$(ulimit -Hc)"
        cores() { "$0" "$@" >/dev/null; ls | wc -l; }
        cores -d sched_setaffinity
        cores -d sched_setaffinity -- "$0" -d prctl -e 1
        cores -d prctl
    """
    assert run([*where, "bash", "-ec", script, program]).stdout.split() == ["0", "0", "1"]
