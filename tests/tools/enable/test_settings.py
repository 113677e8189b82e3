"""On each OpenSSL, a program with no link has the same settings on an enabled machine."""

import shutil

import pytest

from support.programs import SOURCE, run
from tools.enable.machine import CONFIG, FOLDER, MODULE
from tools.run.test_run_settings import (
    EVERYTHING,
    POLICY,
    PROBE,
    SECTIONS,
    STRICT,
    TLS,
    build_probe,
    config,
    providers,
)

OURS = "provider privcall-service"
FEDORA = f"""{STRICT}openssl_conf = openssl_init
[openssl_init]
providers = provider_sect
ssl_conf = ssl_module
alg_section = evp_properties
[evp_properties]
[provider_sect]
default = default_sect
[default_sect]
activate = 1
.include /etc/pki/openssl.d
[ ssl_module ]
system_default = crypto_policy
[ crypto_policy ]
.include = /etc/pki/opensslcnf.config
"""
# A configuration, and lines that show it to be in force.
KEPT = {
    "nothing": ("", ["provider default"]),
    "everything": (config(EVERYTHING, STRICT), [POLICY, "object known", "random HASH-DRBG"]),
    "Fedora": (FEDORA, [POLICY, "provider base"]),
    "fips=yes": (config("alg_section = my_properties"), ["fips 1"]),
    "included file": (".pragma abspath:on\n.include /etc/pki/policy.cnf\n", [POLICY]),
    "legacy": (providers(default="on", legacy="on"), ["provider legacy", POLICY]),
    "default not activated": (providers(default="empty"), ["provider default", POLICY]),
    "an unused section": (f"[openssl_init]\n{TLS}{SECTIONS}", ["least protocol 0"]),
}


@pytest.fixture(scope="module")
def probe(openssl, tmp_path_factory):
    return build_probe(openssl, tmp_path_factory.mktemp("probe") / "probe")


def settings(machine, *command):
    """conda-forge's builds have a file of their own, so this names the machine's."""
    result = machine.run("env", f"OPENSSL_CONF={CONFIG}", *command)
    assert result.stderr == ""
    return sorted(result.stdout.splitlines())


def append(machine, text):
    machine.write(CONFIG, machine.file(CONFIG).read_text() + text)


@pytest.mark.parametrize("name", KEPT)
def test_the_settings_are_kept_with_the_module_and_without_it(machine, probe, name):
    text, signs = KEPT[name]
    machine.write(CONFIG, text)
    machine.write("/etc/pki/policy.cnf", config(TLS))
    machine.write("/etc/pki/opensslcnf.config", "TLS.MinProtocol = TLSv1.3\n")
    machine.write("/etc/pki/openssl.d/a.conf", "[provider_sect]\nbase = b\n[b]\nactivate = 1\n")
    before = settings(machine, probe)
    assert set(signs) <= set(before)

    machine.privcall("enable")
    assert settings(machine, probe) == sorted([*before, OURS])
    machine.write(MODULE, "damaged")
    assert settings(machine, probe) == before
    machine.file(MODULE).unlink()
    assert settings(machine, probe) == before
    shutil.rmtree(machine.file(FOLDER))
    assert settings(machine, probe) == before


def test_the_settings_are_kept_whichever_of_our_files_may_not_be_read(machine, probe):
    without_rights = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    machine.write(CONFIG, config(EVERYTHING, STRICT))
    before = settings(machine, *without_rights, probe)
    machine.privcall("enable")
    for path in (MODULE, f"{FOLDER}/openssl$3.cnf", f"{FOLDER}/last.cnf", FOLDER):
        machine.file(path).chmod(0)
        assert settings(machine, *without_rights, probe) == before


def test_a_program_that_loads_its_own_providers_keeps_them_and_its_ciphers(machine, openssl):
    def listed(*command):
        return settings(
            machine, openssl.program, *command, "-provider", "default", "-provider", "base"
        )

    ciphers = listed("ciphers", "-s")
    machine.privcall("enable")
    assert listed("ciphers", "-s") == ciphers and "ECDHE-RSA" in ciphers[0]
    assert {"  base", "  default", "  privcall-service"} <= set(listed("list", "-providers"))


