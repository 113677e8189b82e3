"""What pip makes of the source, and the package beside the newest libraries."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from support import cmocka, installation
from support.programs import SOURCE, run

pytestmark = pytest.mark.long

FIRST_EXAMPLE = installation.blocks("python.md", "python")[0]
USERS_CODE = """
import privcall
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import x25519

key = privcall.load_private_key("site.key")
x509.CertificateBuilder().sign(key, None)
if isinstance(key, x25519.X25519PrivateKey):
    privcall.Secret.from_env("NAME").mac("this is no bytes")
"""


def test_the_wheel_works_for_a_user_with_no_root_no_compiler_and_no_clone(wheel, public, site):
    home = shutil.copytree(site, public / "home")
    for path in home, *home.iterdir():
        path.chmod(0o777)
    as_user = [*cmocka.as_user(), "env", "-i", f"HOME={home}", "PATH=/nowhere"]
    python = [*as_user, home / "venv/bin/python"]
    options = ["--without-pip", "--system-site-packages"]
    run([*as_user, "/usr/bin/python3", "-m", "venv", *options, "venv"], cwd=home)
    (pip,) = Path("/usr/share/python-wheels").glob("pip-*.whl")

    run([*python, pip / "pip", "install", "--no-index", wheel], cwd=home)

    then = "print(jwt.decode(token, key.public_key(), ['ES256']))"
    for example in (FIRST_EXAMPLE, *installation.blocks("../README.md", "python")):
        assert run([*python, "-c", example + then], cwd=home).stdout == "{'sub': 'ada'}\n"


def test_the_wheel_has_our_version_and_needs_only_the_systems_libraries(wheel, tmp_path):
    (version,) = re.findall(r"privcall VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())
    module = zipfile.ZipFile(wheel).extract("privcall/_native.abi3.so", tmp_path)

    assert wheel.name.startswith(f"privcall-{version}-cp311-abi3-linux_")
    needed = re.findall(r"\(NEEDED\).*\[(lib\w+)", run(["readelf", "-d", module]).stdout)
    assert set(needed) == {"libcrypto", "libc"}
    assert run(["nm", "-D", "--defined-only", "-j", module]).stdout == "PyInit__native\n"


def test_the_other_tests_pass_with_the_newest_cryptography(python, build):
    tests = sorted(SOURCE.glob("tests/bindings/python/test_*.py"))
    command = [python("newest"), "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    assert " passed" in run(command, env={"PRIVCALL_BUILD": str(build)}, timeout=800).stdout


def test_a_strict_type_check_passes_the_package_and_finds_a_users_one_mistake(python, tmp_path):
    (tmp_path / "user.py").write_text(USERS_CODE)
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-django.*]\nignore_missing_imports = true\n")
    mypy = [python("newest"), "-m", "mypy", "--strict", "--no-error-summary"]

    run([*mypy, SOURCE / "bindings/python/privcall"], cwd=tmp_path, timeout=400)
    example = SOURCE / "examples/python/web/notes.py"
    output = run([*mypy, example, "user.py"], cwd=tmp_path, check=False, timeout=400).stdout

    assert re.fullmatch(r'user.py:9: error: Argument 1 to "mac" .*\n', output)


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("libcrypto", "cannot find libcrypto"),
        ("libseccomp", "cannot find: libseccomp"),
        ("Python.h", "Python.h is missing"),
    ],
)
def test_a_build_names_what_it_lacks(bare_python, tmp_path, missing, message):
    for name in {"libcrypto", "libssl", "libseccomp", "libelf"} - {missing}:
        (tmp_path / f"{name}.pc").write_text("Name: any\nDescription:\nVersion: 3.5.0\n")
    command = [bare_python("newest"), "-m", "pip", "wheel", "--no-build-isolation", SOURCE]
    env = {"PKG_CONFIG_LIBDIR": str(tmp_path), "CMAKE_ARGS": f"-DPython_INCLUDE_DIR={tmp_path}"}

    result = run(command, env=env, cwd=tmp_path, check=False, timeout=400)

    assert result.returncode != 0 and message in result.stderr


@pytest.mark.thorough
def test_it_installs_from_the_top_of_a_clone_and_leaves_that_as_it_was(tmp_path, site):
    clone = installation.clone(tmp_path / "clone")
    before, python = set(clone.rglob("*")), tmp_path / "venv/bin/python"
    run([sys.executable, "-m", "venv", python.parents[1]])

    run([python, "-m", "pip", "install", ".", "PyJWT"], cwd=clone, timeout=800)

    assert set(clone.rglob("*")) == before
    shutil.rmtree(clone)
    run([python, "-c", FIRST_EXAMPLE], cwd=site)


def test_the_benchmark_reports_each_token_at_each_pace(python, build):
    command = [python("newest"), SOURCE / "bench/python/tokens.py", build / "bin/privcall"]
    rows = run([*command, "--rounds", "2"]).stdout.splitlines()[2:]

    ratio = r" \d+\.\d\d \([\d.]+-[\d.]+\) \|"
    names = [re.fullmatch(rf"\| (.+) \| (\w+) \| [\d.]+ µs \|{ratio * 2}", row) for row in rows]
    tokens = ["ES256", "Fernet, encrypt", "Fernet, decrypt"]
    assert [name.groups() for name in names] == [
        (token, pace) for pace in ("dense", "sparse") for token in tokens
    ]
