"""How tests compile a program with sealed fields, and its unprotected control."""

import os
from pathlib import Path

from support.programs import SOURCE, run

# The one that the plug-in was built for. Run by the link, it would look for its files beside that.
CLANG = Path(os.environ.get("PRIVCALL_BUILD", SOURCE / "build"), "src/sealed/clang").resolve()
VERSIONS = range(14, 20)
RISCV = ["--target=riscv64-unknown-elf", "-march=rv64imac", "-mno-relax", "-ffreestanding"]
UNSEALED = [f"-I{SOURCE}/tests/sealed/unsealed", f"-I{SOURCE}/include"]


def version() -> int:
    return int(run([CLANG, "-dumpversion"]).stdout.partition(".")[0])


def cflags(build: Path, *options: str) -> list[str]:
    """What pkg-config gives once installed, and options such as "function-pointers"."""
    return [
        f"-I{SOURCE}/include",
        f"-fplugin={build}/lib/privcall/sealed.so",
        "-Rpass-missed=privcall-sealed",
        *(f"-fplugin-arg-privcall-{option}" for option in options),
    ]


def libs(build: Path) -> list[str]:
    return [f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-Wl,-z,now", "-lprivcall-sealed"]
