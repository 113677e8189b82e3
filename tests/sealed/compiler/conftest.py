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


@pytest.fixture(scope="session")
def emitted(build, source, tmp_path_factory):
    """Runs a text that defines `program`, on a target. Gives the numbers that it gave `emit`."""
    programs, riscv = source / "tests/sealed/compiler/programs", source / "src/sealed/riscv"
    for_riscv = [*sealing.RISCV, "-mcmodel=medany"]

    @functools.cache
    def compiled(path, *flags):
        output = tmp_path_factory.mktemp("start") / "start.o"
        run([sealing.CLANG, *flags, "-O1", "-c", path, "-o", output])
        return output

    def on_x86_64(folder, flags):
        start = compiled(programs / "native.c")
        run([sealing.CLANG, "t.c", start, *flags, *sealing.libs(build)], cwd=folder)
        return run([folder / "a.out"]).stdout

    def on_riscv(folder, flags):
        machine = [*for_riscv, *(flag for flag in flags if flag.startswith("-m"))]
        paths = [programs / "supervisor.S", programs / "supervisor.c", riscv / "board.c"]
        start = [compiled(path, *machine) for path in paths]
        run([sealing.CLANG, *for_riscv, *flags, "-c", "t.c"], cwd=folder)
        run(["ld.lld", "-T", riscv / "supervisor.ld", *start, "t.o"], cwd=folder)
        firmware = build / "src/sealed/riscv/firmware.elf"
        return run([riscv / "run", firmware, folder / "a.out"]).stdout

    def emitted(target, text, *flags):
        folder = tmp_path_factory.mktemp("emitted")
        (folder / "t.c").write_text(text)
        output = (on_riscv if target == "riscv" else on_x86_64)(folder, flags)
        return [int(word, 16) for word in output.split()]

    return emitted
