"""`privcall run` adds the provider, and changes nothing else."""

import re
import shutil
import sys

import pytest

from support.programs import SOURCE, run

STRICT = """
openssl_conf = {start}
config_diagnostics = 1
[{start}]
ssl_conf = my_ssl
oid_section = my_oids
{providers}
[my_oids]
myOid = 1.2.3.4.5
[my_ssl]
system_default = my_tls
[my_tls]
MinProtocol = TLSv1.3
CipherString = ECDHE-RSA-AES128-GCM-SHA256
Ciphersuites = TLS_CHACHA20_POLY1305_SHA256
"""
STRICT_CIPHERS = "TLS_CHACHA20_POLY1305_SHA256:ECDHE-RSA-AES128-GCM-SHA256\n"


def providers(*names, activate="activate = 1"):
    lines = "".join(f"{name} = on\n" for name in names)
    return f"providers = provider_sect\n[provider_sect]\n{lines}[on]\n{activate}\n"


def settings(before, env, cwd=None):
    """The ciphers, the active providers and an object's name."""
    ciphers, active, objects = (
        run([*before, "openssl", *command], env=env, cwd=cwd).stdout
        for command in (["ciphers", "-s"], ["list", "-providers"], ["list", "-objects"])
    )
    return ciphers, set(re.findall(r"^  (\w+)$", active, re.MULTILINE)), "myOid" in objects


def assert_only_adds_the_provider(keys, env, times=1):
    ciphers, active, has_oid = settings([], env, keys.folder)
    before = [keys.privcall, "run", "--"] * times
    assert settings(before, env, keys.folder) == (ciphers, active | {"privcall"}, has_oid)
    return ciphers


@pytest.mark.parametrize("start", ["openssl_init", "any_other_name"])
@pytest.mark.parametrize(
    "active", ["", providers("default", activate=""), providers("default", "legacy")], ids=len
)
def test_the_settings_in_openssl_conf_hold(keys, start, active):
    (keys.folder / "my $conf #1.cnf").write_text(STRICT.format(start=start, providers=active))
    for times in (1, 2):
        ciphers = assert_only_adds_the_provider(keys, {"OPENSSL_CONF": "my $conf #1.cnf"}, times)
        assert ciphers == STRICT_CIPHERS


@pytest.mark.parametrize("path", [None, "/etc/ssl/openssl.cnf", "", "/dev/null", "missing"])
def test_the_systems_settings_hold(keys, path):
    assert_only_adds_the_provider(keys, {} if path is None else {"OPENSSL_CONF": path})


def test_the_default_provider_stays_off_where_it_was_turned_off(keys):
    (keys.folder / "conf").write_text(STRICT.format(start="init", providers=providers("base")))
    command = [keys.privcall, "run", "openssl", "list", "-providers"]
    listed = run(command, env={"OPENSSL_CONF": str(keys.folder / "conf")}).stdout
    assert re.findall(r"^  (\w+)$", listed, re.MULTILINE) == ["base", "privcall"]


def test_the_settings_outlast_a_change_of_folder_and_closed_descriptors(keys):
    (keys.folder / "conf").write_text(STRICT.format(start="init", providers=""))
    script = "import subprocess, sys; subprocess.run(sys.argv[1:], cwd='/', close_fds=True)"
    before = [keys.privcall, "run", "--", sys.executable, "-c", script]
    expected = (STRICT_CIPHERS, {"default", "privcall"}, True)
    assert settings(before, {"OPENSSL_CONF": "conf"}, keys.folder) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n[broken\n", "line 2: missing close square bracket"),
        ("openssl_conf = gone\n", "no section [gone]"),
        ("openssl_conf = init\n[init]\nmine = x\n", "cannot keep `mine`"),
        ("openssl_conf = a\n[a]\nssl_conf = a\nssl_conf.2 = a\n", "cannot keep `ssl_conf.2`"),
        ("openssl_conf = init\n[init]\nrandom = gone\n", "no section [gone], which its random"),
    ],
)
def test_settings_that_cannot_be_kept_stop_the_command(keys, text, cause):
    (keys.folder / "conf").write_text(text)
    env = {"OPENSSL_CONF": str(keys.folder / "conf")}
    result = run([keys.privcall, "run", "--", "echo", "ran"], env=env, check=False)
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr


