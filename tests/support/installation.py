"""What tests of an installed privcall share: a clone to build from, and the docs' own examples."""

import gzip
import os
import re
import shutil
from pathlib import Path

from support.programs import SOURCE, run

MAIN_JOB = SOURCE / "tests/packaging/main_job.sh"
TUTORIAL_KEY = "a key for the tutorial"
SIGNATURE = "90baa35844ec28c9f81095a102a7bd719efb2c591bba1c14fb7b9fb4c4fa8d88\n"
MAIN_JOB_OUTPUT = SIGNATURE + "Verified OK\n"


def blocks(page: str, language: str) -> list[str]:
    text = (SOURCE / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def write_tutorial(folder: Path) -> Path:
    """Its two sources, and its key."""
    folder.mkdir()
    for code in blocks("tutorial.md", "c"):
        (folder / code.split()[1].rstrip(":")).write_text(code)
    (folder / "key").write_text(TUTORIAL_KEY)
    return folder


def clone(folder: Path) -> Path:
    """The source tree as it is now, with no history and no build."""

    def left_out(parent, names):
        # Python may be writing in a __pycache__ for another test.
        starts = (".", "build", "__pycache__") if Path(parent) == SOURCE else "__pycache__"
        return [name for name in names if name.startswith(starts)]

    return shutil.copytree(SOURCE, folder, symlinks=True, ignore=left_out)


def environment(prefix: Path) -> dict[str, str]:
    (pc_file,) = prefix.rglob("privcall.pc")
    return {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(pc_file.parent),
        "LD_LIBRARY_PATH": "",
    }


def check_main_job(prefix: Path, folder: Path) -> None:
    result = run(["sh", MAIN_JOB], cwd=write_tutorial(folder), env=environment(prefix))
    assert result.stdout == MAIN_JOB_OUTPUT


def check_self_contained(top: Path, *gone: Path) -> None:
    """No link leads out of `top`, and no file names one of the folders that are `gone`."""
    paths = list(top.rglob("*"))
    assert paths
    for path in paths:
        assert path.resolve(strict=True).is_relative_to(top), path
        if path.is_file():
            content = path.read_bytes()
            if path.suffix == ".gz":
                content = gzip.decompress(content)
            for folder in gone:
                assert bytes(folder) not in content, path
