"""`make install-module` and its undoing, with Debian's own DKMS and udev in the guest."""

import json
import re
from pathlib import Path

import pytest

from support.cmocka import GUEST
from support.programs import SOURCE, run

STEP = re.compile(r"^@@ (?!status \d)(.*?)\n(.*?)^@@ status (\d+)", re.MULTILINE | re.DOTALL)
JOIN_THE_GROUP = "usermod -aG privcall"
THOROUGH = pytest.mark.thorough


def cached(command, series="6.1"):
    script = SOURCE / "scripts/guest-kernel"
    return run([script, "--kernel", series, command], timeout=600).stdout.strip()


def build_installed_sources(stage, series):
    """Gives the folder that DKMS would have Kbuild work in."""
    run(["make", "-C", SOURCE, "install-module", f"DESTDIR={stage}"])
    (folder,) = stage.glob("usr/src/privcall-*/src/backends/ring/kernel")
    kbuild = ["make", "-j2", "-C", f"{cached('fetch', series)}/headers", f"M={folder}"]
    run([*kbuild, "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules"], timeout=400)  # BTF needs pahole
    return folder


@pytest.mark.slow
@THOROUGH
def test_the_installed_sources_build_by_themselves_for_the_newer_kernel(tmp_path):
    assert (build_installed_sources(tmp_path, "6.12") / "privcall.ko").is_file()


def test_a_staged_install_is_files_alone_and_is_undone(tmp_path):
    stage = tmp_path / "Ann's stage"
    run(["make", "-C", SOURCE, "install-module", f"DESTDIR={stage}"])
    (sources,) = stage.glob("usr/src/privcall-*")
    version = sources.name.removeprefix("privcall-")
    assert f"PACKAGE_VERSION={version}\n" in (sources / "dkms.conf").read_text()
    assert (stage / "etc/udev/rules.d/70-privcall.rules").is_file()
    assert (stage / "etc/modules-load.d/privcall.conf").read_text() == "privcall\n"

    run(["make", "-C", SOURCE, "uninstall-module", f"DESTDIR={stage}"])
    assert not list(stage.rglob("*privcall*"))


@pytest.fixture(
    scope="module",
    params=[
        "6.1-outside",
        pytest.param("6.1-inside", marks=THOROUGH),
        pytest.param("backports-outside", marks=THOROUGH),
    ],
)
def case(request):
    """The kernel, and whether the module is compiled inside the guest or outside."""
    return request.param.split("-")


@pytest.fixture(scope="module")
def release(case):
    return Path(cached("fetch", case[0]), "release").read_text().strip()


@pytest.fixture(scope="module")
def said(build, case, tmp_path_factory):
    """Runs dkms_session.sh once. Gives a step's output, having checked whether it succeeded."""
    series, compiled = case
    folders = [cached("fetch", series), cached("tools"), build]
    session = ["tests/backends/ring/dkms_session.sh", *folders]
    if compiled == "outside":
        session.append(build_installed_sources(tmp_path_factory.mktemp("stage"), series))
    guest = [GUEST, "--kernel", series, "--no-module", "--timeout", "780", "--"]
    transcript = run([*guest, *session], cwd=SOURCE, timeout=800).stdout
    print(transcript)
    steps = {name: (output, int(status)) for name, output, status in STEP.findall(transcript)}

    def output_of(name, succeeds=True):
        output, status = steps[name]
        assert (status == 0) == succeeds, output
        return output.strip()

    return output_of


@pytest.mark.slow
@pytest.mark.guest
class TestInTheGuest:
    def test_dkms_builds_signs_and_loads_the_module(self, said, release):
        assert JOIN_THE_GROUP in said("install")
        assert said("status").endswith(f", {release}, x86_64: installed")
        assert "DKMS" in said("signer")

    def test_the_rule_opens_the_device_to_the_group_alone(self, said):
        assert said("device") == said("boot") == "660 root privcall"
        assert said("no rule") == "600 root root"

    def test_a_member_runs_the_password_example(self, said):
        assert said("member").split() == ["rejected", "accepted"]
        assert ring_by_doctor(said("doctor of member"))["works"]

    def test_another_user_is_told_how_to_join(self, said):
        assert JOIN_THE_GROUP in said("stranger", succeeds=False)
        assert JOIN_THE_GROUP in ring_by_doctor(said("doctor of stranger"))["problem"]

    def test_a_step_out_of_turn_is_refused_with_the_next_step(self, said, release):
        assert f"apt install linux-headers-{release}" in said("no headers", succeeds=False)
        assert "make uninstall-module" in said("install again", succeeds=False)
        assert "nothing was removed" in said("uninstall in use", succeeds=False)

    def test_dkms_passes_over_a_kernel_that_is_too_new(self, said):
        assert "BUILD_EXCLUSIVE" in said("newer kernel", succeeds=False)

    def test_removal_leaves_nothing(self, said):
        assert "updates/dkms/privcall.ko" in said("before")
        said("uninstall")
        assert said("after") == ""


def ring_by_doctor(report):
    (ring,) = (entry for entry in json.loads(report)["backends"] if entry["name"] == "ring")
    return ring