def test_the_command_takes_the_process_over(keys):
    script = "echo $$; exec \"$0\" run -- sh -c 'echo $$; ls /proc/$$/fd; exit 7'"
    result = run(["sh", "-c", script, keys.privcall], check=False)
    outer, inner, *descriptors = result.stdout.split()
    assert (result.returncode, inner, descriptors) == (7, outer, ["0", "1", "2"])


@pytest.mark.parametrize(
    ("arguments", "status"), [([], 2), (["--"], 2), (["-x"], 2), (["/missing"], 127), (["/"], 126)]
)
def test_a_command_that_cannot_run_is_reported(keys, arguments, status):
    result = run([keys.privcall, "run", *arguments], check=False)
    assert result.returncode == status and result.stderr.startswith("privcall run: ")


@pytest.mark.slow
def test_any_prefix_works_even_after_a_move(build, keys):
    run(["cmake", "--install", build, "--prefix", keys.folder / "first"])
    prefix = (keys.folder / "first").rename(keys.folder / 'Ann\'s "é" ${x} #2 \\n')
    keys.privcall = prefix / "bin" / "privcall"
    me = keys.identity("P-256")
    assert keys.openssl("pkey", "-in", me.link, "-pubout").stdout == me.public.read_text()
    assert str(prefix) in run(["ldd", prefix / "lib/ossl-modules/privcall.so"]).stdout
    shutil.rmtree(prefix / "lib/ossl-modules")
    assert "install privcall again" in keys.openssl("version", check=False).stderr


def test_lib_may_be_a_symbolic_link(build, keys):
    prefix, elsewhere = keys.folder / "prefix", keys.folder / "disk" / "lib64"
    (prefix / "bin").mkdir(parents=True)
    (elsewhere / "privcall").mkdir(parents=True)
    (prefix / "lib").symlink_to(elsewhere)
    for program in ("bin/privcall", "lib/privcall/privcall-run"):
        shutil.copy(build / program, prefix / program)
    for name in ("lib/ossl-modules", "lib/privcall/openssl.cnf", "lib/privcall/run"):
        (prefix / name).symlink_to(build / name)
    result = run([prefix / "bin/privcall", "run", "--", "printenv", "PRIVCALL_RUN_MODULE"])
    assert result.stdout == f"{elsewhere.resolve()}/ossl-modules/privcall.so\n"


def test_the_lines_in_the_manual_work(build, keys):
    manual = (SOURCE / "docs/servers.md").read_text()
    lines = re.search(r"```ini\n(openssl_conf.*?)```", manual, re.DOTALL)[1]
    (keys.folder / "conf").write_text(lines.replace("/usr/local", str(build)))
    me = keys.identity("P-256")
    command = ["openssl", "pkey", "-in", me.link, "-pubout"]
    env = {"OPENSSL_CONF": str(keys.folder / "conf")}
    assert run(command, env=env).stdout == me.public.read_text()
    assert run(command, check=False).returncode == 1


def test_a_descendant_that_keeps_only_openssl_conf_has_the_systems_settings(keys):
    script = 'exec env -i PATH="$PATH" OPENSSL_CONF="$OPENSSL_CONF" "$@"'
    before = [keys.privcall, "run", "--", "sh", "-c", script, "sh"]
    assert settings(before, {}) == settings(["env", "-u", "OPENSSL_CONF"], {})


@pytest.mark.slow
def test_settings_in_a_pipe_are_refused(keys):
    result = run([keys.privcall, "run", "true"], env={"OPENSSL_CONF": "/dev/stdin"}, check=False)
    assert result.returncode == 1 and "not a regular file" in result.stderr
