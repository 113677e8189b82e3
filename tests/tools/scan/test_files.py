"""What `privcall scan` finds in files, and what it says of each occurrence."""

import pytest

from tools.scan.handmade import (
    CHECKED_WRPKRU,
    PAGE,
    READ,
    WRPKRU,
    XRSTOR,
    Segment,
    holding,
    program,
)

KEYS = ("symbol_offset", "kind", "safe", "place", "instruction", "next_instruction", "field")
SPECIMEN = {
    "whole": (1, "wrpkru", False, "whole", "wrpkru", None, None),
    "whole_with_prefix": (1, "xrstor", False, "whole", "xrstor64", None, None),
    "checked_wrpkru": (0, "wrpkru", True, "whole", "wrpkru", None, None),
    "checked_xrstor": (1, "xrstor", True, "whole", "xrstor", None, None),
    "across": (2, "wrpkru", False, "across", "rol", "add", None),
    "immediate": (1, "wrpkru", False, "operand", "mov", None, "immediate"),
    "displacement": (3, "xrstor", False, "operand", "lea", None, "displacement"),
    "after_invalid_code": (1, "wrpkru", False, "undecoded", None, None, None),
    "private": (1, "wrpkru", False, "whole", "wrpkru", None, None),
    "bare_label": (0, "wrpkru", False, "whole", "wrpkru", None, None),
    "table": (0, "wrpkru", False, "undecoded", None, None, None),
}


@pytest.mark.parametrize("name", ["object", "archive", "library", "program"])
def test_each_occurrence_gets_its_symbol_place_and_verdict(run, scan, specimens, name):
    report = scan(specimens / name)
    found = report["findings"]
    assert {one["symbol"]: tuple(one[key] for key in KEYS) for one in found} == SPECIMEN
    assert (report["status"], report["found"], report["unsafe"]) == (1, 11, 9)
    assert {one["section"] for one in found} == {".text"}
    assert {one["member"] for one in found} == {"object" if name == "archive" else None}

    rows = [line.split() for line in run(["nm", specimens / name]).stdout.splitlines()]
    addresses = {row[2]: int(row[0], 16) for row in rows if len(row) == 3}
    data = (specimens / name.replace("archive", "object")).read_bytes()
    for one in found:
        assert one["address"] == addresses[one["symbol"]] + one["symbol_offset"]
        assert data[one["offset"] :].startswith((WRPKRU, XRSTOR[:2]))


@pytest.mark.parametrize("name", ["stripped-library", "stripped-program"])
def test_unwind_tables_place_what_has_no_symbol(scan, specimens, name):
    found = dict(zip(SPECIMEN, scan(specimens / name)["findings"], strict=True))
    assert (found["private"]["symbol"], found["private"]["place"]) == (None, "whole")
    assert (found["across"]["place"], found["immediate"]["place"]) == ("across", "operand")
    assert found["across"]["symbol"] == ("across" if "library" in name else None)


def test_text_has_one_line_for_each_occurrence(command, run, specimens):
    result = run([*command, "archive"], cwd=specimens, check=False)
    lines = result.stdout.splitlines()
    assert (result.returncode, len(lines)) == (1, len(SPECIMEN))
    assert lines[0] == "archive(object):0x1: unsafe wrpkru at whole+0x1: a whole instruction"
    assert lines[2].endswith(": safe wrpkru at checked_wrpkru+0x0: a whole instruction")
    assert lines[4].endswith("at across+0x2: across two instructions (rol, add)")
    assert lines[5].endswith("at immediate+0x1: inside an operand (immediate of mov)")
    assert lines[10].endswith("at table+0x0: not in decodable code")
    assert result.stderr.startswith("11 found, 9 unsafe")


@pytest.mark.parametrize(("code", "status"), [(b"", 0), (CHECKED_WRPKRU, 0), (WRPKRU, 1)])
def test_only_an_unsafe_occurrence_exits_1(scan, tmp_path, code, status):
    (tmp_path / "file").write_bytes(holding(code))
    assert scan(tmp_path / "file")["status"] == status


A, B, C = PAGE, 2 * PAGE, 3 * PAGE
SPLIT = {B - 1: WRPKRU[:1], C: WRPKRU[1:]}
LAYOUTS = {
    "the rest of a segment's pages counts": (
        [Segment(A + 100, A + 100, 10)],
        {A - 3: WRPKRU, A: WRPKRU, B - 3: XRSTOR, B: WRPKRU},
        [(A, False), (B - 3, False)],
    ),
    "data does not count": ([Segment(A, A, PAGE, READ)], {A: WRPKRU}, []),
    "segments that adjoin in memory are one": (
        [Segment(A, A, PAGE), Segment(B, C, PAGE)],
        SPLIT,
        [(B - 1, False)],
    ),
    "segments that adjoin only in the file are not": (
        [Segment(A, A, PAGE), Segment(C, B, PAGE)],
        {B - 1: WRPKRU},
        [],
    ),
    "code that runs on into data does not count": (
        [Segment(A, A, PAGE), Segment(B, C, PAGE, READ)],
        SPLIT,
        [],
    ),
    "a page that two segments share counts once": (
        [Segment(A, A, 10), Segment(A + 10, A + 10, 10)],
        {A + 9: WRPKRU},
        [(A + 9, False)],
    ),
    "the later segment fills a shared page": (
        [Segment(A, A, PAGE + 10), Segment(B + 10, C + 10, 10)],
        {**SPLIT, B + 5: WRPKRU},
        [(B - 1, False)],
    ),
    "a check must end in its page": (
        [Segment(A, A, 3 * PAGE)],
        {B - 12: CHECKED_WRPKRU, C - 11: CHECKED_WRPKRU},
        [(B - 12, True), (C - 11, False)],
    ),
    "a check that the loader clears is none": (
        [Segment(A, A, 23, zeros=100)],
        {A: CHECKED_WRPKRU * 2},
        [(A, True), (A + 12, False)],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_what_counts_is_what_gets_mapped_executable(scan, tmp_path, layout):
    segments, contents, expected = LAYOUTS[layout]
    (tmp_path / "file").write_bytes(program(segments, contents))
    report = scan(tmp_path / "file")
    assert [(one["address"], one["safe"]) for one in report["findings"]] == expected
    assert (report["files"], report["errors"]) == (1, [])


@pytest.mark.parametrize("before", [0, 1, 2, 3])
def test_no_boundary_in_a_long_segment_hides_or_doubles_one(scan, tmp_path, before):
    places = [page * PAGE - before for page in range(2, 130)]
    contents = dict.fromkeys(places, WRPKRU)
    (tmp_path / "file").write_bytes(program([Segment(A, A, 130 * PAGE)], contents, 131 * PAGE))
    assert [one["address"] for one in scan(tmp_path / "file")["findings"]] == places


@pytest.mark.slow
def test_an_object_may_have_more_sections_than_its_header_can_count(run, scan, tmp_path):
    empty = "".join(f'.section .text.{i},"ax"\n' for i in range(66000))
    run(["as", "-o", tmp_path / "file"], stdin=empty + ".globl last\nlast: wrpkru\n")
    (one,) = scan(tmp_path / "file")["findings"]
    assert (one["section"], one["symbol"], one["place"]) == (".text.65999", "last", "whole")
