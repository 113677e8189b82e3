"""privcall cross-compiles as the manual says, and works on aarch64 with each size of page."""

import pytest

from support import cmocka, installation
from support.programs import PYTEST_IN_GUEST, SOURCE, run

pytestmark = [pytest.mark.thorough, pytest.mark.guest]

TESTS = SOURCE / "tests"
PROGRAMS = {
    "conformance": ["backends/conformance"],
    "process-user": ["backends/process/user"],
    "regions": ["regions/every_backend", "regions/mprotect"],
}
IN_PYTHON = [
    "tools/audit/test_audit.py::test_this_machine_agrees_with_the_table_on_every_row_that_applies",
    "tools/audit/test_audit.py::test_a_helper_that_can_be_read_is_reported_as_a_leak",
    "tools/doctor/test_doctor.py::test_what_needs_x86_says_so_on_another_cpu_and_only_there",
    "tools/run/test_run_settings.py::test_the_programs_libcrypto_is_found_through_the_path[3.0]",
    "keys/servers/test_proof.py::"
    "test_the_audit_finds_a_plain_key_in_nginx_and_never_a_linked_one[P-256]",
    "keys/servers/test_recipes.py::"
    "test_it_serves_tls_12_and_13_and_a_reload_picks_up_a_rotated_key[Nginx-RSA]",
    "keys/service/test_mailbox.py::test_a_child_lacks_its_parents_page[fork]",
]
each_page_size = pytest.mark.parametrize("pages", [4, 16, 64])


@pytest.fixture(scope="module")
def cross(build):
    """It stays in the build folder, so that the next run has little to compile."""
    folder = build / "aarch64"
    folder.mkdir(exist_ok=True)
    root = run([SOURCE / "scripts/arm-system", "root"], timeout=600).stdout.strip()
    (toolchain,) = installation.blocks("install.md", "cmake")
    (folder / "arm.cmake").write_text(toolchain.replace("/srv/arm64", root))
    options = ["--toolchain", folder / "arm.cmake", "-DPRIVCALL_TESTS=ON"]
    run(["cmake", "-S", SOURCE, "-B", folder, "-G", "Ninja", *options])
    # The other tests' programs need sanitizers, which this machine's clang lacks for aarch64.
    targets = ["src/all", "tools/all", "packaging/all", *PROGRAMS]
    targets += ["audit-of-dumpable-helper", "keys-holder"]
    run(["cmake", "--build", folder, "--target", *targets], timeout=800)
    return folder


def in_guest(cross, pages, cpu="neoverse-n1"):
    settings = [f"PRIVCALL_BUILD={cross}", "PRIVCALL_REGION_BACKEND=mprotect"]
    machine = ["--pages", str(pages), "--cpu", cpu, "--share", cross, "--timeout", "800"]
    return [SOURCE / "scripts/arm-guest", *machine, "--", "env", *settings]


@each_page_size
def test_a_cross_built_installation_does_the_main_job(cross, tmp_path, pages):
    """This CPU has SVE, BTI and pointer authentication, and is too slow for the other tests."""
    guest = in_guest(cross, pages, "max,pauth-impdef=on")
    run(["cmake", "--install", cross, "--prefix", cross / "prefix"])
    user = installation.write_tutorial(tmp_path / "user")
    settings = [
        f"{name}={value}" for name, value in installation.environment(cross / "prefix").items()
    ]
    script = 'getconf PAGESIZE && sh "$0"'
    command = [*guest, *settings, "sh", "-c", script, installation.MAIN_JOB]

    output = run(command, cwd=user, timeout=850).stdout

    assert output == f"{pages << 10}\n{installation.MAIN_JOB_OUTPUT}"


@each_page_size
@pytest.mark.parametrize("program", PROGRAMS)
def test_the_suites_in_c_pass(cross, program, pages):
    files = [path for folder in PROGRAMS[program] for path in (TESTS / folder).glob("*.c")]
    command = [*in_guest(cross, pages), *cmocka.DROP_PRIVILEGES, cross / "tests" / program]

    output = run(command, cwd=SOURCE, timeout=850).stdout

    assert f"{len(cmocka.names_in(*files))} passed, 0 failed" in output.splitlines(), output


@each_page_size
def test_the_audit_and_nginx_with_a_linked_key_pass(cross, pages):
    again = [*PYTEST_IN_GUEST, *(f"tests/{test}" for test in IN_PYTHON)]

    output = run([*in_guest(cross, pages), *again], cwd=SOURCE, timeout=850).stdout

    assert f"\n{len(IN_PYTHON)} passed in " in output, output