def test_a_machine_where_a_program_may_load_only_fips_is_refused(machine):
    """Debian 12 has no such module, so another stands in for it."""
    folder = run(["pkg-config", "--variable=modulesdir", "libcrypto"]).stdout.strip()
    fips = f"[my_fips]\nmodule = {folder}/legacy.so\n"

    def listed():
        return settings(machine, "openssl", "list", "-providers", "-provider", "fips")

    machine.write(CONFIG, providers(fips="my_fips") + fips)
    assert "for a program that loads fips" in machine.privcall("enable", check=False).stderr
    assert "  fips" in listed() and "  default" not in listed()
    machine.write(CONFIG, providers(default="on", fips="my_fips") + fips)
    machine.privcall("enable")
    assert {"  default", "  fips", "  privcall-service"} <= set(listed())


POLICY_SECTIONS = "[my_ssl]\nsystem_default = my_tls\n[my_tls]\n"
# A file, what is put above it after `enable`, what is put below it, and a sign that this counts.
EDITS = {
    "a line for the last section": (
        f"openssl_conf = start\n[start]\n{TLS}{POLICY_SECTIONS}Options = -SessionTicket\n",
        "",
        "MinProtocol = TLSv1.3\n",
        POLICY,
    ),
    "a first start-up section": ("", "", config(TLS), POLICY),
    "the usual one, above ours": (
        "",
        "openssl_conf = openssl_init\n",
        f"[openssl_init]\n{TLS}{SECTIONS}",
        POLICY,
    ),
    "providers under the usual names": (
        config(TLS, STRICT),
        "",
        "[start]\nproviders = provider_sect\n[provider_sect]\ndefault = default_sect\n"
        "legacy = legacy_sect\n[default_sect]\nactivate = 1\n[legacy_sect]\nactivate = 1\n",
        "provider legacy",
    ),
    "no provider any more": (
        providers(default="on"),
        "",
        "[start]\nproviders = empty\n",
        "provider default",
    ),
    "a dollar in a name": (f".pragma dollarid:on\n{config(TLS)}", "", "a$b = 1\n", POLICY),
    "a variable": (f"a = 1\n{config(TLS)}", "", "[x]\nb = $a\n", POLICY),
}


@pytest.mark.long
@pytest.mark.parametrize("name", EDITS)
def test_a_later_edit_means_what_it_would_have_meant(machine, probe, name):
    text, above, below, sign = EDITS[name]
    machine.write(CONFIG, text)
    machine.privcall("enable")
    machine.write(CONFIG, above + machine.file(CONFIG).read_text() + below)
    enabled = set(settings(machine, probe))

    machine.privcall("disable")
    assert enabled - {OURS} == set(settings(machine, probe)) and sign in enabled


@pytest.mark.x86
@pytest.mark.slow
def test_a_32_bit_program_keeps_its_settings(machine, tmp_path):
    probe = tmp_path / "probe"
    run(["cc", "-m32", PROBE, "-o", probe, "-lssl", "-lcrypto"])
    machine.write(CONFIG, config(EVERYTHING, STRICT))
    before = settings(machine, probe)
    machine.privcall("enable")
    assert settings(machine, probe) == before and POLICY in before


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["-static", "-Wl,-Bstatic"])
def test_a_program_with_its_own_libcrypto_keeps_its_settings(machine, tmp_path, mode):
    probe = tmp_path / "probe"
    libraries = run(["pkg-config", "--static", "--libs", "libssl"]).stdout.split()
    rest = [] if mode == "-static" else ["-Wl,-Bdynamic"]
    run(["cc", PROBE, "-o", probe, mode, *libraries, *rest])
    machine.write(CONFIG, config(EVERYTHING, STRICT))
    before = settings(machine, probe)
    machine.privcall("enable")
    assert set(settings(machine, probe)) - {OURS} == set(before) and POLICY in before


@pytest.mark.conda
@pytest.mark.thorough
@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_an_openssl_without_providers_still_reads_the_file(machine, build, version):
    prefix = build / "openssl" / version
    run([SOURCE / "scripts/install-openssl", version, prefix], timeout=600)
    command = [prefix / "bin/openssl", "req", "-new", "-subj", "/CN=a", "-nodes", "-noout"]
    command += ["-keyout", "/dev/null", "-newkey", "rsa:1024", "-config", CONFIG]
    machine.write(CONFIG, "openssl_conf = start\n[start]\n[req]\ndistinguished_name = start\n")
    machine.privcall("enable")

    def has_errors():
        result = machine.run("env", f"OPENSSL_CONF={CONFIG}", *command, check=False)
        return result.returncode != 0 or "error" in result.stderr

    assert not has_errors()
    append(machine, "[start]\nproviders = req\n")
    assert has_errors()
