"""Folders, bad files and bad command lines."""

import contextlib
import os
import pty
import subprocess

import pytest

from tools.scan.handmade import PAGE, WRPKRU, Segment, holding, patched, program

CLEAN = holding(b"")
FOREIGN = {
    "empty": (b"", "it is empty"),
    "script": (b"#!/bin/sh\n" + WRPKRU, "not an ELF file"),
    "i386": (patched(holding(WRPKRU), 4, "B", 1), "another machine"),
    "arm": (patched(holding(WRPKRU), 18, "<H", 183), "another machine"),
    "core": (patched(holding(WRPKRU), 16, "<H", 4), "neither a program nor"),
    "thin": (b"!<thin>\n", "thin archive"),
    "package": (b"!<arch>\n" + b"text/".ljust(48) + b"2".ljust(10) + b"`\nab", "no x86-64 ELF"),
}
DAMAGED = {
    "header": (CLEAN[:40], "ends inside its header"),
    "program headers": (CLEAN[:100], "program headers"),
    "segment": (CLEAN[: PAGE + 1], "segment 0 goes past its end"),
    "size": (program([Segment(PAGE, PAGE, 1, zeros=2**63)], {}), "impossible size"),
    "misaligned": (program([Segment(PAGE, PAGE + 1, 1)], {}), "cannot be mapped"),
    "overlap": (program([Segment(0, 0, 3 * PAGE), Segment(PAGE, 0, 1)], {}), "overlap"),
    "sections": (patched(CLEAN, 40, "<Q", 2**40), "section headers"),
    "archive": (b"!<arch>\nnonsense", "damaged archive"),
}


@pytest.mark.parametrize("name", [*FOREIGN, *DAMAGED])
def test_a_bad_file_gets_an_error_that_names_it_and_the_cause(command, run, tmp_path, name):
    data, cause = {**FOREIGN, **DAMAGED}[name]
    (tmp_path / name).write_bytes(data)
    result = run([*command, name], cwd=tmp_path, check=False)
    assert (result.returncode, result.stdout) == (3, "")
    assert result.stderr.startswith(f"privcall scan: {name}: ")
    assert cause in result.stderr


@pytest.mark.parametrize("name", ["object", "archive", "library"])
def test_a_file_cut_short_never_passes(scan, specimens, tmp_path, name):
    data = (specimens / name).read_bytes()
    sizes = range(9, len(data) - 1, len(data) // 100)
    for size in sizes:
        (tmp_path / str(size)).write_bytes(data[:size])
    errors = scan(tmp_path)["errors"]
    assert {error["path"] for error in errors} == {str(tmp_path / str(size)) for size in sizes}
    assert all(error["message"].startswith("damaged") for error in errors)


@pytest.mark.parametrize("name", ["missing", "", "fifo", "dangling", "loop"])
def test_a_name_that_leads_to_no_file_is_an_error(command, run, tmp_path, name):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "dangling").symlink_to("missing")
    (tmp_path / "loop").symlink_to("loop")
    result = run([*command, name], cwd=tmp_path, check=False)
    assert result.returncode == 3
    assert ("not a regular file" if name == "fifo" else "cannot open it") in result.stderr


def test_a_folder_passes_over_and_counts_what_is_foreign(scan, tmp_path):
    top, deep = tmp_path / "top", tmp_path / "top" / "a b" / "c"
    deep.mkdir(parents=True)
    (deep / "stray").write_bytes(holding(WRPKRU))
    for name, (data, _cause) in FOREIGN.items():
        (top / name).write_bytes(data)
    os.mkfifo(top / "fifo")
    (deep / "up").symlink_to(top)
    (deep / "loop").symlink_to("loop")
    (tmp_path / "link").symlink_to(top)

    report = scan(tmp_path / "link")
    assert [one["path"] for one in report["findings"]] == [f"{tmp_path}/link/a b/c/stray"]
    assert (report["files"], report["passed_over"], report["errors"]) == (1, len(FOREIGN) + 3, [])


def test_an_error_does_not_stop_the_scan_or_hide_an_unsafe_one(scan, tmp_path):
    (tmp_path / "a").write_bytes(CLEAN[:100])
    (tmp_path / "b").write_bytes(CLEAN)
    assert scan(tmp_path)["status"] == 3
    (tmp_path / "c").write_bytes(holding(WRPKRU))
    report = scan(tmp_path)
    assert (report["status"], report["unsafe"], len(report["errors"])) == (1, 1, 1)


def test_a_name_cannot_forge_a_line_or_steer_the_terminal(command, run, scan, tmp_path):
    path = tmp_path / 'a\n"\x1b[2J\x9bé'
    path.write_bytes(holding(WRPKRU))
    (line,) = run([*command, path.name], cwd=tmp_path, check=False).stdout.splitlines()
    assert line.startswith('a\\x0a"\\x1b[2J\\xc2\\x9bé:0x1000: ')
    assert scan(path)["findings"][0]["path"] == str(path)


@pytest.mark.parametrize(
    "arguments", [[], ["--json"], ["--fast", "."], ["--pid"], ["--pid", "1x"], ["--pid", "0"]]
)
def test_a_wrong_command_line_exits_2(command, run, arguments):
    result = run([*command, *arguments], check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("privcall scan: ")


def test_a_report_that_cannot_be_written_is_an_error(command, specimens):
    with open("/dev/full", "w") as full:
        result = subprocess.run([*command, specimens], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 3
    assert b"cannot write the report" in result.stderr


def test_progress_shows_on_a_terminal_only_and_is_wiped(command, run, specimens):
    assert "scanning" not in run([*command, specimens], check=False).stderr
    screen, terminal = pty.openpty()
    with subprocess.Popen([*command, specimens], stdout=subprocess.DEVNULL, stderr=terminal):
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that it has closed
            while piece := os.read(screen, 4096):
                shown += piece
    os.close(screen)
    *_, progress, blanks, totals, _ = shown.split(b"\r")
    assert progress.startswith(b"scanning: ")
    assert blanks.isspace() and len(blanks) >= len(progress)
    assert b" found, " in totals
