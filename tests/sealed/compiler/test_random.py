"""Seeded random programs give the same output sealed and unsealed."""

import functools

import pytest

from sealed import sealing
from sealed.compiler import pressure_program, random_program

pytestmark = pytest.mark.slow


def seeds(usual, most):
    more = [pytest.param(seed, marks=pytest.mark.thorough) for seed in range(usual, most)]
    return pytest.mark.parametrize("seed", [*range(usual), *more])


def protection(build, seed, spills="ignore"):
    control = ["function-pointers", "return-addresses"] * (seed % 2)
    return sealing.cflags(build, f"spills={spills}", *control)


@pytest.fixture(scope="module")
def unsealed(emitted):
    """Gives the numbers that a text prints without the plug-in."""

    @functools.cache
    def unsealed(text):
        output = emitted("x86-64", text, "-w", *sealing.UNSEALED)
        assert len(output) >= 12 and any(output)
        return output

    return unsealed


@seeds(4, 100)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_on_x86_64(build, emitted, unsealed, seed, level):
    text = random_program.write(seed)
    assert emitted("x86-64", text, level, "-w", *protection(build, seed)) == unsealed(text)


@pytest.mark.guest
@seeds(2, 40)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_on_riscv(build, emitted, unsealed, seed, level):
    text = random_program.write(seed)
    assert emitted("riscv", text, level, "-w", *protection(build, seed)) == unsealed(text)


@seeds(2, 40)
@pytest.mark.parametrize(
    ("target", "flags", "types"),
    [
        ("x86-64", "-O2 -g", "float double vector"),
        ("x86-64", "-Os -march=native", "double vector"),
        pytest.param("riscv", "-O2 -fno-omit-frame-pointer", "", marks=pytest.mark.guest),
        pytest.param(
            "riscv", "-O2 -march=rv64gc -mabi=lp64d", "float double", marks=pytest.mark.guest
        ),
    ],
)
def test_under_register_pressure(build, emitted, unsealed, seed, target, flags, types):
    text = pressure_program.write(seed, types.split())
    flags = [*flags.split(), *protection(build, seed, "error")]
    assert emitted(target, text, *flags) == unsealed(text)
