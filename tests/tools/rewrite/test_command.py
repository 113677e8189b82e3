"""The command's files, messages and exit codes."""

import os
import random
import shutil
import stat
import struct

import pytest

from tools.rewrite.cases import PLANTED, WRPKRU, library_source


@pytest.fixture(scope="module")
def specimen(tools, tmp_path_factory):
    bodies = {name: PLANTED[name][1] for name in ("move", "both_short", "xrstor_among_neighbours")}
    path = tmp_path_factory.mktemp("specimen") / "specimen.so"
    return tools.link(path, library_source(bodies), "-shared", "-nostdlib", "-s")


@pytest.fixture
def library(specimen, tmp_path):
    return shutil.copy(specimen, tmp_path / "a library.so")


@pytest.fixture
def rewrite(tools, run):
    return lambda *arguments: run([tools.privcall, "rewrite", *arguments], check=False)


def test_the_report_has_a_line_for_each_sequence_and_a_sum(rewrite, library, tmp_path):
    lines = rewrite(library, "-o", tmp_path / "out").stdout.splitlines()
    assert lines[0] == "0x1002 wrpkru rewritten: it lay in an immediate"
    assert lines[3:] == ["3 found, 3 rewritten, 0 left"]


def test_the_output_is_the_same_each_time_and_needs_no_more(rewrite, library, specimen, tmp_path):
    first, second, again = (tmp_path / name for name in ("first", "second", "again"))
    rewrite(library, "-o", first)
    rewrite(library, "-o", second)
    assert rewrite(first, "-o", again).stdout == "0 found, 0 rewritten, 0 left\n"
    assert first.read_bytes() == second.read_bytes() == again.read_bytes()
    assert library.read_bytes() == specimen.read_bytes() != first.read_bytes()


@pytest.mark.parametrize("alias", [None, os.link, os.symlink])
def test_the_input_is_not_the_output_under_any_name(rewrite, library, specimen, tmp_path, alias):
    output = tmp_path / "alias" if alias else library
    if alias:
        alias(library, output)
    done = rewrite(library, "-o", output)
    assert (done.returncode, "is the input" in done.stderr) == (2, True)
    assert library.read_bytes() == output.read_bytes() == specimen.read_bytes()


def test_the_mode_is_kept_but_for_set_user_id(rewrite, library, tmp_path):
    library.chmod(0o4751)
    assert "set-user-ID" in rewrite(library, "-o", tmp_path / "out").stderr
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o751


def test_an_old_output_is_replaced_whole_through_its_link(rewrite, library, tmp_path):
    (tmp_path / "old").write_text("old")
    (tmp_path / "link").symlink_to("old")
    with open(tmp_path / "old") as still_open:
        assert rewrite(library, "-o", tmp_path / "link").returncode == 0
        assert still_open.read() == "old"
    assert (tmp_path / "old").read_bytes().startswith(b"\x7fELF")


def test_a_failed_write_keeps_the_old_output_and_leaves_nothing(tools, run, library, tmp_path):
    output = tmp_path / "out"
    output.write_text("old")
    command = ["prlimit", "--fsize=5000", tools.privcall, "rewrite", library, "-o", output]
    done = run(command, check=False)
    assert (done.returncode, "File too large" in done.stderr) == (1, True)
    assert output.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [library, output]


@pytest.mark.parametrize("role", ["input", "output"])
@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_only_regular_files_are_used(rewrite, library, tmp_path, role, make):
    make(odd := tmp_path / "odd")
    source, output = (odd, tmp_path / "out") if role == "input" else (library, odd)
    done = rewrite(source, "-o", output)
    assert (done.returncode, "not a regular file" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    "arguments",
    [[], ["in"], ["-o", "out"], ["a", "b", "-o", "out"], ["in", "-o"], ["--frob", "in", "-o", "o"]],
)
def test_a_wrong_command_line_exits_with_2(rewrite, arguments):
    done = rewrite(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("privcall rewrite: ")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda _: b"", "not an ELF file"),
        (lambda elf: elf[:40], "ends inside its header"),
        (lambda elf: elf[:100], "program headers are missing or cut short"),
        (lambda elf: elf[:5000], "goes past its end"),
        (lambda elf: elf[:18] + b"\xb7" + elf[19:], "another machine"),
        (lambda elf: elf[:16] + b"\1" + elf[17:], "neither a program nor a shared library"),
    ],
)
def test_a_damaged_or_foreign_file_gets_its_cause(rewrite, library, tmp_path, spoil, cause):
    library.write_bytes(spoil(library.read_bytes()))
    done = rewrite(library, "-o", tmp_path / "out")
    assert (done.returncode, cause in done.stderr) == (1, True)
    assert not (tmp_path / "out").exists()


def test_without_zydis_only_a_file_that_needs_it_fails(tools, run, library, tmp_path):
    for name in ("libZydis.so.4.0", "libZydis.so.4.1"):
        (tmp_path / name).write_text("no library")
    command = [tools.privcall, "rewrite", "-o", tmp_path / "out"]
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    done = run([*command, library], env=env, check=False)
    assert (done.returncode, "needs the package libzydis4." in done.stderr) == (1, True)
    clean = tools.link(tmp_path / "clean.so", "ret", "-shared", "-nostdlib")
    run([*command, clean], env=env)


@pytest.mark.slow
def test_seeded_damage_never_crashes_the_command(tools, run, library, tmp_path):
    chance = random.Random(1)
    intact = library.read_bytes()
    words = [at for at in range(0, len(intact) - 8, 4) if any(intact[at : at + 8])]
    values = [0, 1, 0xFFF, 0x1000, WRPKRU, len(intact), 0x7FFFFFFF, 0xFFFFFFFF]
    command = [tools.sanitized, library, "-o", tmp_path / "out"]
    # The command leaves its memory to the kernel when it stops early.
    env = {"ASAN_OPTIONS": "detect_leaks=0:exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}
    codes = set()

    for _ in range(int(os.environ.get("PRIVCALL_TEST_DAMAGES", "150"))):
        damaged = bytearray(intact)
        for at in chance.sample(words, chance.randint(1, 8)):
            struct.pack_into("<I", damaged, at, chance.choice([*values, chance.getrandbits(32)]))
        library.write_bytes(damaged)
        done = run(command, env=env, check=False)
        assert done.returncode in (0, 1), done.stderr
        codes.add(done.returncode)
    assert codes == {0, 1}
