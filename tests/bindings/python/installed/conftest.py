"""One wheel, and virtual environments that have it. Every test in this folder is `long`."""

import functools
import shutil
import tempfile
from pathlib import Path

import pytest

from support import installation
from support.programs import run

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def public():
    """A folder that another user can reach."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        Path(name).chmod(0o777)
        yield Path(name)


@pytest.fixture(scope="session")
def bare_python(build):
    """Gives the Python of an environment with the packages of newest.txt or oldest.txt."""

    @functools.cache
    def prepare(age):
        python = build / "tests" / f"python-{age}" / "bin/python"
        options = ["--system-site-packages"] if age == "oldest" else []
        if not python.with_name("pip").exists():
            run(["/usr/bin/python3", "-m", "venv", *options, python.parents[1]], timeout=400)
        install = [python, "-m", "pip", "install", "--no-compile", "--no-deps"]
        run([*install, "-r", HERE / f"{age}.txt"], timeout=400)
        return python

    return prepare


@pytest.fixture(scope="session")
def wheel(bare_python, public):
    """It is built from a git URL, whose repository is then removed."""
    clone = installation.clone(public / "clone")
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in "init", "add .", "commit --no-gpg-sign -m all":
        run([*git, *words.split()])
    command = [bare_python("newest"), "-m", "pip", "wheel", "--no-deps", "-w", public]
    pinned = {"PIP_CONSTRAINT": (HERE / "newest.txt").as_uri()}
    run([*command, f"git+{clone.as_uri()}"], env=pinned, timeout=800)
    shutil.rmtree(clone)
    (path,) = public.glob("*.whl")
    path.chmod(0o644)
    return path


@pytest.fixture(scope="session")
def python(bare_python, wheel):
    """As bare_python, with the wheel installed."""

    @functools.cache
    def install(age):
        run([bare_python(age), "-m", "pip", "install", "--no-deps", "--force-reinstall", wheel])
        return bare_python(age)

    return install


@pytest.fixture
def site(tmp_path):
    """A folder with the key files that the manual has its reader make."""
    run(["sh", "-ec", installation.blocks("python.md", "sh")[0]], cwd=tmp_path)
    return tmp_path
