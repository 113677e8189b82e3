"""The patches apply, change nothing until asked, and then stop the paper's attacks."""

import re
import sys
from pathlib import Path

import pytest

from support.programs import SOURCE, run

LINUX = SOURCE / "src/sealed/linux"
PATCHES = sorted(LINUX.glob("patches/*.patch"))


@pytest.mark.long
def test_the_patches_apply_to_debians_source(tmp_path):
    archive = run([SOURCE / "scripts/linux-source"], timeout=600).stdout.strip()
    text = "".join(patch.read_text() for patch in PATCHES)
    created = re.findall(r"^--- /dev/null\n\+\+\+ b/(\S+)", text, re.M)
    changed = set(re.findall(r"^--- a/(\S+)", text, re.M)) - set(created)
    members = [f"linux-source-6.1/{name}" for name in changed]
    run(["tar", "-xf", archive, "--strip-components=1", *members], cwd=tmp_path, timeout=600)

    for patch in PATCHES:
        run(["patch", "--batch", "-p1", "-i", patch], cwd=tmp_path)
    assert "kuid_t\t\tuid __sealed;" in (tmp_path / "include/linux/cred.h").read_text()


@pytest.mark.thorough
@pytest.mark.long
def test_without_the_option_the_kernel_is_the_stock_one(kernels):
    """The build id is left out: it covers the names of symbols, and some have a line number."""
    folder = kernels("stock", "patched")
    stock, patched = (
        re.sub(rb"\x03\0\0\0GNU\0.{20}", b"", (folder / name / "Image").read_bytes(), flags=re.S)
        for name in ("stock", "patched")
    )
    is_same = stock == patched
    assert is_same


@pytest.mark.thorough
@pytest.mark.guest
def test_each_attack_succeeds_unsealed_and_fails_sealed(kernels, build):
    kernels("unsealed", "full")
    table = run([sys.executable, LINUX / "attack_table.py", build], timeout=1800).stdout

    rows = re.findall(r"^[1-8] .* succeeds +(.*)", table, re.M)
    assert len(rows) == 8 and "succeeds" not in rows


@pytest.mark.thorough
@pytest.mark.guest
def test_the_sealed_kernel_survives_every_file_and_system_call(kernels, build):
    kernels("full")
    firmware = build / "src/sealed/riscv/firmware.elf"
    sweep = Path(__file__).with_name("sweep.c")
    console = run([LINUX / "boot", firmware, build, "full", sweep], timeout=180).stdout

    counts = re.search(r"^(\d+) files, (\d+) calls\ninit: exit status 0", console, re.M)
    assert counts and int(counts[1]) > 3000 and int(counts[2]) > 430, console
