import functools

import pytest

from sealed import sealing
from support.programs import run


@pytest.fixture(scope="session")
def compile_text(build, tmp_path_factory):
    """Compiles a text, as t.c, to an object. Gives the result whether or not that worked."""

    def compile_text(text, *flags, options=()):
        folder = tmp_path_factory.mktemp("text")
        (folder / "t.c").write_text(text)
        command = [sealing.CLANG, *sealing.cflags(build, *options), "-fno-caret-diagnostics"]
        return run([*command, *flags, "-c", "t.c"], cwd=folder, check=False)

    return compile_text


@pytest.fixture(scope="session")
def program(build, source, tmp_path_factory):
    """Builds one of programs/, once for each set of flags."""

    @functools.cache
    def program(name, *flags, options=(), sealed=True):
        output = tmp_path_factory.mktemp(name) / name
        protection = sealing.UNSEALED
        if sealed:
            protection = [*sealing.cflags(build, "spills=ignore", *options), *sealing.libs(build)]
        path = source / f"tests/sealed/compiler/programs/{name}.c"
        run([sealing.CLANG, "-D_GNU_SOURCE", "-Werror", *flags, path, *protection, "-o", output])
        return output

    return program
