"""Seeded random programs give the same output sealed and unsealed."""

import functools
from pathlib import Path

import pytest

from sealed import sealing
from sealed.compiler import random_program
from support.programs import SOURCE, run

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).parent / "programs"
RISCV = [*sealing.RISCV, "-mcmodel=medany"]


def seeds(usual, most):
    more = [pytest.param(seed, marks=pytest.mark.thorough) for seed in range(usual, most)]
    return pytest.mark.parametrize("seed", [*range(usual), *more])


def protection(build, seed):
    control = ["function-pointers", "return-addresses"] * (seed % 2)
    return sealing.cflags(build, "spills=ignore", *control)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("random")


@pytest.fixture(scope="module")
def native(folder):
    run([sealing.CLANG, "-c", PROGRAMS / "native.c"], cwd=folder)
    return folder / "native.o"


@pytest.fixture(scope="module")
def supervisor(folder):
    sources = {
        "start.o": PROGRAMS / "supervisor.S",
        "supervisor.o": PROGRAMS / "supervisor.c",
        "board.o": SOURCE / "src/sealed/riscv/board.c",
    }
    for name, path in sources.items():
        run([sealing.CLANG, *RISCV, "-O1", "-c", path, "-o", folder / name])
    return [folder / name for name in sources]


@pytest.fixture(scope="module")
def unsealed(folder, native):
    """Gives a seed's source file, and the numbers that it prints."""

    @functools.cache
    def unsealed(seed):
        path = folder / f"{seed}.c"
        path.write_text(random_program.write(seed))
        run([sealing.CLANG, "-w", *sealing.UNSEALED, path, native, "-o", folder / "unsealed"])
        output = numbers(run([folder / "unsealed"]).stdout)
        assert len(output) >= 12 and any(output)
        return path, output

    return unsealed


def numbers(output):
    return [int(word, 16) for word in output.split()]


@seeds(4, 100)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_on_x86_64(build, native, unsealed, tmp_path, seed, level):
    path, expected = unsealed(seed)
    flags = [level, "-w", *protection(build, seed), *sealing.libs(build)]
    run([sealing.CLANG, path, native, *flags], cwd=tmp_path)

    assert numbers(run([tmp_path / "a.out"]).stdout) == expected


@pytest.mark.guest
@seeds(2, 40)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_on_riscv(build, supervisor, unsealed, tmp_path, seed, level):
    path, expected = unsealed(seed)
    riscv, image = SOURCE / "src/sealed/riscv", tmp_path / "image"
    flags = [*RISCV, level, "-w", *protection(build, seed)]
    run([sealing.CLANG, *flags, "-c", path, "-o", tmp_path / "program.o"])
    run(["ld.lld", "-T", riscv / "supervisor.ld", *supervisor, tmp_path / "program.o", "-o", image])

    output = run([riscv / "run", build / "src/sealed/riscv/firmware.elf", image]).stdout
    assert numbers(output) == expected
