"""On each OpenSSL, a program has the same settings under `privcall run`, or is told why not."""

from pathlib import Path

import pytest

from support.programs import run

PROBE = Path(__file__).with_name("settings_probe.c")
OURS = "provider privcall"
POLICY = "least protocol 0x304"

SECTIONS = """
[my_ssl]
system_default = my_tls
[my_tls]
MinProtocol = TLSv1.3
CipherString = ECDHE-RSA-AES128-GCM-SHA256:@SECLEVEL=3
Options = -SessionTicket
[my_oids]
myOid = 1.2.3.4.5
[my_table]
commonName = max:7
[my_random]
random = HASH-DRBG
digest = SHA512
[my_properties]
default_properties = fips=yes
[on]
activate = 1
[off]
activate = 0
[unclear]
activate = maybe
[bad_oids]
myOid = nonsense
[empty]
"""
TLS = "ssl_conf = my_ssl\n"
STRICT = "config_diagnostics = 1\n"


def config(lines, before=""):
    return f"{before}openssl_conf = start\n[start]\n{lines}\n{SECTIONS}"


def providers(**sections):
    lines = "".join(f"{name} = {section}\n" for name, section in sections.items())
    return config(f"{TLS}providers = my_providers\n[my_providers]\n{lines}")


EVERYTHING = f"{TLS}oid_section = my_oids\nstbl_section = my_table\nrandom = my_random\n"
# A configuration, and lines that show it to be in force on every version.
KEPT = {
    "nothing": ("", ["provider default"]),
    "only diagnostics": (STRICT, ["provider default"]),
    "policy": (config(TLS), [POLICY, "security level 3"]),
    "everything": (
        config(EVERYTHING, STRICT),
        [POLICY, "object known", "longest name 7", "random HASH-DRBG"],
    ),
    "properties": (config("alg_section = my_properties"), ["fips 1"]),
    "included file": (".include parts/policy.cnf\n", [POLICY]),
    "included folder": (".pragma dollarid:on\n.include parts\n", [POLICY]),
    "only base": (providers(base="on"), ["provider base", "no TLS"]),
    "default and base": (providers(default="on", base="on"), ["provider base", POLICY]),
    "default not activated": (providers(default="empty"), ["provider default"]),
    "default off": (providers(default="off"), ["provider default", POLICY]),
    "base off": (providers(base="off"), []),
    "default off and base on": (providers(default="off", base="on"), ["provider base"]),
}


def build_probe(openssl, path, *flags):
    run(["cc", PROBE, "-o", path, *flags, *openssl.flags])
    return path


@pytest.fixture(scope="module")
def probe(openssl, tmp_path_factory):
    return build_probe(openssl, tmp_path_factory.mktemp("probe") / "probe")


@pytest.fixture(scope="module")
def probe_with_own_file(openssl, tmp_path_factory):
    """Its libcrypto is a copy that reads own/openssl.cnf, in the current folder."""
    folder = tmp_path_factory.mktemp("probe")
    (library,) = openssl.lib.glob("libcrypto.so.[0-9]")
    old = run([openssl.program, "info", "-configdir"]).stdout.strip().encode() + b"\0"
    new = library.read_bytes().replace(old, b"own".ljust(len(old), b"\0"))
    (folder / library.name).write_bytes(new)
    return build_probe(openssl, folder / "probe", f"-Wl,-rpath,{folder}")


@pytest.fixture
def launch(build, tmp_path, monkeypatch):
    """Runs a command with `text` as OPENSSL_CONF, under `privcall run` as many times over."""
    monkeypatch.delenv("OPENSSL_CONF", raising=False)
    for part in ("parts/policy.cnf", "own/openssl.cnf"):
        (tmp_path / part).parent.mkdir()
        (tmp_path / part).write_text(config(TLS))

    def launch(*command, text=None, times=1):
        if text is not None:
            (tmp_path / "conf").write_text(text)
        before = [build / "bin/privcall", "run", "--"] * times
        env = {} if text is None else {"OPENSSL_CONF": "conf"}
        return run([*before, *command], env=env, cwd=tmp_path, check=False)

    return launch


def assert_only_adds_the_provider(launch, *command, text=None, times=1):
    """Gives the settings."""
    plain = launch(*command, text=text, times=0).stdout.splitlines()
    result = launch(*command, text=text, times=times)
    assert (sorted(result.stdout.splitlines()), result.stderr) == (sorted([*plain, OURS]), "")
    return plain


