"""Holds the source to the layout in docs/architecture.md. It needs no build."""

import functools
import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

from support.programs import SOURCE

# A file may include its own layer and the earlier ones.
LAYERS = [
    ["src/cpu"],
    ["src/base"],
    ["src/abi", "src/codescan"],
    ["src/host", "src/vault"],
    ["src/regions"],
    ["src/backends"],
    ["src/keys", "src/sealed"],
    ["tools/common"],
    ["tools"],
]
# Linking the library brings the functions of these folders.
IN_THE_LIBRARY = ["src/cpu", "src/base", "src/host", "src/regions", "src/backends"]

FILES = sorted(
    path.relative_to(SOURCE)
    for top in ("src", "tools")
    for path in (SOURCE / top).rglob("*")
    if path.suffix in (".c", ".h", ".S", ".cpp")
)


@functools.cache
def code_of(file):
    return re.sub(r"/\*.*?\*/", "", (SOURCE / file).read_text(), flags=re.DOTALL)


@functools.cache
def includes():
    """Each pair of a file and a header of ours that it includes."""
    pairs = []
    for file in FILES:
        for name in re.findall(r'^#\s*include "(.+)"', code_of(file), re.MULTILINE):
            places = (SOURCE / folder / name for folder in (file.parent, "src", "tools"))
            if header := next(filter(Path.is_file, places), None):
                pairs.append((file, header.resolve().relative_to(SOURCE)))
    return pairs


def layer_of(file):
    return next(i for i, tops in enumerate(LAYERS) if any(map(file.is_relative_to, tops)))


def side_of(file):
    """Which side of the boundary a file runs on. None is for what both sides may include."""
    folders = set(file.parts[:-1])
    if folders & {"vault", "guard", "kernel"}:
        return "vault"
    program = {"host", "client", "library", "openssl", "pkcs11", "provider"}
    return "program" if folders & program else None


def folder_of(file):
    """The folder whose CMakeLists.txt builds this file."""
    return next(each for each in file.parents if (SOURCE / each / "CMakeLists.txt").is_file())


@functools.cache
def targets_of(folder):
    text = (SOURCE / folder / "CMakeLists.txt").read_text()
    own = re.findall(r"(?:add_library|privcall_add_vault)\(([\w-]+)", text)
    own += [f"privcall-{name}" for name in re.findall(r"privcall_add_part\((\w+)", text)]
    return {*own, *(["privcall"] if str(folder) in IN_THE_LIBRARY else [])}


@functools.cache
def dependencies_of(folder):
    text = (SOURCE / folder / "CMakeLists.txt").read_text()
    return set(" ".join(re.findall(r"target_link_libraries\(\S+([^)]*)", text)).split())


def circle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return " <- ".join(map(str, error.args[1]))
    return None


def without_strings(code):
    return re.sub(r'"(?:[^"\\\n]|\\.)*"', "", code)


def calls_between(files):
    """For each C file, those of the others whose functions or tables it names."""
    definition = re.compile(
        r"^(?!static|extern|typedef)\w[^;={(]*?\b(\w+)(\([^;{]*\)\n{|\S* = )", re.M
    )
    homes = defaultdict(set)
    for file in files:
        for name, _ in definition.findall(code_of(file)):
            homes[name].add(file)
    graph = {}
    for file in files:
        names = set(re.findall(r"(?<![.>\w])\w+", without_strings(code_of(file)))) - {"main"}
        graph[file] = {home for name in names if file not in homes[name] for home in homes[name]}
    return graph


def test_includes_point_to_the_same_layer_or_an_earlier_one():
    assert len(includes()) > 500
    assert [f"{a}: {b}" for a, b in includes() if layer_of(b) > layer_of(a)] == []


def test_no_two_folders_include_each_other():
    graph = defaultdict(set)
    for file, header in includes():
        if folder_of(file) != folder_of(header):
            graph[folder_of(file)].add(folder_of(header))
    assert circle_in(graph) is None


def test_no_file_includes_the_other_side_of_the_boundary():
    crossings = [
        f"{file}: {header}"
        for file, header in includes()
        if {side_of(file), side_of(header)} == {"vault", "program"}
        # A debug build has no boundary.
        and not file.is_relative_to("src/backends/debug")
    ]
    assert crossings == []


def test_no_back_end_includes_another():
    def backend_of(file):
        return file.parts[2] if file.parts[1] == "backends" and len(file.parts) > 3 else None

    pairs = [(a, b) for a, b in includes() if backend_of(a) and backend_of(b)]
    assert [f"{a}: {b}" for a, b in pairs if backend_of(a) != backend_of(b)] == []


def test_each_folder_names_the_targets_whose_headers_it_includes():
    pairs = {(folder_of(file), folder_of(header)) for file, header in includes()}
    unnamed = [
        f"{user} includes {used}"
        for user, used in sorted(pairs)
        if user != used and not dependencies_of(user) & targets_of(used)
    ]
    assert unnamed == []


@pytest.mark.parametrize("folder", sorted({str(folder_of(file)) for file in FILES}))
def test_no_files_call_each_other_in_a_circle(folder):
    files = [file for file in FILES if file.suffix == ".c" and str(folder_of(file)) == folder]
    assert circle_in(calls_between(files)) is None


def test_a_circle_of_calls_is_noticed(tmp_path):
    for name, other in ("ab", "ba"):
        (tmp_path / f"{name}.c").write_text(f"int {name}(void)\n{{\n    return {other}();\n}}\n")
    assert circle_in(calls_between(list(tmp_path.iterdir()))) is not None


def test_no_struct_name_means_two_things():
    homes = defaultdict(list)
    for file in FILES:
        for name in re.findall(r"^(?:struct|enum|union) (pc_\w+) {", code_of(file), re.MULTILINE):
            homes[name].append(str(file))
    del homes["pc_instance"]  # It is opaque in host/backend.h, for each back end to complete.
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}


@functools.cache
def rows_of_the_guide():
    """Each row of the reviewer's guide, as its files and its stated size."""
    text = (SOURCE / "docs/architecture.md").read_text().partition("## A reviewer's guide")[2]
    rows = []
    for cell, size in re.findall(r"^\| (`.*`) \| ([\d,]+) \|", text, re.MULTILINE):
        first, *others = map(Path, re.findall(r"`(.+?)`", cell))
        matches = [list(SOURCE.glob(str(p))) for p in (first, *(first.parent / o for o in others))]
        assert all(matches), cell
        files = {path.resolve().relative_to(SOURCE) for paths in matches for path in paths}
        rows.append((files, int(size.replace(",", ""))))
    return rows


def test_the_guide_lists_all_code_that_runs_beside_a_secret():
    listed = set().union(*(files for files, _ in rows_of_the_guide()))
    trusted = [
        file
        for file in FILES
        if side_of(file) == "vault" and file.parts[0] == "src" and "debug" not in file.parts
    ]
    assert len(trusted) > 50
    assert [file for file in trusted if file not in listed] == []


def test_the_guides_sizes_are_right_to_a_fifth():
    for files, stated in rows_of_the_guide():
        lines = sum((SOURCE / file).read_text().count("\n") for file in files)
        assert lines == pytest.approx(stated, rel=0.2), files
