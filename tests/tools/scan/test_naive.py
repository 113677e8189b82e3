"""The scanner against a plain search, with its own reading of ELF and ar, on this machine."""

import os
import re
import struct

import pytest

# All of /usr/lib can be many gigabytes, so it is searched only on request.
IS_WHOLE = os.environ.get("PRIVCALL_TEST_WHOLE_SYSTEM") == "1"
FOLDERS = ["/usr/lib" if IS_WHOLE else "/usr/lib/x86_64-linux-gnu", "/usr/bin"]
PAGE = 4096
STRAY = re.compile(rb"\x0f(?:\x01\xef|\xae[\x28-\x2f\x68-\x6f\xa8-\xaf])")


def is_native(data):
    is_x86_64 = data[:6] == b"\x7fELF\2\1" and data[18:20] == b"\x3e\0"
    return is_x86_64 and data[16:18] in (b"\1\0", b"\2\0", b"\3\0")


def executable_sections(data):
    (table,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
    for i in range(count or struct.unpack_from("<Q", data, table + 32)[0]):
        _, kind, flags, _, offset, size = struct.unpack_from("<II4Q", data, table + 64 * i)
        if flags & 4 and kind != 8:
            yield 0, data[offset : offset + size]


def executable_runs(data):
    (table,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    pages = {}
    for i in range(count):
        kind, flags, offset, address, _, size = struct.unpack_from("<II4Q", data, table + 56 * i)
        if kind == 1 and flags & 1:
            for page in range(address - address % PAGE, address + size, PAGE):
                pages[page] = offset + page - address
    for start in sorted(page for page in pages if page - PAGE not in pages):
        end = start
        while end in pages:
            end += PAGE
        yield start, b"".join(data[pages[p] : pages[p] + PAGE] for p in range(start, end, PAGE))


def members(archive):
    at = 8
    while at < len(archive):
        size = int(archive[at + 48 : at + 58])
        yield archive[at + 60 : at + 60 + size]
        at += 60 + size + size % 2


def code_in(path):
    """Each stretch of code, with its address."""
    with open(path, "rb", buffering=0) as file:
        start = file.read(20)
        if not is_native(start) and not start.startswith(b"!<arch>\n"):
            return
        file.seek(0)
        data = file.read()
    for image in filter(is_native, [data] if is_native(data) else members(data)):
        yield from (executable_sections if image[16] == 1 else executable_runs)(image)


def regular_files(folder):
    for entry in os.scandir(folder) if os.access(folder, os.R_OK | os.X_OK) else []:
        if entry.is_dir(follow_symlinks=False):
            yield from regular_files(entry.path)
        elif entry.is_file(follow_symlinks=False) and os.access(entry.path, os.R_OK):
            yield entry.path


@pytest.mark.slow
def test_scan_agrees_with_a_naive_search_of_the_systems_binaries(scan):
    report = scan(*FOLDERS)
    assert [e for e in report["errors"] if "Permission denied" not in e["message"]] == []

    expected, code_bytes = [], 0
    for path in (path for folder in FOLDERS for path in regular_files(folder)):
        for address, code in code_in(path):
            code_bytes += len(code)
            for match in STRAY.finditer(code):
                kind = "wrpkru" if match[0][1] == 1 else "xrstor"
                expected.append((path, address + match.start(), kind))

    found = [(one["path"], one["address"], one["kind"]) for one in report["findings"]]
    assert sorted(found) == sorted(expected)
    assert report["code_bytes"] == code_bytes
    assert {kind for _, _, kind in found} == {"wrpkru", "xrstor"}, "glibc alone has both"
    print(f"{report['files']} files, {code_bytes >> 20} MiB of code, {len(found)} found by both")
