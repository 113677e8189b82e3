"""`privcall inspect` finds every vault in a file, and says what it was linked with."""

import hashlib
import json
import os
import random
import struct
from pathlib import Path

import pytest

from support.cpu import IS_X86
from support.toolchain import PING, Project

VAULT = """int answer(void);
PRIVCALL_DEFINE_SETUP(load, privcall_file, file, privcall_file_out, copy) { return answer(); }
PRIVCALL_DEFINE(sign, privcall_in, text, privcall_out, mac, bool, a, short, b, uint64_t, c) {
    return 0;
}
PRIVCALL_DEFINE(seal, privcall_line, word, privcall_stream, from, privcall_stream_out, to) {
    return 0;
}"""


@pytest.fixture(scope="module")
def project(build, tmp_path_factory):
    project = Project(build, tmp_path_factory.mktemp("inspect"))
    project.library("64/libown.a", "int answer(void) { return 42; }")
    if IS_X86:
        project.library("32/libown.a", "int answer(void) { return 32; }", "-m32")
    project.build(VAULT, "--", "-L64", "-L32", "-lown", "-lcrypto")
    return project


def inspect(project, *files, status=0):
    outcome = project.privcall("inspect", "--json", *files, check=False)
    assert outcome.returncode == status, outcome.stderr
    report = json.loads(outcome.stdout)
    assert outcome.stderr.count("\n") == len(report["errors"])
    return report


def libraries(flavour):
    return {Path(library["name"]).name: library for library in flavour["libraries"]}


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def object_bytes(project):
    data = (project.folder / "out/v.o").read_bytes()
    return bytearray(data), data.index(b"PRIVCALL")


def inspect_bytes(project, data, status):
    (project.folder / "edited").write_bytes(data)
    return inspect(project, "edited", status=status)


@pytest.mark.mechanisms
def test_json_has_the_routines_flavours_and_format_version(project):
    image = project.image()

    (vault,) = inspect(project, "out/v.o")["vaults"]

    assert (vault["name"], vault["format_version"], vault["unprotected"]) == ("v", 3, False)
    assert [tuple(routine.values()) for routine in vault["routines"]] == [
        ("load", image.first_number, True, ["privcall_file", "privcall_file_out"]),
        (
            "sign",
            image.first_number + 1,
            False,
            ["privcall_in", "privcall_out", "bool", "int16_t", "uint64_t"],
        ),
        (
            "seal",
            image.first_number + 2,
            False,
            ["privcall_line", "privcall_stream", "privcall_stream_out"],
        ),
    ]
    assert [flavour["name"] for flavour in vault["flavours"]][:2] == ["x86_64", "i386"]
    assert [flavour["size"] for flavour in vault["flavours"]] == [
        len(program) for program in image.flavours.values()
    ]


@pytest.mark.mechanisms
def test_text_says_the_same(project):
    text = project.privcall("inspect", "out/v.o").stdout

    assert text.startswith("out/v.o: vault v, format version 3,")
    assert "load(privcall_file, privcall_file_out)  set-up\n" in text
    assert "flavour x86_64: runtime version 4" in text and "flavour i386:" in text
    assert "/libcrypto.a\n" in text
    assert "DIFFERS" not in text and "UNPROTECTED" not in text


def test_each_flavour_names_its_libraries_with_their_hashes(project):
    flavours = inspect(project, "out/v.o")["vaults"][0]["flavours"]

    for flavour, folder in zip(flavours, ["64", "32"], strict=False):
        linked = libraries(flavour)
        for name in ["libcrypto.a", "libc.a"]:
            assert linked[name]["sha256"] == sha256(linked[name]["name"])
            assert linked[name]["same_here"] is True
        assert linked["runtime.a"]["same_here"] is True
        assert linked["libown.a"] == {
            "name": "libown.a",
            "sha256": sha256(project.folder / folder / "libown.a"),
            "same_here": None,
        }