def assert_is_refused(result, cause):
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


@pytest.mark.parametrize("name", KEPT)
def test_the_settings_are_kept(launch, probe, name):
    text, signs = KEPT[name]
    assert set(signs) <= set(assert_only_adds_the_provider(launch, probe, text=text))


@pytest.mark.parametrize("name", sorted(KEPT.keys() - {"base off"}))
def test_the_settings_are_kept_for_a_descendant(launch, probe, name):
    assert_only_adds_the_provider(launch, "env", probe, text=KEPT[name][0])


def test_a_line_whose_meaning_depends_on_an_unknown_version_is_refused(launch):
    assert_is_refused(launch("env", "true", text=KEPT["base off"][0]), "`activate` in [off]")


@pytest.mark.parametrize(
    ("text", "first_to_stop", "cause"),
    [
        (config(f"engines = empty\n{TLS}"), "4.0", "OpenSSL 4 has no engines"),
        (providers(default="unclear"), "3.5", "`activate = maybe`"),
    ],
    ids=["engines", "activate"],
)
def test_a_line_that_stops_a_version_is_refused_there(
    launch, openssl, probe, text, first_to_stop, cause
):
    if openssl.version < first_to_stop:
        assert POLICY in assert_only_adds_the_provider(launch, probe, text=text)
    else:
        assert_is_refused(launch(probe, text=text), cause)


@pytest.mark.parametrize(
    ("before", "lines", "sign"),
    [
        ("", f"{TLS}oid_section = bad_oids", POLICY),
        ("", f"oid_section = bad_oids\n{TLS}", "least protocol 0"),
        (STRICT, f"{TLS}oid_section = bad_oids", "no start"),
    ],
    ids=["policy first", "policy last", "diagnostics"],
)
def test_a_line_that_fails_stops_the_same_settings(launch, probe, before, lines, sign):
    plain, under_run = (launch(probe, text=config(lines, before), times=n).stdout for n in (0, 1))
    assert sign in plain.splitlines()
    assert under_run == plain


def test_a_byte_order_mark_is_refused_since_it_would_drop_every_setting(launch, probe):
    text = "\ufeff# Saved by Notepad.\n" + config(TLS)
    assert POLICY in launch(probe, text=text, times=0).stdout
    assert_is_refused(launch(probe, text=text), "byte order mark")


def test_the_settings_that_openssl_ships_are_kept(launch, probe):
    assert_only_adds_the_provider(launch, probe)


@pytest.mark.parametrize("times", [1, 2])
def test_a_program_keeps_the_file_of_its_own_libcrypto(launch, probe_with_own_file, times):
    assert POLICY in assert_only_adds_the_provider(launch, probe_with_own_file, times=times)


def test_the_programs_libcrypto_is_found_through_the_path(launch, probe_with_own_file, monkeypatch):
    monkeypatch.setenv("PATH", f"/missing::{probe_with_own_file.parent}")
    assert POLICY in assert_only_adds_the_provider(launch, "probe")


def test_a_descendant_with_another_file_is_told_so_and_gets_no_provider(
    launch, probe_with_own_file
):
    result = launch("env", probe_with_own_file)
    assert OURS not in result.stdout
    assert "reads own/openssl.cnf" in result.stderr and "OPENSSL_CONF" in result.stderr
    assert_only_adds_the_provider(launch, "env", probe_with_own_file, text=config(TLS))


def test_a_descendant_that_loses_no_setting_gets_the_provider_and_hears_of_any_difference(
    launch, probe_with_own_file, tmp_path
):
    (tmp_path / "own/openssl.cnf").write_text(config("providers = empty"))
    plain = launch(probe_with_own_file, times=0).stdout.splitlines()
    result = launch("env", probe_with_own_file)
    lines = result.stdout.splitlines()
    lines.remove(OURS)
    assert lines == plain or "reads own/openssl.cnf" in result.stderr


def test_a_link_signs_under_the_settings(launch, openssl, keys):
    me = keys.identity("P-256")
    sign = [openssl.program, "dgst", "-sign", me.link, "-out", keys.folder / "signature", me.public]
    assert launch(*sign, text=config(EVERYTHING, STRICT)).returncode == 0
    keys.openssl("dgst", "-verify", me.public, "-signature", "signature", me.public)
