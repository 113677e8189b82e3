"""The manual's links lead somewhere, and its tables stay short. It needs no build."""

import re

import pytest

from support.programs import SOURCE

# A cell holds a phrase or a short sentence. Anything longer belongs in a list or a paragraph.
LONGEST_CELL = 100

FILES = sorted(
    path
    for top in SOURCE.iterdir()
    if not top.name.startswith((".", "build"))
    for path in [top, *top.rglob("*")]
    if path.is_file() and "__pycache__" not in path.parts
)
PAGES = [path for path in FILES if path.suffix == ".md"]
LINK = re.compile(r"\[([^][]*)\]\(([^)\s]+)\)")


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, target):
    name, _, anchor = target.partition("#")
    file = page.parent / name if name else page
    return file.exists() and (not anchor or anchor in anchors_of(file))


def broken_links(page):
    targets = [target for _, target in LINK.findall(prose_of(page)) if "://" not in target]
    return [target for target in targets if not leads_somewhere(page, target)]


def long_cells(page):
    """A cell's length is that of the text that a reader sees."""
    rows = re.findall(r"^\|.*", LINK.sub(r"\1", prose_of(page)), re.MULTILINE)
    cells = [cell.strip() for row in rows for cell in re.split(r"(?<!\\)\|", row)]
    return [cell for cell in cells if len(re.sub(r"`|\*\*", "", cell)) > LONGEST_CELL]


def pages_named_in(file):
    """Source files say docs/NAME.md, and man pages set NAME.md in italics."""
    return re.findall(r"(?:docs/|^\.IR? )([a-z-]+\.md)", file.read_text("latin-1"), re.MULTILINE)


@pytest.mark.parametrize("check", [broken_links, long_cells])
def test_no_page_has(check):
    assert SOURCE / "docs/tutorial.md" in PAGES
    faults = [(str(page.relative_to(SOURCE)), fault) for page in PAGES for fault in check(page)]
    assert faults == []


def test_every_page_that_a_file_names_exists():
    named = {(file, name) for file in FILES for name in pages_named_in(file)}
    assert (SOURCE / "packaging/man/man3/privcall_open.3", "reference.md") in named
    assert {(file, name) for file, name in named if not (SOURCE / "docs" / name).exists()} == set()


def test_the_readme_lists_every_page():
    linked = {SOURCE / target for _, target in LINK.findall(prose_of(SOURCE / "README.md"))}
    assert set((SOURCE / "docs").glob("*.md")) - linked == set()


def test_the_checks_find_the_faults_of_a_bad_page(tmp_path):
    page, paragraph = tmp_path / "page.md", "x" * (LONGEST_CELL + 1)
    links = "[a](#a-title) [b](#no-title) [c](page.md#a-title) [d](gone.md)"
    page.write_text(f"# A `title`\n\n{links}\n\n| {paragraph[1:]} | {paragraph} |\n")

    assert broken_links(page) == ["#no-title", "gone.md"]
    assert long_cells(page) == [paragraph]