def test_a_vault_from_before_an_update_is_marked(project):
    old = libraries(inspect(project, "out/v.o")["vaults"][0]["flavours"][0])["libcrypto.a"]
    data = object_bytes(project)[0].replace(old["sha256"].encode(), b"0" * 64)

    flavour = inspect_bytes(project, data, 0)["vaults"][0]["flavours"][0]
    text = project.privcall("inspect", "edited").stdout

    assert [name for name, it in libraries(flavour).items() if it["same_here"] is False] == [
        "libcrypto.a"
    ]
    assert text.count("DIFFERS") == 1 and "build the vault again" in text


@pytest.mark.slow
def test_every_vault_is_found_in_stripped_programs_and_libraries(project):
    project.source(PING, "w.c")
    project.privcall("build", "-o", "out/w", "w.c")
    project.write_program("(void)result;")
    both = ["out/v.o", "out/w.o"]
    project.compile(["gcc", "-s"], "app.c", *both, "-o", "a program", *project.link_flags())
    project.compile(["gcc", "-s", "-shared"], *both, "-o", "lib.so")
    project.write("odd", "")  # so that the members after it are not aligned
    project.run("ar", "rc", "lib.a", "odd", *both)
    files = ["a program", "lib.so", "lib.a"]

    found = [(vault["file"], vault["name"]) for vault in inspect(project, *files)["vaults"]]

    assert found == [(file, name) for file in files for name in "vw"]


def test_the_provider_shows_its_key_vault(project, build):
    (vault,) = inspect(project, build / "lib/ossl-modules/privcall.so")["vaults"]
    assert vault["name"] == "key_vault" and "libcrypto.a" in libraries(vault["flavours"][0])


def test_files_without_a_vault_are_named_and_the_rest_still_shown(project, build):
    os.mkfifo(project.folder / "pipe")
    (project.folder / "empty").touch()
    causes = {
        "absent": "No such file",
        "out": "not a regular file",
        "pipe": "not a regular file",
        "empty": "holds no vault",
        build / "bin/privcall": "holds no vault",
        build / "lib/libprivcall.so": "holds no vault",
    }

    report = inspect(project, *causes, "out/v.o", status=1)

    assert len(report["vaults"]) == 1
    for error, (file, cause) in zip(report["errors"], causes.items(), strict=True):
        assert str(file) in error and cause in error


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (8, 4, "format version 4"),
        (8, 0xFFFFFFFF, "newer, or damaged"),
        (12, 0, "damaged"),
        (12, 0xFFFFFFFF, "cut short"),
        (16, 0, "header is damaged"),
        (84, 5000, "routine list is damaged"),
        (88, 0xFFFFFFF0, "routine list is damaged"),
        (96, 1, "flavour list is damaged"),
        (104 + 3 * 72 + 8, 104, "program is damaged"),
    ],
)
def test_a_damaged_field_is_named(project, offset, value, cause):
    data, start = object_bytes(project)
    struct.pack_into("<I", data, start + offset, value)

    report = inspect_bytes(project, data, 1)

    assert report["vaults"] == [] and cause in report["errors"][0]


def test_a_cut_file_and_a_damaged_record_are_errors(project):
    data, start = object_bytes(project)
    for size in [20, 104, 5000]:
        assert "cut short" in inspect_bytes(project, data[: start + size], 1)["errors"][0]
    mark = data.index(b"PCLINKED")
    data[mark - 8 : mark] = b"ffffffff"
    assert "damaged" in inspect_bytes(project, data, 1)["errors"][0]


def test_a_name_cannot_drive_the_terminal(project):
    data, start = object_bytes(project)
    data[start + 16 : start + 21] = b"\x1b[2Jv"
    inspect_bytes(project, data, 0)
    assert "vault ?[2Jv," in project.privcall("inspect", "edited").stdout


@pytest.mark.slow
def test_random_damage_gives_a_report_or_an_error(project):
    original, start = object_bytes(project)
    mark = original.index(b"PCLINKED")
    places = [*range(start, start + 300), *range(mark - 300, mark + 8)]
    chance = random.Random(5)
    for _ in range(40):
        data = original.copy()
        for place in chance.sample(places, 4):
            data[place] = chance.choice([0, 10, 255, chance.randrange(256)])
        (project.folder / "edited").write_bytes(data)
        outcome = project.privcall("inspect", "--json", "edited", check=False)
        assert outcome.returncode == bool(json.loads(outcome.stdout)["errors"])
